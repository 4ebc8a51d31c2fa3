/* Asks a module's unwind tables, the most trustworthy first. */
#ifndef UNWIND_TABLES_H
#define UNWIND_TABLES_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* False if no table covers the frame. A damaged one is reported to the view and passed over. */
bool tables_find_row(struct attempt *attempt, const struct frame *frame, struct row *row,
                     enum method *method);

#endif
