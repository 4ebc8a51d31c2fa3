/* A result of `backtrace` as text, in GDB's layout. */
#ifndef SERVER_CLI_TEXT_H
#define SERVER_CLI_TEXT_H

#include <jansson.h>
#include <stdbool.h>

struct text_options {
    bool colour;
    bool fold;
    bool thread_chosen; /* so the first thread need not be the one that caused the stop */
    const char *folder; /* sources under it are shown relative to it; may be NULL */
};

/* Any field may be missing or of the wrong type. Warnings are left out. The text is the caller's;
 * NULL when out of memory. */
char *text_of_backtrace(const json_t *result, const struct text_options *options, size_t *size);

#endif
