/* The OpenRPC document, made from the tables of methods, parameters and results. */
#ifndef SERVER_RPC_DISCOVER_H
#define SERVER_RPC_DISCOVER_H

#include "server/rpc/methods.h"

/* `methods` ends with one that has no name. NULL when out of memory. */
json_t *discover_document(const struct rpc_method *methods);

#endif
