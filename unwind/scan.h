/* The last resort: the first word on the stack that may be this frame's return address. */
#ifndef UNWIND_SCAN_H
#define UNWIND_SCAN_H

#include "unwind/registers.h"

/* The word so many above `sp`, for a search that does not know where the stack ends. False too at
 * the end of a stack that the processor tells of. */
bool scan_word(struct attempt *attempt, uint64_t sp, uint64_t index, uint64_t *word);

/* The caller is always a guess. */
bool scan_for_caller(struct attempt *attempt, const struct position *callee,
                     struct position *caller);

#endif
