/* The JSON-RPC server: it listens, and serves each client and each request in a task of its own. */
#ifndef SERVER_RPC_SERVER_H
#define SERVER_RPC_SERVER_H

#include "server/base/error.h"

#include <stddef.h>

struct rpc_server;

struct rpc_server_options {
    bool on_unix_socket;
    const char *socket_path; /* NULL for the default */
    const char *listen;      /* [HOST:]PORT, or NULL */
    const char *token_file;  /* needed with `listen` */
};

/* Reads the token and claims the port, but serves nobody yet. NULL on failure. The options' texts
 * must outlive the server. */
struct rpc_server *rpc_server_new(const struct rpc_server_options *options, struct error *error);

/* Makes the Unix socket, and begins to serve. */
bool rpc_server_start(struct rpc_server *server, struct error *error);

/* Where clients reach it: NULL past the last. The text lives as long as the server. */
const char *rpc_server_address(const struct rpc_server *server, size_t index);

/* Call it from a task, also if the server was not started. Stops listening, removes the socket,
 * cancels requests, closes clients, waits for their tasks and frees the server. Targets stay
 * attached. */
void rpc_server_stop(struct rpc_server *server);

/* Serves one client on standard input and output, until its input ends or the task is cancelled. */
bool rpc_serve_stdio(struct error *error);

#endif
