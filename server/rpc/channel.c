#include "server/rpc/channel.h"

#include "server/loop/task.h"
#include "server/rpc/limits.h"
#include "server/rpc/outbox.h"

#include <ev.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 16 << 10 };

struct channel {
    int input_fd, output_fd;
    bool writes_to_socket;
    const struct framing *framing; /* NULL until the peer has shown it */
    struct inbox inbox;
    struct outbox outbox;
    ev_io writable; /* active while there is output */
    struct wait_queue flushed, receiver;
    bool broken;
    struct channel *next_behind;
    double last_taken; /* when the peer last took some of the output */
};

static struct channel *behind; /* those whose `writable` is active */

static void finish_output(struct channel *channel)
{
    if (ev_is_active(&channel->writable)) {
        struct channel **link = &behind;
        while (*link != channel)
            link = &(*link)->next_behind;
        *link = channel->next_behind;
    }
    ev_io_stop(task_loop(), &channel->writable);
    outbox_clear(&channel->outbox);
    task_wake_all(&channel->flushed);
}

static void break_off(struct channel *channel)
{
    channel->broken = true;
    if (channel->writes_to_socket)
        shutdown(channel->output_fd, SHUT_RDWR);
    channel->inbox.ended |= channel->input_fd != channel->output_fd;
    task_wake_all(&channel->receiver);
    finish_output(channel);
}

/* A standard stream is shared with other processes, so we may not make it non-blocking. But one
 * that is ready takes PIPE_BUF bytes without waiting. */
static ssize_t write_while_ready(int fd, const char *bytes, size_t size)
{
    struct pollfd state = {.fd = fd, .events = POLLOUT};
    size_t done = 0;
    while (done < size && poll(&state, 1, 0) > 0) {
        ssize_t written = write(fd, bytes + done, size - done < PIPE_BUF ? size - done : PIPE_BUF);
        if (written < 0)
            return done ? (ssize_t)done : written;
        done += (size_t)written;
    }
    return (ssize_t)done;
}

static void fall_behind(struct channel *channel)
{
    if (ev_is_active(&channel->writable))
        return;
    ev_io_start(task_loop(), &channel->writable);
    channel->last_taken = task_now();
    channel->next_behind = behind;
    behind = channel;
}

/* Gives the peer that has not read for longest, if all together hold too much. The largest backlog
 * does not count, since one reply may be of any size. */
static struct channel *find_surplus(void)
{
    struct channel *slowest = behind;
    size_t total = 0, largest = 0;
    for (struct channel *each = behind; each; each = each->next_behind) {
        size_t held = outbox_footprint(&each->outbox);
        total += held;
        largest = held > largest ? held : largest;
        slowest = each->last_taken < slowest->last_taken ? each : slowest;
    }
    return total - largest > RPC_TOTAL_OUTPUT_LIMIT ? slowest : NULL;
}

static void write_output(struct channel *channel)
{
    struct queue *output = &channel->outbox.ready;
    ssize_t sent =
        channel->writes_to_socket
            ? send(channel->output_fd, output->bytes, output->size, MSG_NOSIGNAL | MSG_DONTWAIT)
            : write_while_ready(channel->output_fd, output->bytes, output->size);
    if (sent > 0) {
        queue_consume(output, (size_t)sent);
        channel->last_taken = task_now();
    }
    if ((sent < 0 && !io_must_wait()) || !outbox_refill(&channel->outbox))
        break_off(channel);
    else if (output->size > 0)
        fall_behind(channel);
    else
        finish_output(channel);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    write_output(watcher->data);
}

static struct channel *make(int input_fd, int output_fd, const struct framing *framing,
                            size_t limit)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    struct stat status;
    *channel = (struct channel){
        .input_fd = input_fd,
        .output_fd = output_fd,
        .writes_to_socket = fstat(output_fd, &status) == 0 && S_ISSOCK(status.st_mode),
        .framing = framing,
        .inbox.limit = limit,
    };
    ev_io_init(&channel->writable, on_writable, output_fd, EV_WRITE);
    channel->writable.data = channel;
    return channel;
}

struct channel *channel_new(int fd, const struct framing *framing, size_t message_limit)
{
    struct channel *channel = make(fd, fd, framing, message_limit);
    if (!channel)
        close(fd);
    return channel;
}

struct channel *channel_of_stdio(const struct framing *framing, size_t message_limit)
{
    return make(STDIN_FILENO, STDOUT_FILENO, framing, message_limit);
}

void channel_set_limit(struct channel *channel, size_t message_limit)
{
    channel->inbox.limit = message_limit;
}

