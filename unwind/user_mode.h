/* On a bare machine, where a kernel's stack gives way to that of a process. */
#ifndef UNWIND_USER_MODE_H
#define UNWIND_USER_MODE_H

#include "unwind/registers.h"

/* True, with the reason in `end`, for a stopped frame in user mode that no image accounts for. Its
 * stack is not read: each processor may have an address space of its own there. */
bool ends_in_user_space(struct attempt *attempt, const struct position *position,
                        struct ending *end);

#endif
