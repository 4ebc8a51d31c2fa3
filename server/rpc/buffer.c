#include "server/rpc/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->block &&
        size <= buffer->capacity - (size_t)(buffer->bytes - buffer->block) - buffer->size)
        return true;
    if (size > SIZE_MAX / 4 || buffer->size > SIZE_MAX / 4)
        return false;
    /* Twice what is copied, so that copying stays linear in all that passes through. */
    size_t capacity = 2 * buffer->size + size;
    char *block = malloc(capacity);
    if (!block)
        return false;
    if (buffer->size)
        memcpy(block, buffer->bytes, buffer->size);
    free(buffer->block);
    buffer->bytes = buffer->block = block;
    buffer->capacity = capacity;
    return true;
}

bool buffer_add(struct buffer *buffer, const char *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (!buffer_reserve(buffer, size))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->bytes = buffer->size ? buffer->bytes + size : buffer->block;
}

size_t buffer_footprint(const struct buffer *buffer)
{
    return buffer->block ? (size_t)(buffer->bytes - buffer->block) + buffer->size : 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->block);
    *buffer = (struct buffer){0};
}
