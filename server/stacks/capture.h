/* Takes a snapshot of a target that is held. */
#ifndef SERVER_STACKS_CAPTURE_H
#define SERVER_STACKS_CAPTURE_H

#include "server/stacks/walks.h"

/* Does what stacks_read_values() does, and keeps what that reads too. Gives the file's bytes in
 * `stacks`, or else a warning there. False only if that function fails, or the task is cancelled.
 */
bool capture_snapshot(struct stacks *stacks, struct walks *walks,
                      const struct backtrace_options *options, struct error *error);

/* The steps of that, in capture_state.c. They read, so that the source's recording holds it, what
 * another reader may ask for beyond these walks: GDB, or we with a file that is missing now. */
bool capture_registers(struct source *source, int64_t thread, struct error *error);
bool capture_memory(struct walks *walks, struct stacks *stacks, struct error *error);

#endif
