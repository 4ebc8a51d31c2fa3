/* Why a signal has stopped a process: the address of a fault, and what that says. */
#ifndef SERVER_STACKS_FAULT_H
#define SERVER_STACKS_FAULT_H

#include "unwind/frame.h"
#include "unwind/signal_cause.h"

struct error;
struct source;
struct walks;

/* Zero is no signal. */
struct fault {
    struct cause cause;
    bool has_info;
    struct signal_info info; /* the source's, or what the instruction shows in its place */
    bool has_overflowed;     /* now, or before a handler that is still running */
};

/* Lets the question for the source join its next fetch. */
void fault_anticipate(struct source *source);

/* For the thread that stopped, if its walk is wanted and has begun. It may take that walk further,
 * and says in its boundaries which signal came of an overflow. */
bool fault_explain(struct walks *walks, struct fault *fault, struct error *error);

#endif
