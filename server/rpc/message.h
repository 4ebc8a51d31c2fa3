/* The envelope of JSON-RPC 2.0: what makes a request, and how replies are spelled. */
#ifndef SERVER_RPC_MESSAGE_H
#define SERVER_RPC_MESSAGE_H

#include "server/base/error.h"
#include "server/rpc/framing.h"

#include <jansson.h>

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_FAILED = -32000,
    RPC_CANCELLED = -32800, /* as in the Language Server Protocol */
};

/* The code for a failure of a method itself. */
enum rpc_code rpc_code_of(enum error_kind kind);

/* Gives a single value, or a batch of a size that we take. On failure NULL, and the reply's code.
 */
json_t *message_parse(struct text text, enum rpc_code *code, struct error *error);

/* All borrowed from the message. */
struct envelope {
    json_t *id; /* NULL in a notification */
    const char *method;
    json_t *params; /* NULL if left out */
};

/* False for an invalid request; `id` is then set if it could be read. */
bool envelope_read(json_t *message, struct envelope *envelope, struct error *error);

/* These give NULL when out of memory. They borrow `id`, for which NULL means null. */
json_t *reply_with_result(json_t *id, json_t *result); /* takes over `result` */
json_t *reply_with_error(json_t *id, enum rpc_code code, const struct error *error);

/* The reverse of the two: gives the result, which is the caller's, or NULL and the error. */
json_t *reply_read(json_t *reply, struct error *error);

#endif
