/* The keeper is a small process between us and the emulator, which cleans up even if we are killed.
 *
 * It adopts the guest's orphans, and tells us what happens over a socket. When that closes, it
 * kills what is left, removes the stub's socket, and exits. Until then it does not reap the
 * emulator, so that no other process can get the id to which we send signals. */
#ifndef SERVER_LAUNCH_KEEPER_H
#define SERVER_LAUNCH_KEEPER_H

#include "server/launch/stub_socket.h"

#include <sys/types.h>

struct keeper_job {
    const char *const *command; /* the emulator's path first; ends with NULL */
    const int *streams;         /* as in launch_options */
    struct stub_socket *stub;   /* chosen; the keeper prepares it, so `command` may hold its path */
};

/* One datagram each. KEEPER_FAILED or KEEPER_ENDED comes last. */
struct keeper_news {
    enum {
        KEEPER_FAILED,    /* value: an errno */
        KEEPER_LISTENING, /* value: the emulator's process id */
        KEEPER_ENDED,     /* value: its status, as from waitpid() */
    } kind;
    int value;
    struct stub_socket stub; /* with KEEPER_LISTENING */
};

/* Gives the keeper's id, and our end of its socket. On failure gives -1 and sets errno. */
pid_t keeper_start(const struct keeper_job *job, int *channel);

#endif
