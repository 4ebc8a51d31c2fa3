/* One call to a running server. */
#ifndef SERVER_RPC_CLIENT_H
#define SERVER_RPC_CLIENT_H

#include "server/error.h"

#include <jansson.h>

/* Call it from a task; it can be cancelled. `socket_path` is NULL for the default, and `params`
 * is borrowed and may be NULL. Gives the result, which is the caller's, or NULL. An error from
 * the server keeps its kind and message. */
json_t *rpc_call(const char *socket_path, const char *method, json_t *params, struct error *error);

#endif
