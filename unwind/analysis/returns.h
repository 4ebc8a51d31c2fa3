/* Judges a frame's pc as a return address, by the code that lies before it. */
#ifndef UNWIND_ANALYSIS_RETURNS_H
#define UNWIND_ANALYSIS_RETURNS_H

#include "unwind/analysis/code.h"

/* The call that returns to the frame's pc; false if there is none. */
bool analysis_call_before(struct attempt *attempt, const struct frame *frame,
                          struct operation *call);

/* Whether a call, a signal or an exception can have left the frame's pc as a return address. */
bool analysis_is_return_site(struct attempt *attempt, const struct frame *frame);

enum call_fit {
    CALL_ABSENT,
    CALL_ELSEWHERE, /* it is direct, and cannot have led to the callee */
    CALL_UNLIKELY,  /* we cannot follow it, but it is made never to return, and the callee does */
    CALL_ONWARD,    /* it is direct, to code that jumps on to where we cannot follow */
    CALL_UNSEEN,    /* the code cannot be read */
    CALL_FITS,      /* it is indirect, or leads to the callee */
};

/* How the call before the caller's pc goes with the callee. */
enum call_fit analysis_judge_call(struct attempt *attempt, const struct frame *callee,
                                  const struct frame *caller);

/* Whether that call is direct, and can be followed all the way. */
bool analysis_call_is_proof(struct attempt *attempt, const struct frame *callee,
                            const struct frame *caller);

/* Where the file has no call that leads to the callee: whether the target's code may have one. */
bool analysis_is_patched(struct attempt *attempt, const struct frame *callee,
                         const struct frame *caller);

#endif
