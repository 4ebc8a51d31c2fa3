/* A map from address ranges, which may overlap, to numbers. */
#ifndef UNWIND_ELF_RANGES_H
#define UNWIND_ELF_RANGES_H

#include "unwind/array.h"

#include <stdint.h>

/* Starts zeroed. */
struct ranges {
    struct array vector;
};

/* Add all, then sort, then find. An empty range is left out. False when out of memory. */
bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_sort(struct ranges *ranges);

/* Of the ranges that hold `address`, the one that starts last, and then the shortest. */
bool ranges_find(const struct ranges *ranges, uint64_t address, uint64_t *value);

/* Gives each of them in that order. `position` starts at 0. */
bool ranges_next(const struct ranges *ranges, uint64_t address, size_t *position, uint64_t *value);

void ranges_free(struct ranges *ranges);

#endif
