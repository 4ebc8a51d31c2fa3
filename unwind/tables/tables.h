/* Asks a module's unwind tables, the most trustworthy first. */
#ifndef UNWIND_TABLES_TABLES_H
#define UNWIND_TABLES_TABLES_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* False if no table covers the frame. A damaged one is reported to the view and passed over. */
bool tables_find_row(struct attempt *attempt, const struct frame *frame, struct row *row,
                     enum method *method);

/* Where the frame's function starts in the target, according to an FDE, an SFrame function or a
 * .pdr record. A function's cold part counts as one of its own, and so may a whole PLT. */
bool tables_function_start(struct attempt *attempt, const struct frame *frame, uint64_t *start);

#endif
