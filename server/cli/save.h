/* --save: the snapshot that comes with a backtrace goes into a file. */
#ifndef SERVER_CLI_SAVE_H
#define SERVER_CLI_SAVE_H

#include "server/cli/options.h"

/* All of these do nothing without the option. */

/* Whether the file is likely to be written, and may be replaced. */
bool save_check(const struct options *options, struct error *error);
/* A program that has exited leaves the file as it is. */
bool save_stacks(const struct options *options, const struct stacks *stacks, struct error *error);
/* The same for a server's result. It takes the snapshot out, so that it is not printed. */
bool save_result(const struct options *options, json_t *result, struct error *error);

#endif
