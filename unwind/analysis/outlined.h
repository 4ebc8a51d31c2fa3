/* Pieces that a compiler has moved out of a function, and the calls of them. The tables of both
 * take a piece for a function, or tell nothing of what it does to its caller's frame. */
#ifndef UNWIND_ANALYSIS_OUTLINED_H
#define UNWIND_ANALYSIS_OUTLINED_H

#include "unwind/analysis/straight.h"

/* Whether the frame waits for such a piece, or was built by one, so that its table is in doubt. */
bool outlined_is_awaited(struct attempt *attempt, const struct frame *frame);

/* For a frame that was stopped in one. The row holds only for this position. */
bool outlined_find_row(struct attempt *attempt, const struct position *position, struct row *row);

#endif
