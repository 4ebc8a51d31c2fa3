#include "server/rpc/client.h"

#include "server/base/json.h"
#include "server/loop/task.h"
#include "server/net/socket.h"
#include "server/rpc/channel.h"
#include "server/rpc/message.h"
#include "server/rpc/reply_reader.h"

/* Room for the longest stack that a server gives. */
enum { REPLY_LIMIT = 1 << 30 };

enum { NO_ID, REQUEST_ID, PING_ID };

/* How long a server may be silent before we ask for a sign of life, and before we give up. */
static const double ping_seconds = 0.5, silent_seconds = 10, overdue_silent_seconds = 2;

/* Without memory it breaks the channel, and gives false. */
static bool send_request(struct channel *channel, int id, const char *method, json_t *params)
{
    json_t *request = json_pack("{ss}", "jsonrpc", "2.0");
    request =
        json_finish(request, (id == NO_ID || json_put(request, "id", json_integer(id))) &&
                                 json_put_text(request, "method", method) &&
                                 (!params || json_put(request, "params", json_incref(params))));
    bool made = channel_send(channel, request);
    json_decref(request);
    return made;
}

static bool give_up(struct rpc_client *client, struct error *error)
{
    client->gave_up = true;
    return error_set(error, ERROR_TIMEOUT,
                     "the server at %s does not answer; check that it is not suspended, or start "
                     "it again",
                     client->socket_path ? client->socket_path : "the default socket");
}

/* Silence is counted in waits and not on the clock, since we may have been suspended ourselves. */
static enum receipt receive_while_alive(const struct rpc_client *client, struct channel *channel,
                                        struct text *text)
{
    for (unsigned silent_waits = 1;; silent_waits++) {
        enum receipt receipt = channel_receive(channel, text, ping_seconds);
        if (receipt != RECEIVE_TIMEOUT)
            return receipt;
        if (silent_waits == 1 && !send_request(channel, PING_ID, "hello", NULL))
            return RECEIVE_NO_MEMORY;
        bool overdue = client->deadline > 0 && task_now() >= client->deadline;
        if (silent_waits * ping_seconds >= (overdue ? overdue_silent_seconds : silent_seconds))
            return RECEIVE_TIMEOUT;
    }
}

static bool receive(struct rpc_client *client, struct channel *channel, struct text *text,
                    struct error *error)
{
    switch (receive_while_alive(client, channel, text)) {
    case RECEIVED:
        return true;
    case RECEIVE_TIMEOUT:
        return give_up(client, error);
    case RECEIVE_ENDED:
        return error_set(error, ERROR_DISCONNECTED,
                         "the server closed the connection without a reply; check that it is "
                         "still running");
    case RECEIVE_CANCELLED:
        return error_cancelled(error);
    default:
        return error_no_memory(error);
    }
}

/* `rest` is what has arrived and is not read yet. */
static bool read_message(struct rpc_client *client, struct channel *channel, struct text *rest,
                         json_t **message, struct error *error)
{
    struct reply_reader reader = {0};
    enum reply_progress progress;
    bool goes_on = true;
    while (goes_on && (progress = reply_reader_feed(&reader, rest, message)) == REPLY_GOES_ON)
        goes_on =
            reader.size <= REPLY_LIMIT
                ? receive(client, channel, rest, error)
                : error_set(error, ERROR_LIMIT, "the reply is longer than %d MiB; ask for less",
                            REPLY_LIMIT >> 20);
    reply_reader_clear(&reader);
    return goes_on && (progress == REPLY_IS_WHOLE || error_no_memory(error));
}

/* Any reply but that to a ping is ours: also one without an id, which turns us away. */
static json_t *await_result(struct rpc_client *client, struct channel *channel, struct error *error)
{
    struct text rest = {0};
    for (json_t *message; read_message(client, channel, &rest, &message, error);) {
        bool is_ours = !json_object_get(message, "method") &&
                       json_integer_value(json_object_get(message, "id")) != PING_ID;
        json_t *result = is_ours ? reply_read(message, error) : NULL;
        json_decref(message);
        if (is_ours)
            return result;
    }
    return NULL;
}

json_t *rpc_call(struct rpc_client *client, const char *method, json_t *params, struct error *error)
{
    int fd = socket_connect(client->socket_path, error);
    if (fd < 0)
        return NULL;
    struct channel *channel = channel_new(fd, &piece_framing, REPLY_LIMIT);
    json_t *result = NULL;
    if (!channel || !send_request(channel, client->gave_up ? NO_ID : REQUEST_ID, method, params))
        error_no_memory(error);
    else if (client->gave_up)
        give_up(client, error);
    else
        result = await_result(client, channel, error);
    if (channel)
        channel_free(channel); /* which cancels a request that is still under way */
    return result;
}
