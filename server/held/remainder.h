/* A stop makes a call that has moved some of its bytes return with those. No look at a thread can
 * rule out that it enters one before the stop arrives. Such a call is made again for the remainder,
 * and the guest gets the sum. The thread stays traced for so long, and nothing here waits for it.
 */
#ifndef SERVER_HELD_REMAINDER_H
#define SERVER_HELD_REMAINDER_H

#include "server/held/tracee.h"
#include "unwind/array.h"

/* Starts out zeroed. */
struct remainders {
    struct array list;
    bool has_places;
    int places[TRACEE_VALUES];
};

/* For a thread that is about to be let go from this stop. `memory` is its process's, open for
 * writing too. False if no transfer is at stake, and the thread is still stopped. */
bool remainder_begin(struct remainders *all, pid_t thread, const struct tracee_stop *stop,
                     int memory);

bool remainder_is_due(const struct remainders *all, pid_t thread);

/* For a thread of which waitid() has news. True if that was a stop in a remainder, and the thread
 * has gone on. */
bool remainder_advance(struct remainders *all, pid_t thread, int memory);

#endif
