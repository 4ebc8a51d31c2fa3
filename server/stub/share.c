#include "server/stub/share.h"

#include "server/loop/pool.h"
#include "server/net/socket.h"
#include "server/net/tcp.h"
#include "server/stub/internal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CALLER_LIMIT = 8 };

static const char OPTION[] = "--share";
/* How long a caller may stay silent, and how long if there is a debugger already. */
static const double SILENT_SECONDS = 30, RIVAL_SECONDS = 1;
/* A debugger that comes back may be seen before its last hang-up is. */
static const double HANDOVER_SECONDS = 0.25;
/* For the debugger to acknowledge the program's exit, and hang up. */
static const double FAREWELL_SECONDS = 0.5;
static const double ACCEPT_PAUSE = 0.1;

/* A connection. It becomes the debugger, and so stops the target, only with its first packet. */
struct caller {
    struct share *share; /* NULL in a free place */
    struct link link;
    struct rsp_peer peer;
};

struct share {
    struct stub *stub;
    int fd; /* -1 once closed */
    bool is_unix;
    struct listener listener;
    struct task *acceptor;
    struct caller callers[CALLER_LIMIT];
    struct caller *debugger;
    struct wait_queue vacated; /* the debugger's seat */
    struct wait_queue emptied; /* a caller's place */
};

struct tcp_job {
    const char *place;
    int fd;
    struct error *error;
};

static void listen_on_tcp(void *argument)
{
    struct tcp_job *job = argument;
    char bound[TCP_ADDRESS_SIZE];
    job->fd = tcp_listen(job->place, OPTION, bound, job->error);
}

static bool listen_at(struct share *share, const struct endpoint *endpoint, struct error *error)
{
    share->is_unix = endpoint->kind != ENDPOINT_TCP;
    if (share->is_unix) {
        bool listening = listener_open(&share->listener, endpoint->place, OPTION, error);
        share->fd = listening ? share->listener.fd : -1;
        return listening;
    }
    char place[ENDPOINT_PLACE_SIZE + 16];
    snprintf(place, sizeof place, strchr(endpoint->place, ':') ? "[%s]:%u" : "%s:%u",
             endpoint->place, endpoint->port);
    struct tcp_job job = {.place = place, .error = error};
    pool_run(listen_on_tcp, &job); /* it may look up a name */
    share->fd = job.fd;
    return job.fd >= 0;
}

struct share *share_open(const char *endpoint, struct error *error)
{
    struct endpoint parsed;
    struct share *share = calloc(1, sizeof *share);
    if (share ? endpoint_parse(endpoint, &parsed, error) && listen_at(share, &parsed, error)
              : error_no_memory(error))
        return share;
    free(share);
    return NULL;
}

static void converse(struct stub *stub, struct rsp_peer *peer)
{
    for (enum rsp_call call = RSP_CALL_PACKET; call != RSP_CALL_GONE;
         call = rsp_peer_await(peer, FOREVER)) {
        if (call == RSP_CALL_INTERRUPT)
            debugger_take_interrupt(stub);
        else if (call == RSP_CALL_PACKET && !debugger_serve(stub, peer))
            break;
    }
    debugger_depart(stub);
}

static bool take_seat(struct caller *caller, struct error *error)
{
    struct share *share = caller->share;
    if (share->debugger)
        task_wait(&share->vacated, HANDOVER_SECONDS);
    while (share->debugger && share->debugger->peer.gone) /* it is being cleaned up after */
        task_wait(&share->vacated, FOREVER);
    if (share->debugger)
        return error_set(error, ERROR_BUSY, "another debugger is connected; detach it first");
    share->debugger = caller;
    return true;
}

static bool visit(struct caller *caller, struct error *error)
{
    struct share *share = caller->share;
    if (!take_seat(caller, error))
        return false;
    bool arrived = debugger_arrive(share->stub, &caller->peer, error);
    if (arrived)
        converse(share->stub, &caller->peer);
    else if (error->kind == ERROR_CANNOT_INTERRUPT)
        error_set(error, ERROR_CANNOT_INTERRUPT,
                  "the program runs, and %s cannot be interrupted; start farstack with --stay",
                  stub_traits(share->stub)->name);
    share->debugger = NULL;
    task_wake_all(&share->vacated);
    return arrived;
}

static void serve_caller(void *argument)
{
    struct caller *caller = argument;
    struct share *share = caller->share;
    struct error error;
    if (rsp_peer_await(&caller->peer, share->debugger ? RIVAL_SECONDS : SILENT_SECONDS) ==
            RSP_CALL_PACKET &&
        !visit(caller, &error))
        rsp_peer_refuse(&caller->peer, error.message);
    if (caller->peer.has_spoken) {
        shutdown(caller->link.fd, SHUT_WR);
        rsp_peer_linger(&caller->peer);
    }
    rsp_peer_free(&caller->peer);
    link_close(&caller->link);
    caller->share = NULL;
    task_wake_all(&share->emptied);
    stub_release(share->stub);
}

static bool admit(struct share *share, int fd)
{
    for (struct caller *caller = share->callers; caller < share->callers + CALLER_LIMIT; caller++) {
        if (caller->share)
            continue;
        if (!task_spawn(serve_caller, caller))
            return false;
        *caller = (struct caller){.share = share, .link.fd = fd};
        caller->peer.link = link_for_client(&caller->link, false);
        stub_retain(share->stub);
        return true;
    }
    return false;
}

/* Gives how many callers there are. */
static size_t shut_callers(struct share *share, int how)
{
    size_t count = 0;
    for (size_t i = 0; i < CALLER_LIMIT; i++) {
        if (share->callers[i].share) {
            shutdown(share->callers[i].link.fd, how);
            count++;
        }
    }
    return count;
}

static void hang_up(struct share *share)
{
    task_shield();
    while (shut_callers(share, SHUT_WR) > 0 &&
           task_wait(&share->emptied, FAREWELL_SECONDS) == WAKE_READY)
        continue;
    task_unshield();
    shut_callers(share, SHUT_RDWR);
}

static void accept_callers(void *argument)
{
    struct share *share = argument;
    while (task_wait_readable(share->fd, FOREVER) == WAKE_READY && !task_cancelled()) {
        int fd = socket_accept(share->fd);
        if (fd >= 0 && !admit(share, fd))
            close(fd);
        else if (fd < 0 && errno != EAGAIN)
            task_sleep(ACCEPT_PAUSE); /* out of descriptors, and the caller is still there */
    }
    share->acceptor = NULL;
    hang_up(share);
    stub_release(share->stub);
}

bool share_start(struct share *share, struct stub *stub, struct error *error)
{
    share->stub = stub;
    if (!(share->acceptor = task_spawn(accept_callers, share)))
        return error_no_memory(error);
    stub_retain(stub);
    return true;
}

void share_close(struct share *share)
{
    if (!share || share->fd < 0)
        return;
    if (share->acceptor)
        task_cancel(share->acceptor);
    if (share->is_unix)
        listener_close(&share->listener);
    else
        close(share->fd);
    share->fd = -1;
}

void share_free(struct share *share)
{
    share_close(share);
    free(share);
}
