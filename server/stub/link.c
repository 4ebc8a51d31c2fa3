#include "server/stub/link.h"

#include "server/base/log.h"
#include "server/loop/task.h"
#include "server/stub/serial.h"
#include "server/stub/stub.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static const double SEND_SECONDS = 10;
/* A stub that is alive gets this long, so that cancelling does not leave its target halted. */
static const double GRACE_SECONDS = 0.5;

/* After Ctrl-C, a silence this long is explained. */
static const double EXPLAIN_SECONDS = 1;

static enum { PATIENT, INTERRUPTED, EXPLAINED, GIVING_UP } patience;
static struct wait_queue listening;

void stubs_hurry(void)
{
    patience = patience < EXPLAINED ? INTERRUPTED : GIVING_UP;
    task_wake_all(&listening);
}

static bool send_bytes(void *context, const uint8_t *bytes, size_t size)
{
    const struct link *link = context;
    bool alive = true;
    task_shield();
    while (alive && size > 0) {
        ssize_t sent =
            link->baud ? write(link->fd, bytes, size) : send(link->fd, bytes, size, MSG_NOSIGNAL);
        if (sent >= 0) {
            bytes += sent;
            size -= (size_t)sent;
        } else {
            alive = io_must_wait() && task_wait_writable(link->fd, SEND_SECONDS) == WAKE_READY;
        }
    }
    task_unshield();
    return alive;
}

static enum wake await_bytes(const struct link *link, double seconds)
{
    if (link->abandonable) {
        enum wake wake = task_wait_readable(link->fd, seconds);
        if (wake != WAKE_CANCELLED)
            return wake;
        seconds = GRACE_SECONDS;
    }
    task_shield();
    enum wake wake = task_wait_or_readable(&listening, link->fd, seconds);
    task_unshield();
    return wake == WAKE_TIMEOUT && link->abandonable ? WAKE_CANCELLED : wake;
}

/* Giving up at the first Ctrl-C could leave the target of a slow stub halted. */
static enum wake await_bytes_or_explain(const struct link *link)
{
    enum wake wake = await_bytes(link, EXPLAIN_SECONDS);
    if (wake == WAKE_TIMEOUT && patience == INTERRUPTED) {
        patience = EXPLAINED;
        report("waiting for the stub, to put the target back as it was; Ctrl-C again gives up");
    }
    return wake == WAKE_TIMEOUT ? WAKE_READY : wake;
}

/* WAKE_READY does not promise bytes. */
static enum wake await_bytes_in_time(const struct link *link, double seconds)
{
    double allowed =
        link->deadline > 0 ? fmax(link->deadline - task_now(), GRACE_SECONDS) : FOREVER;
    if (patience == GIVING_UP)
        allowed = GRACE_SECONDS;
    if (patience == INTERRUPTED && fmin(seconds, allowed) > EXPLAIN_SECONDS)
        return await_bytes_or_explain(link);
    enum wake wake = await_bytes(link, fmin(seconds, allowed));
    return wake == WAKE_TIMEOUT && allowed < seconds ? WAKE_CANCELLED : wake;
}

static enum rsp_arrival receive_bytes(void *context, uint8_t *bytes, size_t capacity, size_t *size,
                                      double seconds)
{
    const struct link *link = context;
    double deadline = task_now() + seconds;
    while (link->fd >= 0) {
        /* Waiting first also gives other tasks their turn while a stub floods us. */
        enum wake wake = seconds > 0 ? await_bytes_in_time(link, seconds) : WAKE_READY;
        if (wake != WAKE_READY)
            return wake == WAKE_TIMEOUT ? RSP_SILENCE : RSP_CLOSED;
        ssize_t count = read(link->fd, bytes, capacity);
        if (count > 0) {
            *size = (size_t)count;
            return RSP_ARRIVED;
        }
        if (count == 0 || !io_must_wait())
            break;
        seconds = deadline - task_now();
        if (seconds <= 0)
            return RSP_SILENCE;
    }
    return RSP_CLOSED;
}

static double now(void *context)
{
    (void)context;
    return task_now();
}

static void log_packet(void *context, bool sent, const uint8_t *body, size_t size)
{
    enum { SHOWN = 200 };
    (void)context;
    if (!log_await_room())
        return;
    char text[SHOWN + 1];
    size_t shown = size < SHOWN ? size : SHOWN;
    for (size_t i = 0; i < shown; i++)
        text[i] = (char)(body[i] >= ' ' && body[i] <= '~' ? body[i] : '.');
    text[shown] = '\0';
    if (shown < size)
        fprintf(stderr, "%s %s... (%zu bytes)\n", sent ? "->" : "<-", text, size);
    else
        fprintf(stderr, "%s %s\n", sent ? "->" : "<-", text);
}

struct rsp_link link_for_client(struct link *link, bool verbose)
{
    return (struct rsp_link){.context = link,
                             .send = send_bytes,
                             .receive = receive_bytes,
                             .now = now,
                             .log = verbose ? log_packet : NULL,
                             .baud = link->baud};
}

void link_close(struct link *link)
{
    if (link->fd >= 0 && link->baud)
        serial_close(link->fd);
    else if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
}
