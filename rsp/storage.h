/* Growing buffers, and arenas that are freed as a whole. Both start out zeroed. */
#ifndef RSP_STORAGE_H
#define RSP_STORAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds bytes, or an array of one type. Once it has grown, a NUL follows the contents. */
struct rsp_buffer {
    void *data;
    size_t size; /* in bytes */
    size_t capacity;
};

/* False when out of memory, and the buffer is then unchanged. */
bool rsp_buffer_add(struct rsp_buffer *buffer, const void *bytes, size_t size);
void rsp_buffer_free(struct rsp_buffer *buffer);

struct rsp_arena {
    struct rsp_allocation *last;
};

/* Zeroed memory, and a copy with a NUL after it. NULL when out of memory. */
void *rsp_arena_take(struct rsp_arena *arena, size_t size);
char *rsp_arena_copy(struct rsp_arena *arena, const char *text, size_t size);
void rsp_arena_free(struct rsp_arena *arena);

#endif
