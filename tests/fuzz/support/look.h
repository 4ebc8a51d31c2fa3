/* A look at a file as a target, through to its named stacks. */
#ifndef TESTS_FUZZ_SUPPORT_LOOK_H
#define TESTS_FUZZ_SUPPORT_LOOK_H

#include "server/target/target.h"

/* Call it from a task. Checks the stacks and gives their number, or 0 if the file is refused. `elf`
 * may be NULL. */
size_t look_at_file(const char *path, const char *elf, struct backtrace_options options);

#endif
