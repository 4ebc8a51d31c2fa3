/* The life of one client, from its first message to its last reply. */
#ifndef SERVER_RPC_CONNECTION_H
#define SERVER_RPC_CONNECTION_H

#include "server/rpc/channel.h"

/* Call it from a task. Serves until the client is done or gone, or the task is cancelled. None of
 * the client's requests is under way when it returns. The channel is borrowed. */
void connection_serve(struct channel *channel);

#endif
