/* The core's stack pointers: main and process, and with TrustZone each of them twice. */
#ifndef ARCH_ARM_CORTEX_M_STACKS_H
#define ARCH_ARM_CORTEX_M_STACKS_H

#include "unwind/registers.h"

enum stack {
    STACK_PROCESS = 1, /* rather than main */
    STACK_SECURE = 2,
};

/* Where a stack other than the frame's own stands: as the walk left it, or as the stub or the user
 * says. With `same_state`, the frame's code is as Secure as that stack, and its plain name will do.
 */
bool stack_find(struct attempt *attempt, const struct registers *registers, unsigned stack,
                bool same_state, uint64_t *sp);

/* Lists the stacks that code of the other security state may have been using. Gives their number.
 */
size_t stacks_of_other_state(struct attempt *attempt, bool secure, bool in_thread,
                             unsigned stacks[2]);

/* Notes that the walk leaves `from`, at `sp`, for `to`. */
void stack_switch(struct registers *registers, unsigned from, uint64_t sp, unsigned to);

const char *stack_name(unsigned stack, bool same_state);

/* The exception whose handler the frame belongs to, which is 0 in Thread mode. */
bool active_exception(struct attempt *attempt, const struct registers *registers, unsigned *number);

#endif
