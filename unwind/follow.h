/* Applies a row to a frame, and makes the caller's frame of the result. Every method ends here. */
#ifndef UNWIND_FOLLOW_H
#define UNWIND_FOLLOW_H

#include "unwind/registers.h"

/* False, with the reason, if the row leads nowhere or to something that is not code. */
bool follow_row(struct attempt *attempt, const struct position *callee, const struct row *row,
                enum method method, struct position *caller, struct ending *end);

/* Makes a frame of registers that hold an exact pc. */
bool follow_stopped(struct attempt *attempt, enum method method, struct position *position,
                    struct ending *end);

/* Fills in the pc, stack pointer and module of a frame whose other fields and registers are set.
 * `likely` may be NULL. */
void position_settle(struct attempt *attempt, struct position *position, uint64_t pointer,
                     const struct module *likely);

/* Gives false, with the attempt's last failed read as the reason. */
bool end_at_failed_read(const struct attempt *attempt, const struct frame *frame,
                        struct ending *end);

bool frame_in_known_code(const struct attempt *attempt, const struct frame *frame);
/* Code that no module claims, such as a JIT's, can at least be read. */
bool frame_may_be_code(struct attempt *attempt, const struct frame *frame);

#endif
