/* A look at a file as a target, through to its named stacks. */
#ifndef TESTS_FUZZ_SUPPORT_LOOK_H
#define TESTS_FUZZ_SUPPORT_LOOK_H

#include "server/target/target.h"

/* Call it from a task. `check` is given the stacks, unless the file is refused. */
void look_at_file(const char *path, struct backtrace_options options,
                  void (*check)(const struct backtrace *backtrace));

#endif
