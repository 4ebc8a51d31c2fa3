/* Finds what is repeated in a result of `backtrace`. */
#ifndef SERVER_CLI_FOLD_H
#define SERVER_CLI_FOLD_H

#include <jansson.h>
#include <stdbool.h>

/* `period` frames, followed by `repeats` more copies of them. */
struct cycle {
    size_t period, repeats;
};

/* The cycle from `start` that hides the most frames before `end`. If none is worth folding, that
 * is one frame with no repeats. */
struct cycle fold_recursion(const json_t *frames, size_t start, size_t end);

struct thread_link {
    bool follows; /* an earlier thread has the same stack */
    size_t next;  /* the index of the next thread that has it, or 0 */
};

/* Chains the threads from `first` on that would print alike. `links` has a zeroed entry for each
 * thread. False when out of memory. */
bool fold_threads(const json_t *threads, size_t first, struct thread_link *links);

#endif
