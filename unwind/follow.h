/* Applies a row to a frame, and makes the caller's frame of the result. */
#ifndef UNWIND_FOLLOW_H
#define UNWIND_FOLLOW_H

#include "unwind/registers.h"

/* It believes whatever it finds, so methods go through judge_row(). False if the row cannot be
 * evaluated, with the failed read, if that was the cause, in `attempt`. */
bool follow_row(struct attempt *attempt, const struct position *callee, const struct row *row,
                enum method method, struct position *caller);

/* Makes a frame of registers that hold an exact pc. False, with the reason, if that is unknown. */
bool follow_stopped(struct attempt *attempt, enum method method, struct position *position,
                    struct ending *end);

/* Gives false, with the attempt's last failed read as the reason. */
bool end_at_failed_read(const struct attempt *attempt, const struct frame *frame,
                        struct ending *end);

static inline bool frame_returns_to_zero(const struct arch *arch, const struct frame *frame)
{
    return frame->pc == arch->return_offset && !frame->exact;
}

/* Whether it lies in an executable segment of its module. */
bool frame_in_known_code(const struct attempt *attempt, const struct frame *frame);
/* Code that no module claims, such as a JIT's, can at least be read. */
bool frame_may_be_code(struct attempt *attempt, const struct frame *frame);

#endif
