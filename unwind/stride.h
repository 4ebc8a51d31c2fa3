/* The short way through the commonest steps: calls in a process, within one module, by cached table
 * rows that only say where registers were saved. It finds what step_from() would. */
#ifndef UNWIND_STRIDE_H
#define UNWIND_STRIDE_H

#include "unwind/registers.h"

/* Moves `position` up by at most `room` frames, stores them in `frames`, and gives their number.
 * It stops before a step that is of any other kind, or that lacks something. */
size_t stride(struct attempt *attempt, struct position *position, struct frame *frames,
              size_t room);

#endif
