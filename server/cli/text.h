/* A backtrace as text, in GDB's layout. */
#ifndef SERVER_CLI_TEXT_H
#define SERVER_CLI_TEXT_H

#include "server/stacks/backtrace.h"

#include <stdio.h>

struct text_options {
    bool colour;
    bool fold;                   /* and shorten names */
    bool thread_chosen;          /* so the first thread need not be the one that caused the stop */
    const char *folder;          /* sources under it are shown relative to it; may be NULL */
    const char *const *programs; /* the operands, up to NULL, to tell a source that is newer */
};

/* Warnings are left out. False when out of memory, and then nothing has been printed. */
bool backtrace_print_text(FILE *stream, const struct backtrace *backtrace,
                          const struct text_options *options);

#endif
