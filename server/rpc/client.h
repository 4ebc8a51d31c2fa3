/* Calls to a running server, each on a connection of its own. */
#ifndef SERVER_RPC_CLIENT_H
#define SERVER_RPC_CLIENT_H

#include "server/base/error.h"

#include <jansson.h>

/* Zero is the server at the default socket. */
struct rpc_client {
    const char *socket_path;
    double deadline; /* on task_now(): from then on, a shorter silence is too long; 0 for none */
    bool gave_up;    /* on a server that was silent */
};

/* Call it from a task; it can be cancelled. `params` is borrowed and may be NULL. Gives the result,
 * which is the caller's, or NULL. An error from the server keeps its kind and message. The frames
 * of a backtrace are rows (json_rows.h), which share objects.
 *
 * A request may take any time, but a server that shows no sign of life fails it with ERROR_TIMEOUT.
 * Later calls fail in the same way at once. They are still left for the server as notifications, so
 * that it puts a target back if it wakes up. */
json_t *rpc_call(struct rpc_client *client, const char *method, json_t *params,
                 struct error *error);

#endif
