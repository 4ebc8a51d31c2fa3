/* From one frame to its caller. Results count only if the attempt has missed nothing. */
#ifndef UNWIND_STEP_H
#define UNWIND_STEP_H

#include "unwind/boundary.h"

enum step {
    STEP_ENDED,    /* with the reason in `end` */
    STEP_CALLER,   /* in `caller` */
    STEP_BOUNDARY, /* in `boundary` */
};

enum step step_from(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct boundary *boundary, struct ending *end);

/* The same for a frame that is taken to have been called, with no look for a boundary. False, with
 * the reason, if there is no caller or it cannot be found. */
bool step_to_caller(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct ending *end);

#endif
