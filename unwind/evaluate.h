/* The one evaluator of rows. */
#ifndef UNWIND_EVALUATE_H
#define UNWIND_EVALUATE_H

#include "unwind/registers.h"

/* Computes the caller's registers, all but pc, and the return address as it was stored. A rule
 * that fails makes only its own register unknown. Gives false if the CFA or the return address
 * cannot be had, with the failed read, if that was the cause, in `attempt`. `bias` is that of the
 * module that the row's expressions come from. */
bool row_evaluate(struct attempt *attempt, const struct row *row, uint64_t bias,
                  const struct registers *callee, struct registers *caller,
                  uint64_t *return_address);

/* Just the CFA. */
bool row_find_cfa(struct attempt *attempt, const struct row *row, uint64_t bias,
                  const struct registers *callee, uint64_t *cfa);

#endif
