/* Stops every thread of a qemu-user at a place where its guest's registers are all in memory. */
#ifndef SERVER_HELD_FREEZE_H
#define SERVER_HELD_FREEZE_H

#include "server/held/filter.h"

/* An emulator that has been stopped for its stacks, or that could not be. */
struct hold {
    pid_t process;
    pid_t thread;       /* the one that dies, or else any */
    int signal;         /* the host's, of which it dies; 0 at a time-out */
    int failure;        /* an errno, if it cannot be read */
    unsigned unsettled; /* threads that did not get to such a place in time */
};

/* Fills in the last two fields. `last_call` is the dying thread's, or NULL at a time-out. SIGCHLD
 * must be blocked.
 *
 * The threads are sent a signal, so the guest must never run again. A dying one is spared that, and
 * ends the process once it is detached. False if not even that one is traced. */
bool freeze(struct hold *hold, const struct filter_call *last_call);

#endif
