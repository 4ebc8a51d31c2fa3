/* A private place for the stub's socket, since qemu-user opens a TCP port to every host. */
#ifndef SERVER_LAUNCH_STUB_SOCKET_H
#define SERVER_LAUNCH_STUB_SOCKET_H

#include "server/base/error.h"

enum { STUB_SOCKET_PATH_SIZE = 104 }; /* the smallest sun_path there is */

struct stub_socket {
    char folder[STUB_SOCKET_PATH_SIZE - sizeof "/stub"];
    char path[STUB_SOCKET_PATH_SIZE];
};

/* Finds where the folder can be made. */
bool stub_socket_choose(struct stub_socket *place, struct error *error);

/* These are safe after fork(). The first makes the folder and completes the names, or gives false
 * and sets errno; the socket is for the emulator to make. The second is safe to repeat. */
bool stub_socket_prepare(struct stub_socket *place);
void stub_socket_remove(const struct stub_socket *place);

#endif
