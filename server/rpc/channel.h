/* Framed JSON messages over a socket or the standard streams. One task receives; anyone may send,
 * and never waits. */
#ifndef SERVER_RPC_CHANNEL_H
#define SERVER_RPC_CHANNEL_H

#include "server/base/error.h"
#include "server/rpc/framing.h"

#include <jansson.h>

struct channel;

/* Takes over `fd`, which must not block, also when it gives NULL for lack of memory. With no
 * `framing`, the peer's first bytes choose one; until then, what is sent goes as lines. */
struct channel *channel_new(int fd, const struct framing *framing, size_t message_limit);
/* The same for standard input and output, which may be of any kind, and are not closed. */
struct channel *channel_of_stdio(const struct framing *framing, size_t message_limit);
void channel_set_limit(struct channel *channel, size_t message_limit);
/* Closes the socket, and drops what it has not taken yet. */
void channel_free(struct channel *channel);

enum receipt {
    RECEIVED,
    RECEIVED_TOO_LONG,
    RECEIVED_BAD_FRAME,
    RECEIVE_TIMEOUT,
    RECEIVE_ENDED, /* the peer sends no more, but may still be reading */
    RECEIVE_CANCELLED,
    RECEIVE_NO_MEMORY,
};

/* Waits for a message, which is readable until the next call. */
enum receipt channel_receive(struct channel *channel, struct text *message, double seconds);

/* For what came in place of a message: says what was wrong. */
void channel_explain(const struct channel *channel, enum receipt receipt, struct error *error);

/* Queues a borrowed message. One that cannot be delivered breaks the channel, so that the peer
 * does not wait for it: NULL, no memory, or a peer that has left too much unread. If all peers
 * together have, those that have not read for longest are broken off. False if memory was
 * what lacked. */
bool channel_send(struct channel *channel, const json_t *message);

/* Whether sending has failed. What has arrived can still be received, and then comes the end. */
bool channel_broken(const struct channel *channel);

/* Whether the peer can no longer be reached, as opposed to having only finished sending. */
bool channel_peer_gone(const struct channel *channel);

/* Over TCP, a peer that has gone shows only in its answer to a byte. This sends one out of band,
 * which a peer that is still reading does not see. */
void channel_probe(const struct channel *channel);

/* Waits until the socket has taken all that is queued, unless broken or cancelled. */
void channel_flush(struct channel *channel);

#endif
