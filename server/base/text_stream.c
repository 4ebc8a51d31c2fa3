#define _GNU_SOURCE /* NOLINT: for fopencookie() */

#include "server/base/text_stream.h"

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    struct text_stream *stream = cookie;
    return buffer_add(&stream->text, bytes, size) ? (ssize_t)size : 0;
}

bool text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){0};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    return stream->file != NULL;
}

char *text_stream_close(struct text_stream *stream, bool complete)
{
    complete = complete && !ferror(stream->file);
    if (fclose(stream->file) == 0 && complete && buffer_add(&stream->text, "", 0))
        return stream->text.data;
    buffer_free(&stream->text);
    return NULL;
}
