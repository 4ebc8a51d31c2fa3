/* Collects what is printed to a stream. Unlike glibc's open_memstream(), which drops bytes without
 * a word when it cannot grow, it gives the whole text or none. */
#ifndef SERVER_BASE_TEXT_STREAM_H
#define SERVER_BASE_TEXT_STREAM_H

#include "unwind/buffer.h"

#include <stdio.h>

/* Must not move while it is open. */
struct text_stream {
    FILE *file;
    struct buffer text;
};

/* False when out of memory, and then there is nothing to close. */
bool text_stream_open(struct text_stream *stream);

/* Gives the text with a NUL after it, which the caller frees; its size stays in `stream`. NULL if
 * memory ran out, or if the caller knows it not to be `complete`. */
char *text_stream_close(struct text_stream *stream, bool complete);

#endif
