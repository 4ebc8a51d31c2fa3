/* A backtrace as the result of the method `backtrace`. NULL and false mean that memory ran out. */
#ifndef SERVER_STACKS_RESULT_H
#define SERVER_STACKS_RESULT_H

#include "server/stacks/backtrace.h"

#include <stdio.h>

json_t *backtrace_to_json(const struct backtrace *backtrace);

/* Prints what json_write() would make of that, but holds only one frame of it at a time. */
bool backtrace_print_json(FILE *stream, const struct backtrace *backtrace, size_t flags);

#endif
