#include "server/rpc/server.h"

#include "server/loop/task.h"
#include "server/rpc/connection.h"
#include "server/rpc/limits.h"
#include "server/rpc/message.h"
#include "server/rpc/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* How long to leave a newcomer that can be neither accepted nor refused, in seconds. */
static const double accept_pause = 0.1;

struct client {
    struct rpc_server *server;
    struct channel *channel;
    struct task *task; /* NULL in a free place */
};

struct rpc_server {
    struct listener listener;
    int spare_fd; /* given up to tell a newcomer that there are no more */
    struct task *acceptor;
    size_t task_count;
    struct wait_queue task_ended;
    struct client clients[RPC_CLIENT_LIMIT];
};

static void end_task(struct rpc_server *server)
{
    server->task_count--;
    task_wake_all(&server->task_ended);
}

static void client_task(void *argument)
{
    struct client *client = argument;
    connection_serve(client->channel);
    channel_free(client->channel);
    client->task = NULL;
    end_task(client->server);
}

static bool seat(struct rpc_server *server, struct channel *channel, struct error *error)
{
    for (struct client *client = server->clients; client < server->clients + RPC_CLIENT_LIMIT;
         client++) {
        if (client->task)
            continue;
        *client = (struct client){server, channel, task_spawn(client_task, client)};
        if (!client->task)
            return error_no_memory(error);
        server->task_count++;
        return true;
    }
    return error_set(error, ERROR_LIMIT,
                     "the server has %d clients, which is its limit; close some and try again",
                     RPC_CLIENT_LIMIT);
}

static void turn_away(struct channel *channel, const struct error *error)
{
    json_t *reply = reply_with_error(NULL, rpc_code_of(error->kind), error);
    channel_send(channel, reply);
    json_decref(reply);
    channel_free(channel);
}

static struct channel *accept_channel(struct rpc_server *server)
{
    int fd = listener_accept(&server->listener);
    return fd < 0 ? NULL : channel_new(fd, &line_framing, RPC_REQUEST_LIMIT);
}

static void hold_spare_fd(struct rpc_server *server)
{
    if (server->spare_fd < 0)
        server->spare_fd = fcntl(server->listener.fd, F_DUPFD_CLOEXEC, 0);
}

static void release_spare_fd(struct rpc_server *server)
{
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    server->spare_fd = -1;
}

/* False if the newcomer may still be waiting. */
static bool admit(struct rpc_server *server)
{
    struct error error;
    struct channel *channel = accept_channel(server);
    if (channel && seat(server, channel, &error))
        return true;
    if (!channel && (errno == EMFILE || errno == ENFILE)) {
        error_set(&error, ERROR_LIMIT,
                  "the server is out of file descriptors; close some clients, or start it with a "
                  "higher 'ulimit -n'");
        release_spare_fd(server);
        channel = accept_channel(server);
    }
    if (!channel)
        return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
    turn_away(channel, &error);
    return true;
}

static void acceptor_task(void *argument)
{
    struct rpc_server *server = argument;
    while (task_wait_readable(server->listener.fd, FOREVER) == WAKE_READY && !task_cancelled()) {
        bool dealt_with = admit(server);
        hold_spare_fd(server);
        if (!dealt_with)
            task_sleep(accept_pause);
    }
    release_spare_fd(server);
    listener_close(&server->listener);
    end_task(server);
}

/* The usual soft limit of 1,024 is there for select(), and is too low for all our clients. */
static void raise_descriptor_limit(void)
{
    const rlim_t wanted = 4 * RPC_CLIENT_LIMIT;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct rpc_server *rpc_server_start(const struct rpc_server_options *options, struct error *error)
{
    struct rpc_server *server = calloc(1, sizeof *server);
    if (!server) {
        error_no_memory(error);
        return NULL;
    }
    if (!listener_open(&server->listener, options->socket_path, error)) {
        free(server);
        return NULL;
    }
    server->acceptor = task_spawn(acceptor_task, server);
    if (!server->acceptor) {
        listener_close(&server->listener);
        free(server);
        error_no_memory(error);
        return NULL;
    }
    server->task_count = 1;
    raise_descriptor_limit();
    server->spare_fd = -1;
    hold_spare_fd(server);
    return server;
}

const char *rpc_server_address(const struct rpc_server *server)
{
    return server->listener.address.sun_path;
}

void rpc_server_stop(struct rpc_server *server)
{
    task_cancel(server->acceptor);
    for (size_t i = 0; i < RPC_CLIENT_LIMIT; i++) {
        if (server->clients[i].task)
            task_cancel(server->clients[i].task);
    }
    task_shield();
    while (server->task_count > 0)
        task_wait(&server->task_ended, FOREVER);
    task_unshield();
    free(server);
}
