/* The life of one client, from its first message to its last reply. */
#ifndef SERVER_RPC_CONNECTION_H
#define SERVER_RPC_CONNECTION_H

#include "server/rpc/channel.h"

enum transport { OVER_UNIX_SOCKET, OVER_TCP, OVER_STDIO };

/* Call it from a task. Serves until the client is done or gone, or the task is cancelled. None of
 * the client's requests is under way when it returns. The channel is borrowed. `first` is a message
 * that was received already, or NULL. */
void connection_serve(struct channel *channel, enum transport transport, const struct text *first);

#endif
