#include "unwind/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 16 << 10, ALIGNMENT = alignof(max_align_t) };

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

static void *fail(struct arena *arena)
{
    arena->failed = true;
    return NULL;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    if (item_size > 0 && count > SIZE_MAX / 2 / item_size)
        return fail(arena);
    size_t size = (count * item_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->blocks || size > arena->room) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        struct arena_block *block = malloc(sizeof *block + room);
        if (!block)
            return fail(arena);
        block->next = arena->blocks;
        arena->blocks = block;
        arena->room = room;
    }
    arena->room -= size;
    return memset(arena->blocks->bytes + arena->room, 0, size);
}

char *arena_copy(struct arena *arena, const char *bytes, size_t size)
{
    char *copy = arena_array(arena, size + 1, 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
