/* The private Unix socket: where it is, and that nobody else can listen there or connect to it.
 * A `path` of NULL means the default. Descriptors that are returned do not block. */
#ifndef SERVER_NET_SOCKET_H
#define SERVER_NET_SOCKET_H

#include "server/base/error.h"

#include <sys/types.h>
#include <sys/un.h>

struct listener {
    int fd;
    struct sockaddr_un address;
    dev_t device; /* these tell our socket from a successor's at the same path */
    ino_t inode;
};

/* Replaces a socket that nobody listens on, and nothing else. `option` is for messages. */
bool listener_open(struct listener *listener, const char *path, const char *option,
                   struct error *error);
/* Whether that is likely to work, if no server is there. It makes no socket. */
bool listener_check(const char *path, const char *option, struct error *error);
/* Also removes the socket. */
void listener_close(struct listener *listener);

/* Gives the descriptor of a client of any listening socket, or -1 and errno. */
int socket_accept(int listening_fd);

/* Call it from a task. Gives a descriptor, or -1. */
int socket_connect(const char *path, struct error *error);

#endif
