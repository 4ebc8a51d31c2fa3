/* Many small things that are freed together. A zeroed arena is an empty one. */
#ifndef SERVER_BASE_ARENA_H
#define SERVER_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    size_t room; /* in the first block */
    bool failed; /* memory ran out at some time, so one check can stand for many */
};

/* Zeroed, and aligned for any type. NULL when out of memory. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);

/* A copy, mended as by utf8_mend(). NULL for NULL, and when out of memory. */
const char *arena_text(struct arena *arena, const char *text);

void arena_free(struct arena *arena);

#endif