void channel_free(struct channel *channel)
{
    finish_output(channel);
    queue_free(&channel->inbox.buffer);
    if (channel->input_fd == channel->output_fd)
        close(channel->input_fd);
    free(channel);
}

static bool read_input(struct channel *channel)
{
    struct queue *input = &channel->inbox.buffer;
    if (!queue_reserve(input, READ_SIZE))
        return false;
    ssize_t size = read(channel->input_fd, input->bytes + input->size, READ_SIZE);
    if (size > 0)
        input->size += (size_t)size;
    else if (size == 0 || !io_must_wait())
        channel->inbox.ended = true;
    return true;
}

/* The loop cannot tell us that an idle output of its own has lost its reader, so we look. */
static bool await_input(struct channel *channel, double seconds)
{
    const double look_interval = 0.5;
    bool is_split = channel->input_fd != channel->output_fd;
    enum wake wake = task_wait_or_readable(&channel->receiver, channel->input_fd,
                                           is_split ? fmin(seconds, look_interval) : seconds);
    if (wake == WAKE_TIMEOUT && is_split && channel_peer_gone(channel))
        break_off(channel);
    return wake == WAKE_READY;
}

static enum framed take(struct channel *channel, struct text *message)
{
    struct inbox *inbox = &channel->inbox;
    if (!channel->framing) {
        enum opening opening = inbox_opening(inbox);
        if (opening == OPENS_WITH_HTTP) {
            /* A web page chooses the body of its request, so none of it may be read. */
            queue_free(&inbox->buffer);
            inbox->ended = true;
        }
        if (opening == OPENS_WITH_HTTP || opening == OPENS_UNKNOWN)
            return FRAMED_NOTHING;
        channel->framing = opening == OPENS_WITH_HEADER ? &header_framing : &line_framing;
    }
    return channel->framing->take(inbox, message);
}

enum receipt channel_receive(struct channel *channel, struct text *message, double seconds)
{
    static const enum receipt receipts[] = {[FRAMED_MESSAGE] = RECEIVED,
                                            [FRAMED_TOO_LONG] = RECEIVED_TOO_LONG,
                                            [FRAMED_BADLY] = RECEIVED_BAD_FRAME};
    struct inbox *inbox = &channel->inbox;
    double deadline = task_now() + seconds;
    while (!task_cancelled()) {
        enum framed framed = take(channel, message);
        if (framed != FRAMED_NOTHING)
            return receipts[framed];
        if (inbox->ended)
            return RECEIVE_ENDED;
        if (inbox->buffer.size == 0)
            queue_free(&inbox->buffer); /* an idle peer costs no memory */
        double left = deadline - task_now();
        if (left <= 0)
            return RECEIVE_TIMEOUT;
        if (await_input(channel, left) && !inbox->ended && !read_input(channel))
            return RECEIVE_NO_MEMORY;
    }
    return RECEIVE_CANCELLED;
}

void channel_explain(const struct channel *channel, enum receipt receipt, struct error *error)
{
    if (receipt == RECEIVED_TOO_LONG)
        error_set(error, ERROR_LIMIT, "the request is longer than %zu MiB; send a smaller one",
                  channel->inbox.limit >> 20);
    else if (receipt == RECEIVED_BAD_FRAME)
        error_set(error, ERROR_PROTOCOL,
                  "bad frame; send 'Content-Length: N', an empty line, and then N bytes");
    else
        error_no_memory(error);
}

bool channel_send(struct channel *channel, const json_t *message)
{
    if (channel->broken)
        return true;
    /* One reply may be of any size, and does not show that the peer has stopped reading. */
    struct outbox *outbox = &channel->outbox;
    bool has_room = outbox->held <= outbox->largest + RPC_OUTPUT_LIMIT;
    bool is_queued = message && has_room && outbox_add(outbox, channel->framing, message) &&
                     outbox_refill(outbox);
    if (is_queued)
        write_output(channel);
    else
        break_off(channel);
    for (struct channel *slowest; outbox->ready.size > 0 && (slowest = find_surplus());)
        break_off(slowest);
    return is_queued || !has_room;
}

bool channel_broken(const struct channel *channel)
{
    return channel->broken;
}

bool channel_peer_gone(const struct channel *channel)
{
    struct pollfd state = {.fd = channel->output_fd};
    return channel->broken || (poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR)));
}

void channel_probe(const struct channel *channel)
{
    send(channel->output_fd, " ", 1, MSG_OOB | MSG_NOSIGNAL | MSG_DONTWAIT);
}

void channel_flush(struct channel *channel)
{
    while (channel->outbox.ready.size > 0 && !task_cancelled())
        task_wait(&channel->flushed, FOREVER);
}
