/* A queue of bytes that grows at the back and is used up from the front. Zero is an empty one. */
#ifndef SERVER_RPC_BUFFER_H
#define SERVER_RPC_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes; /* the first that is not used up */
    size_t size;
    char *block;
    size_t capacity;
};

/* Makes room for `size` more at `bytes + size`, which may move them. False when out of memory. */
bool buffer_reserve(struct buffer *buffer, size_t size);

/* False when out of memory. */
bool buffer_add(struct buffer *buffer, const char *bytes, size_t size);

/* The bytes stay readable until the next call on the buffer. */
void buffer_consume(struct buffer *buffer, size_t size);

/* The memory that it takes, which includes what is used up. */
size_t buffer_footprint(const struct buffer *buffer);

/* Leaves it empty, and fit for use. */
void buffer_free(struct buffer *buffer);

#endif
