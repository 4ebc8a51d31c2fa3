/* Many small things that are freed together. A zeroed arena is an empty one. */
#ifndef UNWIND_ARENA_H
#define UNWIND_ARENA_H

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    size_t room; /* in the first block */
    bool failed; /* memory ran out at some time, so one check can stand for many */
};

/* Zeroed, and aligned for any type. NULL when out of memory. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);

/* A copy with a NUL after it. NULL when out of memory. */
char *arena_copy(struct arena *arena, const char *bytes, size_t size);

void arena_free(struct arena *arena);

#endif
