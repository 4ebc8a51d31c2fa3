/* The last resort: the first word on the stack that may be this frame's return address. */
#ifndef UNWIND_SCAN_H
#define UNWIND_SCAN_H

#include "unwind/registers.h"

/* The caller is always a guess. */
bool scan_for_caller(struct attempt *attempt, const struct position *callee,
                     struct position *caller);

#endif
