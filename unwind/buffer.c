#include "unwind/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_CAPACITY = 64 };

bool buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size < buffer->capacity - buffer->size)
        return true;
    size_t capacity = 2 * buffer->size + size + LEAST_CAPACITY;
    void *data = size <= SIZE_MAX / 4 && buffer->size <= SIZE_MAX / 4
                     ? realloc(buffer->data, capacity)
                     : NULL;
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!buffer_reserve(buffer, size))
        return false;
    char *end = (char *)buffer->data + buffer->size;
    memcpy(end, bytes, size);
    end[size] = '\0';
    buffer->size += size;
    return true;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
