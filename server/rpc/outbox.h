/* The messages that wait for a peer. A long one is spelled only as the peer takes it. */
#ifndef SERVER_RPC_OUTBOX_H
#define SERVER_RPC_OUTBOX_H

#include "server/rpc/framing.h"

#include <jansson.h>

/* Zero is an empty one. */
struct outbox {
    struct queue ready; /* the next bytes to send */
    struct letter *first, *last;
    size_t held;    /* memory, by the letters */
    size_t largest; /* of those since it was last empty */
};

/* These give false when out of memory, and then it can only be cleared. */

/* `message` is borrowed. With no `framing` it goes as a line that either kind of reader can bear.
 */
bool outbox_add(struct outbox *outbox, const struct framing *framing, const json_t *message);
/* Leaves `ready` empty only if nothing more waits. */
bool outbox_refill(struct outbox *outbox);

size_t outbox_footprint(const struct outbox *outbox);
void outbox_clear(struct outbox *outbox);

#endif
