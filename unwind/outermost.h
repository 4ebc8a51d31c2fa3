/* Tells the true end of a stack from a place where we merely cannot go on. */
#ifndef UNWIND_OUTERMOST_H
#define UNWIND_OUTERMOST_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* Whether the frame is in code that nothing calls: a program's entry, or a thread's. */
bool frame_starts_thread(struct attempt *attempt, const struct frame *frame);

/* Whether it is the child's side of clone(), going by the code alone: after a system call it calls
 * through a pointer, and goes straight on to another. Its table may describe the parent. */
bool frame_is_cloned(struct attempt *attempt, const struct frame *frame);

struct position;

/* Whether it is a thread that clone() has made, and that has yet to run. All its registers but the
 * call's result and the stack pointer are its parent's. */
bool frame_is_newborn(struct attempt *attempt, const struct position *position);

/* Whether jumps lead from the entry point to the frame's function, and no call does. */
bool frame_is_entered_by_jump(struct attempt *attempt, const struct frame *frame);

/* Whether a return address of 0 is how this frame was meant to end, rather than damage. */
bool frame_may_return_to_zero(struct attempt *attempt, const struct frame *frame,
                              const struct frame *caller);

/* For code that builds no frame: whether nothing calls it, and its stack begins with the null back
 * chain that the ABI asks of start-up code. */
bool frame_ends_back_chain(struct attempt *attempt, const struct frame *frame);

/* Whether a process may have begun a coroutine of its own making in the frame's function. That is
 * no evidence of an end, but leaves none of damage. */
bool frame_may_begin_coroutine(struct attempt *attempt, const struct frame *frame,
                               const struct frame *caller);

/* Whether `planted`, a return address in known code that follows no call, is where the callee goes
 * when its thread or coroutine is over. */
bool frame_ends_thread(struct attempt *attempt, const struct frame *callee,
                       const struct frame *planted);

/* Sets END_OUTERMOST, naming the frame's function if it can. Gives false. */
bool end_at_outermost(struct attempt *attempt, const struct frame *frame, struct ending *end);

/* Whether it starts a kernel's task. That code ends as a handler does, but nothing came before. */
bool frame_starts_task(struct attempt *attempt, const struct frame *frame);

/* A scheduler may start its first task by a return, which leaves the function's own address in the
 * link. */
bool frame_was_returned_into(struct attempt *attempt, const struct frame *frame,
                             const struct frame *caller);

#endif
