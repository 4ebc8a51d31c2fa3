/* Bytes that grow at the end. Zero is an empty buffer. */
#ifndef UNWIND_BUFFER_H
#define UNWIND_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
    void *data;
    size_t size, capacity; /* in bytes */
};

/* These give false when out of memory, and the buffer is then unchanged. */

/* Makes room for `size` more, and a NUL. */
bool buffer_reserve(struct buffer *buffer, size_t size);
/* A NUL follows the contents. */
bool buffer_add(struct buffer *buffer, const void *bytes, size_t size);

/* Leaves it empty. */
void buffer_free(struct buffer *buffer);

#endif
