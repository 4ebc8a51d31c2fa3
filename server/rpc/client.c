#include "server/rpc/client.h"

#include "server/json.h"
#include "server/json_reader.h"
#include "server/loop/task.h"
#include "server/net/socket.h"
#include "server/rpc/channel.h"
#include "server/rpc/message.h"

/* Room for the longest stack that a server gives. */
enum { REPLY_LIMIT = 1 << 30 };

static json_t *make_request(const char *method, json_t *params)
{
    json_t *request = json_pack("{s:s, s:i}", "jsonrpc", "2.0", "id", 1);
    return json_finish(request, json_put_text(request, "method", method) &&
                                    (!params || json_put(request, "params", json_incref(params))));
}

static bool receive(struct channel *channel, struct text *text, struct error *error)
{
    switch (channel_receive(channel, text, FOREVER)) {
    case RECEIVED:
        return true;
    case RECEIVED_TOO_LONG:
        return error_set(error, ERROR_LIMIT, "the reply is longer than %d MiB; ask for less",
                         REPLY_LIMIT >> 20);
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

/* With one request, any reply is ours: also one without an id, which turns us away. */
static json_t *await_result(struct channel *channel, struct error *error)
{
    struct text text;
    while (receive(channel, &text, error)) {
        bool lacks_memory;
        json_t *message = json_read(text.bytes, text.size, JSON_ALLOW_NUL, NULL, &lacks_memory);
        if (lacks_memory) {
            error_no_memory(error);
            break;
        }
        bool is_notification = json_object_get(message, "method") != NULL;
        json_t *result = is_notification ? NULL : reply_read(message, error);
        json_decref(message);
        if (!is_notification)
            return result;
    }
    return NULL;
}

json_t *rpc_call(const char *socket_path, const char *method, json_t *params, struct error *error)
{
    int fd = socket_connect(socket_path, error);
    if (fd < 0)
        return NULL;
    struct channel *channel = channel_new(fd, &line_framing, REPLY_LIMIT);
    json_t *request = make_request(method, params);
    json_t *result = NULL;
    if (channel && request) {
        channel_send(channel, request);
        result = await_result(channel, error);
    } else {
        error_no_memory(error);
    }
    json_decref(request);
    if (channel)
        channel_free(channel); /* which cancels a request that is still under way */
    return result;
}
