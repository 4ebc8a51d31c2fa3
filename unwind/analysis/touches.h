/* The memory that a stopped instruction is about to touch, as far as its decoder tells. */
#ifndef UNWIND_ANALYSIS_TOUCHES_H
#define UNWIND_ANALYSIS_TOUCHES_H

#include "unwind/analysis/instruction.h"
#include "unwind/registers.h"

struct touch {
    uint64_t address;
    uint8_t size;
    bool stores;
    bool is_from_null; /* its base register holds 0 */
    bool is_from_sp;
};

struct touches {
    struct touch items[EFFECT_LIMIT]; /* in their order */
    size_t count;
};

/* `frame` is the innermost of the attempt's thread. */
void touches_find(struct attempt *attempt, const struct frame *frame, struct touches *touches);

#endif
