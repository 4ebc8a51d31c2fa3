/* Who calls a function, going by a sweep over the code around it. It is slow, and the last hope
 * for a function that never returns and so has not kept its return address. */
#ifndef UNWIND_ANALYSIS_CALLERS_H
#define UNWIND_ANALYSIS_CALLERS_H

#include "unwind/analysis/entry.h"

enum { CALLER_LIMIT = 32 };

struct callers {
    struct entry entry; /* the nearest at or below the address that a direct call leads to */
    struct code_address returns[CALLER_LIMIT];
    size_t count; /* may be more than are stored */
};

/* False if it finds none. */
bool callers_find(struct code *code, const struct frame *frame, struct callers *callers);

#endif
