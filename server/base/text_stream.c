#define _GNU_SOURCE /* NOLINT: for fopencookie() */

#include "server/base/text_stream.h"

#include <stdlib.h>
#include <string.h>

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    struct text_stream *stream = cookie;
    if (size > stream->capacity - stream->size) {
        size_t capacity = 2 * stream->size + size;
        char *grown = realloc(stream->bytes, capacity);
        if (!grown)
            return 0;
        stream->bytes = grown;
        stream->capacity = capacity;
    }
    memcpy(stream->bytes + stream->size, bytes, size);
    stream->size += size;
    return (ssize_t)size;
}

bool text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){0};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    return stream->file != NULL;
}

char *text_stream_close(struct text_stream *stream, bool complete)
{
    complete = complete && fputc('\0', stream->file) != EOF && !ferror(stream->file);
    if (fclose(stream->file) == 0 && complete) {
        stream->size--;
        return stream->bytes;
    }
    free(stream->bytes);
    return NULL;
}
