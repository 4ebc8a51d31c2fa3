#include "server/rpc/connection.h"

#include "server/base/json.h"
#include "server/rpc/dispatch.h"
#include "server/rpc/exchange.h"
#include "server/target/target.h"

/* A socket at its end is always readable, so the loop cannot tell us when the peer's other half
 * closes too. We look this often, in seconds. */
static const double hang_up_interval = 0.1;
/* How long notifications wait for a new client to show its framing, before they go as lines. */
static const double opening_seconds = 1;
/* How long a target has to stop for a waiting request, once standard input has ended. */
static const double parting_seconds = 2;

struct connection {
    struct dispatcher dispatcher;
    json_t *held; /* notifications; NULL once they can be sent */
};

static void on_change(void *context, const struct stop *stop)
{
    struct connection *connection = context;
    json_t *message = json_pack("{ss ss}", "jsonrpc", "2.0", "method", "stateChanged");
    message = json_finish(message, json_put(message, "params", stop_to_json(stop)));
    if (!connection->held || json_array_append(connection->held, message) != 0)
        channel_send(connection->dispatcher.channel, message);
    json_decref(message);
}

static void release_held(struct connection *connection)
{
    for (size_t i = 0; i < json_array_size(connection->held); i++)
        channel_send(connection->dispatcher.channel, json_array_get(connection->held, i));
    json_decref(connection->held);
    connection->held = NULL;
}

/* False when there will be no more. */
static bool serve_message(struct connection *connection)
{
    struct dispatcher *dispatcher = &connection->dispatcher;
    struct text message;
    enum receipt receipt = channel_receive(dispatcher->channel, &message,
                                           connection->held ? opening_seconds : FOREVER);
    release_held(connection);
    if (receipt == RECEIVED)
        dispatcher_accept(dispatcher, message);
    if (receipt == RECEIVED || receipt == RECEIVE_TIMEOUT)
        return true;
    if (receipt == RECEIVE_ENDED || receipt == RECEIVE_CANCELLED)
        return false;
    struct error error;
    channel_explain(dispatcher->channel, receipt, &error);
    enum rpc_code code = receipt == RECEIVED_TOO_LONG ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR;
    exchange_refuse(dispatcher->channel, NULL,
                    receipt == RECEIVE_NO_MEMORY ? RPC_INTERNAL_ERROR : code, &error);
    return receipt != RECEIVE_NO_MEMORY;
}

/* A client that has only finished writing still gets its replies. */
static void await_replies(struct dispatcher *dispatcher, enum transport transport)
{
    double deadline = transport == OVER_STDIO ? task_now() + parting_seconds : FOREVER;
    if (transport == OVER_TCP && dispatcher->pending > 0)
        channel_probe(dispatcher->channel);
    while (dispatcher->pending > 0 && !task_cancelled() &&
           !channel_peer_gone(dispatcher->channel)) {
        if (task_now() > deadline)
            dispatcher_cancel_open_ended(dispatcher);
        task_wait(&dispatcher->progress, hang_up_interval);
    }
}

void connection_serve(struct channel *channel, enum transport transport, const struct text *first)
{
    struct connection connection = {.dispatcher.channel = channel,
                                    .held = first ? NULL : json_array()};
    struct state_watcher watcher = {.on_change = on_change, .context = &connection};
    targets_watch(&watcher);
    if (first)
        dispatcher_accept(&connection.dispatcher, *first);
    /* Yielding starts each request before the next is read, and gives other clients their turn. */
    while (!channel_broken(channel) && serve_message(&connection))
        task_yield();
    await_replies(&connection.dispatcher, transport);
    targets_unwatch(&watcher);
    json_decref(connection.held);
    /* Notifications go on: their sender had no reason to stay. */
    dispatcher_cancel(&connection.dispatcher, NULL);
    dispatcher_drain(&connection.dispatcher);
    channel_flush(channel);
}
