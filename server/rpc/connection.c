#include "server/rpc/connection.h"

#include "server/rpc/dispatch.h"
#include "server/rpc/limits.h"

/* A socket at its end is always readable, so the loop cannot tell us when the peer's other half
 * closes too. We look this often, in seconds. */
static const double hang_up_interval = 0.1;

/* False when there will be no more. */
static bool serve_message(struct dispatcher *dispatcher)
{
    struct text message;
    struct error error;
    switch (channel_receive(dispatcher->channel, &message)) {
    case RECEIVED:
        dispatcher_accept(dispatcher, message);
        return true;
    case RECEIVED_TOO_LONG:
        error_set(&error, ERROR_LIMIT, "the request is longer than %d MiB; send a smaller one",
                  RPC_REQUEST_LIMIT >> 20);
        dispatcher_refuse(dispatcher, RPC_INVALID_REQUEST, &error);
        return true;
    case RECEIVE_NO_MEMORY:
        error_no_memory(&error);
        dispatcher_refuse(dispatcher, RPC_INTERNAL_ERROR, &error);
        return false;
    default:
        return false;
    }
}

void connection_serve(struct channel *channel)
{
    struct dispatcher dispatcher = {.channel = channel};
    /* Yielding starts each request before the next is read, and gives other clients their turn. */
    while (!channel_broken(channel) && serve_message(&dispatcher))
        task_yield();
    /* A client that has only finished writing still gets its replies. */
    while (dispatcher.pending > 0 && !task_cancelled() && !channel_peer_gone(channel))
        task_wait(&dispatcher.progress, hang_up_interval);
    /* Notifications go on: their sender had no reason to stay. */
    dispatcher_cancel(&dispatcher, NULL);
    dispatcher_drain(&dispatcher);
    channel_flush(channel);
}
