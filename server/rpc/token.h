/* The secret that a client on TCP must show in its first message. */
#ifndef SERVER_RPC_TOKEN_H
#define SERVER_RPC_TOKEN_H

#include "server/rpc/channel.h"
#include "server/rpc/limits.h"

struct token {
    char bytes[RPC_TOKEN_LIMIT]; /* padded with zeros */
    size_t size;
};

/* The file holds it as one line. No error quotes it. */
bool token_load(struct token *token, const char *path, struct error *error);

/* Call it from a task. Waits a while for the first message, and gives it if it is a `hello` with
 * the token. Otherwise the channel must be closed. */
bool token_await(const struct token *token, struct channel *channel, struct text *greeting);

#endif
