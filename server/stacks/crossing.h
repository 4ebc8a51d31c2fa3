/* Where a stack leads from a kernel into a process. */
#ifndef SERVER_STACKS_CROSSING_H
#define SERVER_STACKS_CROSSING_H

#include "server/stacks/walks.h"

/* For a walk that has just advanced, with this attempt. If it has come to its task's space, it is
 * made ready to go on there, and this gives true. If it cannot go on, its ending says why. */
bool crossing_follow(const struct walks *walks, struct thread_walk *thread,
                     const struct attempt *attempt);

#endif
