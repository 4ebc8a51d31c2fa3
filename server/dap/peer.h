/* The envelope of the Debug Adapter Protocol. Bodies are taken over, and a NULL from a failed
 * maker breaks the channel, so that the editor does not wait for ever. */
#ifndef SERVER_DAP_PEER_H
#define SERVER_DAP_PEER_H

#include "server/rpc/channel.h"

struct peer {
    struct channel *channel;
    json_int_t sequence;
    bool lacks_memory; /* a request was lost for that reason */
};

void peer_respond(struct peer *peer, const json_t *request, json_t *body);
void peer_refuse(struct peer *peer, const json_t *request, const struct error *error);
void peer_event(struct peer *peer, const char *name, json_t *body);

/* Shows text in the editor's console. It need not be UTF-8. */
void peer_output(struct peer *peer, const char *category, const char *text);
/* A line of our own there. */
void peer_say(struct peer *peer, const char *message);
/* One that the editor should also bring to the user's eye. */
void peer_alert(struct peer *peer, const char *message);

#endif
