/* Analysis from a frame's pc forward to the ways out of its function. It needs no start. */
#ifndef UNWIND_ANALYSIS_EXITS_H
#define UNWIND_ANALYSIS_EXITS_H

#include "unwind/analysis/graph.h"
#include "unwind/registers.h"

/* From the most believable. */
enum exit_kind {
    EXIT_DIRECT,   /* a return or a tail call, with no call on the way */
    EXIT_BY_CALLS, /* the same, past calls that seem to return */
    EXIT_DOUBTFUL, /* past one that may not */
    EXIT_JUMP,     /* an indirect jump, taken for a tail call or a return */
    EXIT_NONE,
};

struct exits {
    const struct frame *frame;
    const struct registers *registers; /* optional; set it after exits_init() */
    struct graph graph;
    struct operation call; /* that the frame waits for, if `after_call` */
    bool after_call;
    uint32_t limit;
    bool complete;
    unsigned traces;
};

void exits_init(struct exits *exits, struct code *code, const struct frame *frame);
void exits_free(struct exits *exits);

/* The row of the next way out, in about the order of the kinds, as long as one of kind `worst` or
 * better may be left. */
enum exit_kind exits_next(struct exits *exits, enum exit_kind worst, struct row *row);

#endif
