/* A branch and its delay slot: a step takes them as one, and a fault belongs to the second. */
#ifndef SERVER_TARGET_DELAY_SLOT_H
#define SERVER_TARGET_DELAY_SLOT_H

#include "server/stub.h"

struct stacks;
struct thread_stack;

struct step_origin {
    bool known;
    uint64_t pc;
};

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error);

/* After the stub's step: whether the thread is in a delay slot, and so needs one more. */
bool step_check(struct step_origin *origin, struct stub *stub, int64_t thread, bool *unfinished,
                struct error *error);

/* Whether a frame shows a branch, though what faulted was its delay slot, as MIPS reports it. */
bool delay_slot_faulted(const struct stacks *stacks, const struct thread_stack *stack,
                        size_t index);

#endif
