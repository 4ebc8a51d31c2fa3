/* From one frame to its caller. Results count only if the attempt has missed nothing. */
#ifndef UNWIND_STEP_H
#define UNWIND_STEP_H

#include "unwind/frame.h"
#include "unwind/registers.h"

/* A frame, with all that is needed to go on from it. */
struct position {
    struct frame frame;
    struct registers registers;
};

/* Fills in the frame that `position->registers` stand in. False, with the reason, if it cannot. */
bool step_begin(struct attempt *attempt, struct position *position, struct ending *end);

/* False, with the reason, if there is no caller or it cannot be found. */
bool step_to_caller(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct ending *end);

#endif
