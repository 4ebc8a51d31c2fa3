/* Finds what is repeated in a backtrace. */
#ifndef SERVER_CLI_FOLD_H
#define SERVER_CLI_FOLD_H

#include "server/stacks/backtrace.h"

/* Either may be NULL. */
bool same_text(const char *a, const char *b);

/* `shown` frames, followed by `repeats` more copies of the last `period` of them. */
struct cycle {
    size_t shown, period, repeats;
    bool ignores_values;
};

/* The cycle from `start` that hides the most frames before `end`. If none is worth folding, that
 * is one frame with no repeats. It either ends before the frames that the stack omits, or stands
 * for them too, beyond its `repeats`; then `*omitted` is their number, and otherwise 0. A long
 * recursion is folded even if its values differ, but for a few calls at each end. */
struct cycle fold_stack(const struct named_stack *stack, size_t start, size_t end, size_t *omitted);

struct thread_link {
    bool follows; /* an earlier thread has the same stack */
    size_t next;  /* the index of the next thread that has it, or 0 */
};

/* Chains the threads from `first` on that would print alike. `links` has a zeroed entry for each
 * thread. False when out of memory. */
bool fold_threads(const struct backtrace *backtrace, size_t first, struct thread_link *links);

#endif
