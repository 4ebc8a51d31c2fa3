/* Whether a program has a pointer to one of its functions, as it needs to start a task there. */
#ifndef UNWIND_ANALYSIS_POINTERS_H
#define UNWIND_ANALYSIS_POINTERS_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* `start` is a frame at the function's first instruction. It looks through the file for that
 * address, stored or computed, so the first answer is slow. */
bool pointer_exists_to(struct attempt *attempt, const struct frame *start);

/* Whether the code close to it puts that address in a register. */
bool pointer_is_computed(struct attempt *attempt, const struct frame *label);

#endif
