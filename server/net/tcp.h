/* Listening on a TCP port. */
#ifndef SERVER_NET_TCP_H
#define SERVER_NET_TCP_H

#include "server/base/error.h"

enum { TCP_ADDRESS_SIZE = 80 };

/* `place` is [HOST:]PORT: loopback with no host, and any free port for 0. Gives a descriptor that
 * does not block and the HOST:PORT that it is bound to, or -1. It may block to look up a name.
 * `option` is for messages. */
int tcp_listen(const char *place, const char *option, char bound[TCP_ADDRESS_SIZE],
               struct error *error);

#endif
