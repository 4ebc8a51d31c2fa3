/* Analysis from a function's entry to a frame's pc. */
#ifndef UNWIND_ANALYSIS_ENTRY_H
#define UNWIND_ANALYSIS_ENTRY_H

#include "unwind/analysis/graph.h"

struct entry {
    struct code_address at;
    uint8_t link;           /* as in a call */
    struct range ranges[2]; /* the function's parts; empty if they are not known */
};

enum reach {
    REACH_NEVER,   /* no path leads to pc */
    REACH_PERHAPS, /* none that we can follow */
    /* The rest come with a row. */
    REACH_LOST,     /* one does, but the function does not keep its return address */
    REACH_ASSUMED,  /* pc is taken to be a case of a switch, or a landing pad */
    REACH_DOUBTFUL, /* the path may run on past a call that never returns */
    REACH_BY_CALLS,
    REACH_DIRECTLY, /* the path passes no call */
};

/* The entry of the function that the frame's symbol belongs to. */
bool entry_from_symbol(struct code *code, const struct frame *frame, struct entry *entry);

enum reach entry_analyse(struct code *code, const struct frame *frame, const struct entry *entry,
                         struct row *row);

#endif
