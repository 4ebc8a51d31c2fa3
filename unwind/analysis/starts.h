/* Finds where a function may start when no symbol tells. */
#ifndef UNWIND_ANALYSIS_STARTS_H
#define UNWIND_ANALYSIS_STARTS_H

#include "unwind/analysis/entry.h"

enum { PROLOGUE_RUN = 64 };

/* Searches backwards from a frame's pc for instructions that begin to build a frame. */
struct prologue_search {
    struct code *code;
    const struct frame *frame;
    uint64_t next;                  /* the highest address that has not been looked at */
    uint64_t pending[PROLOGUE_RUN]; /* of one prologue, the likeliest last */
    size_t pending_count;
    unsigned found;
};

struct prologue_search prologues_before(struct code *code, const struct frame *frame);
bool prologues_next(struct prologue_search *search, struct entry *entry);

/* The entry that a direct call leads to. */
struct entry entry_of_call(const struct instruction *call);

#endif
