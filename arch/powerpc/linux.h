/* The frames that Linux builds for an interrupt or a system call. */
#ifndef ARCH_POWERPC_LINUX_H
#define ARCH_POWERPC_LINUX_H

#include "unwind/boundary.h"

/* As `find_trap` in struct arch. */
bool linux_find_trap(struct attempt *attempt, const struct position *position,
                     struct boundary *boundary);

#endif
