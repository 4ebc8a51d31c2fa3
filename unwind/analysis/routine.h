/* How a routine is entered and left, going by its code alone. */
#ifndef UNWIND_ANALYSIS_ROUTINE_H
#define UNWIND_ANALYSIS_ROUTINE_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* Where the frame's function starts, according to a table or a symbol. */
bool routine_start(struct attempt *attempt, const struct frame *frame, uint64_t *start);

/* Whether the code around it has a direct call of the frame's function. The first answer is slow.
 */
bool routine_is_called(struct attempt *attempt, const struct frame *frame);
/* The same for code that is taken to begin at the frame's pc. */
bool routine_is_called_at(struct attempt *attempt, const struct frame *start);

enum leaving {
    LEAVES_UNCLEARLY,   /* it is too large to follow, or is no code */
    LEAVES_AS_FUNCTION, /* it returns as one that begins here would */
    LEAVES_BY_JUMP,     /* perhaps so, by a tail call; or that is the jump of a switch */
    LEAVES_FRAME,       /* it returns from a frame that was there before */
    LEAVES_HANDLER,     /* by a return from an exception */
    LEAVES_AS_TOLD,     /* it keeps a result, asks where to go and goes there: a tracer's routine */
    LEAVES_ELSEWHERE,   /* for another context, or only seemingly, past a call that never returns */
    LEAVES_NEVER,
};

/* How the code from the frame's pc on is left. */
enum leaving routine_leaving(struct attempt *attempt, const struct frame *frame);

/* The same from its function's start, where that is known. */
enum leaving routine_leaving_from_start(struct attempt *attempt, const struct frame *frame);

/* Whether the code begins by using what its maker left in a callee-saved register, which no
 * function may count on, and returns from no frame. So begins the routine that ends a coroutine. */
bool routine_takes_context(struct attempt *attempt, const struct frame *start);

/* Whether the row is that of a function's first instruction, as far as its caller goes. */
bool row_is_at_entry(const struct arch *arch, const struct row *row);

#endif
