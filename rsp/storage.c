#include "rsp/storage.h"

#include <stdlib.h>
#include <string.h>

struct rsp_allocation {
    struct rsp_allocation *previous;
    max_align_t contents[];
};

bool rsp_buffer_add(struct rsp_buffer *buffer, const void *bytes, size_t size)
{
    if (size >= buffer->capacity - buffer->size) {
        size_t capacity = 2 * (buffer->size + size) + 64;
        void *data = realloc(buffer->data, capacity);
        if (!data)
            return false;
        buffer->data = data;
        buffer->capacity = capacity;
    }
    char *end = (char *)buffer->data + buffer->size;
    memcpy(end, bytes, size);
    end[size] = '\0';
    buffer->size += size;
    return true;
}

void rsp_buffer_free(struct rsp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct rsp_buffer){0};
}

void *rsp_arena_take(struct rsp_arena *arena, size_t size)
{
    struct rsp_allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        return NULL;
    allocation->previous = arena->last;
    arena->last = allocation;
    return allocation->contents;
}

char *rsp_arena_copy(struct rsp_arena *arena, const char *text, size_t size)
{
    char *copy = rsp_arena_take(arena, size + 1);
    if (copy)
        memcpy(copy, text, size);
    return copy;
}

void rsp_arena_free(struct rsp_arena *arena)
{
    while (arena->last) {
        struct rsp_allocation *previous = arena->last->previous;
        free(arena->last);
        arena->last = previous;
    }
}
