/* An operating system's tasks, for people. */
#ifndef SERVER_CLI_TEXT_TASKS_H
#define SERVER_CLI_TEXT_TASKS_H

#include "server/cli/fold.h"

#include <stdio.h>

/* Deadlocks and overflows, each followed by an empty line; nothing if there are none. */
void tasks_print_findings(FILE *stream, const struct backtrace *backtrace);

/* The lines between the heading of the threads that are linked from `first` and their stack. Gives
 * whether they are all idle. */
bool tasks_print_group(FILE *stream, const struct backtrace *backtrace,
                       const struct thread_link *links, size_t first);
/* Whether they all idle, with nothing more to be said of any. */
bool tasks_group_rests(const struct backtrace *backtrace, const struct thread_link *links,
                       size_t first);

#endif
