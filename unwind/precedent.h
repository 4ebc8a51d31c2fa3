/* Steps that the judge has confirmed on grounds that lie in the code alone. The same return address
 * from the same place is confirmed again, so a repeated frame costs one evaluation of its row. */
#ifndef UNWIND_PRECEDENT_H
#define UNWIND_PRECEDENT_H

#include "unwind/registers.h"

/* `row` must be the first that is proposed for any such callee, and the last if it is confirmed. */
void precedent_set(struct attempt *attempt, const struct frame *callee, const struct row *row,
                   const struct frame *caller);

/* False if there is none for this step, which must then be judged. */
bool precedent_follow(struct attempt *attempt, const struct position *callee,
                      struct position *caller);

#endif
