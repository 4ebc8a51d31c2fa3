/* Proposes rows for a frame by reading its code, until the judge accepts one. */
#ifndef UNWIND_ANALYSIS_ANALYSIS_H
#define UNWIND_ANALYSIS_ANALYSIS_H

#include "unwind/judge.h"

enum effort {
    EFFORT_CERTAIN, /* only what no false path and no guess at a start can have spoilt */
    EFFORT_SOUND,   /* also ways out past calls */
    EFFORT_STARTS,  /* also searches for the function's start */
    EFFORT_ALL,     /* and for its callers */
};

/* Gives the best ruling, with its caller. Of refutations it gives one on a sure basis, or else the
 * first on a likely one. `refuted` may be NULL: it is a caller that a table led to in vain, and the
 * search ends if the code leads there too. */
struct ruling analysis_step(struct attempt *attempt, const struct position *callee,
                            enum effort effort, const struct frame *refuted,
                            struct position *caller);

#endif
