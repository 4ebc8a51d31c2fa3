/* The JSON-RPC server: it listens, and serves each client and each request in a task of its own. */
#ifndef SERVER_RPC_SERVER_H
#define SERVER_RPC_SERVER_H

#include "server/error.h"

struct rpc_server;

struct rpc_server_options {
    const char *socket_path; /* NULL for the default */
};

/* NULL on failure. The options need not outlive the call. */
struct rpc_server *rpc_server_start(const struct rpc_server_options *options, struct error *error);

/* Where clients reach it. The text lives as long as the server. */
const char *rpc_server_address(const struct rpc_server *server);

/* Call it from a task. Stops listening, removes the socket, cancels requests, closes clients,
 * waits for their tasks and frees the server. Targets stay attached. */
void rpc_server_stop(struct rpc_server *server);

#endif
