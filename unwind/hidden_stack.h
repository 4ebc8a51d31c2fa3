/* Some stubs hide the stack pointer and the link of the code that an exception interrupted, as QEMU
 * does with the modes of ARM. The stack itself is still in RAM, and can be told by its calls. */
#ifndef UNWIND_HIDDEN_STACK_H
#define UNWIND_HIDDEN_STACK_H

#include "unwind/registers.h"

/* For such a frame. Gives a guess, and only if one chain of callers holds up better than all
 * others.
 */
bool hidden_stack_find_caller(struct attempt *attempt, const struct position *callee,
                              struct position *caller);

#endif
