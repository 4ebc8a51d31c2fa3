/* What a frame of a walk comes to: a run of named codes, with the inlined calls first and NULL
 * last. Deep stacks repeat a few addresses, so each is named once. It is slow, and belongs on a
 * worker. */
#ifndef SERVER_STACKS_CODES_H
#define SERVER_STACKS_CODES_H

#include "server/stacks/stacks.h"

/* Its owner fills in the first three, and zeroes the rest. */
struct namer {
    const struct stacks *stacks;
    struct backtrace *backtrace; /* which keeps the codes */
    json_t *runs;                /* an object that tells where each begins */
    const struct named_code **codes;
    size_t code_count, code_capacity;
};

void namer_free(struct namer *namer);

/* A run is borrowed until the next is made, and NULL when out of memory. */
const struct named_code **codes_of(struct namer *namer, const struct frame *frame,
                                   const char *twin);

bool may_hide_tail_calls(const struct frame *callee, const struct frame *caller);
/* The run that lies between two such frames. */
const struct named_code **tail_call_codes_of(struct namer *namer, const struct frame *callee,
                                             const struct frame *caller, const char *twin);

/* Which of its twins each frame was called as. That takes the caller's own name, so it goes from
 * the outermost frame inwards. `twins` stays NULL if no frame has any; the caller frees it. */
bool find_twins(const struct arch *arch, const struct thread_stack *stack, const char ***twins);

#endif
