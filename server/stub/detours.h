/* A signal that is pending as a thread leaves a breakpoint comes ahead of the instruction there.
 * The thread then meets that breakpoint again, which is no new hit. The caller holds the source's
 * lock, and the target is halted. */
#ifndef SERVER_STUB_DETOURS_H
#define SERVER_STUB_DETOURS_H

#include "server/stub/plan.h"

/* Zero is none. They outlast a stop, since another thread may make that. */
struct detours {
    struct detour {
        int64_t thread;
        uint64_t pc, sp;
        bool was_stepping;
    } list[64];
    size_t count;
};

/* For a signal that the stopped thread is about to get. */
bool detours_begin(struct stub *stub, struct error *error);
/* Clears the event's `roles` if it is the end of one. */
bool detours_explain_hit(struct stub *stub, struct event *event, struct error *error);
/* As a run begins. It forgets those whose end no breakpoint would show. */
void detours_review(struct stub *stub);
void detours_end_step(struct detours *detours);

#endif
