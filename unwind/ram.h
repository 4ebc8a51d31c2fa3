/* The RAM of a bare machine that a search may read. */
#ifndef UNWIND_RAM_H
#define UNWIND_RAM_H

#include "unwind/attempt.h"

enum { RAM_BLOCK = 1024 };

/* A search goes on after a miss, so that one fetch brings all that it reads. */
struct ram_walk {
    struct address_range range, block; /* the block at hand, and the range that it is part of */
    size_t ranges;
    uint64_t done;
};

/* Goes on to the next block of what the view lists, within a budget. `walk` starts out zeroed. */
bool ram_next_block(const struct attempt *attempt, struct ram_walk *walk);

/* Linker scripts often leave the heap and the stacks out of the segments. Once the listed RAM is
 * done, this adds what lies between it and `sp`, if that is little. */
void ram_add_gap(const struct attempt *attempt, uint64_t sp, struct ram_walk *walk);

#endif
