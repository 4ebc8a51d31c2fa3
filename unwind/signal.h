/* Linux's signal frames, told by the code of their trampolines. */
#ifndef UNWIND_SIGNAL_H
#define UNWIND_SIGNAL_H

#include "unwind/boundary.h"

/* Whether the frame returns into a trampoline, or was stopped in one. It reads no stack. */
bool signal_is_trampoline(struct attempt *attempt, const struct frame *frame);

/* For such a frame: fills in `boundary`, which comes zeroed. */
void signal_cross(struct attempt *attempt, const struct position *trampoline,
                  struct boundary *boundary);

#endif
