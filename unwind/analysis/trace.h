/* Runs the machine along a path of the graph. */
#ifndef UNWIND_ANALYSIS_TRACE_H
#define UNWIND_ANALYSIS_TRACE_H

#include "unwind/analysis/graph.h"
#include "unwind/analysis/machine.h"

enum trace_end {
    TRACE_BEFORE,  /* the last instruction has not run */
    TRACE_IN_CALL, /* it is a call that has not returned */
    TRACE_THROUGH, /* it has run, and its jump was taken */
};

struct trace {
    struct machine machine;
    bool made_call;
    struct value highest_call; /* SP at the call that was made with the least on the stack */
};

void trace_init(struct trace *trace, struct code *code);

/* For a path that begins where `call` returns. */
void trace_return_from(struct trace *trace, const struct operation *call);

/* False if the path turns out not to exist, or if too much of this code has been run already. */
bool trace_run(struct trace *trace, struct graph *graph, uint32_t last, enum trace_end end);

#endif
