/* On a bare machine, where a kernel's stack gives way to that of a process. */
#ifndef UNWIND_USER_MODE_H
#define UNWIND_USER_MODE_H

#include "unwind/registers.h"

/* Whether it is a stopped frame in user mode that no image accounts for. Under a kernel that is
 * known, any such frame is a process's. */
bool frame_is_in_user_space(struct attempt *attempt, const struct position *position);

/* The same, with the reason in `end`. Such a stack is not read: each processor may have an address
 * space of its own there. */
bool ends_in_user_space(struct attempt *attempt, const struct position *position,
                        struct ending *end);

#endif
