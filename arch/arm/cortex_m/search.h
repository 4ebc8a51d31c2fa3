/* Finds an exception frame that no register points to. Memory also holds the frames of earlier
 * exceptions and those of an RTOS's other tasks, so each candidate is unwound and compared with
 * what is known of the exception, and the likeliest wins. */
#ifndef ARCH_ARM_CORTEX_M_SEARCH_H
#define ARCH_ARM_CORTEX_M_SEARCH_H

#include "arch/arm/cortex_m/faults.h"
#include "arch/arm/cortex_m/stacked.h"

/* Starts out zeroed but for the first three fields. */
struct search {
    struct attempt *attempt;
    const struct position *entry; /* the handler's registers as it was entered */
    const struct exception *exception;

    struct stacked best;
    unsigned best_score, second_score; /* 0 where there is none */
    unsigned unwound;
};

/* Each adds candidates. */
void search_at(struct search *search, uint64_t base, struct stacking stacking);
void search_above(struct search *search, uint64_t sp, struct stacking stacking);
void search_ram(struct search *search, struct stacking stacking);

bool search_is_ambiguous(const struct search *search);
/* For a search of a task's stack that has found nothing fit: the task may have left it. */
void search_widely(struct search *search, struct stacking stacking);
/* Whether the best frame is beyond doubt, for one who knows that the true one was among those
 * tried. */
bool search_is_settled(const struct search *search);

/* Whether a call in one of the images can have left `link` in lr. */
bool follows_thumb_call(struct attempt *attempt, uint64_t link);

/* Whether its pc, or after a wild jump its lr, lies in the program. */
bool search_is_plausible(const struct search *search, const struct stacked *frame);
/* How far it unwinds, which tells the layouts of one frame apart. */
unsigned search_depth(const struct search *search, const struct stacked *frame);

#endif
