/* Where the ways out of a stopped frame begin. That is its pc, unless it stands in the middle of
 * instructions that only make sense together. */
#ifndef UNWIND_ANALYSIS_ORIGIN_H
#define UNWIND_ANALYSIS_ORIGIN_H

#include "unwind/analysis/code.h"

/* `registers` may be NULL. It may note in `code` which conditions are known to hold. */
struct code_address origin_of_stopped(struct code *code, const struct frame *frame,
                                      const struct registers *registers);

#endif
