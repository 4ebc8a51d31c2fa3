/* The commands. Each runs as a task, reports its own failures, and gives the exit status. */
#ifndef SERVER_CLI_COMMANDS_H
#define SERVER_CLI_COMMANDS_H

#include "server/cli/options.h"
#include "server/cli/report.h"

enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    /* Only for `run`, whose other statuses are the program's. */
    STATUS_TIMED_OUT = 124,
    STATUS_RUN_FAILED = 125,
};

int command_bt(const struct options *options);
int command_watch(const struct options *options);
int command_run(const struct options *options);
int command_profile(const struct options *options);
int command_serve(const struct options *options);
int command_call(const struct options *options);
int command_dap(const struct options *options);

/* Reports the error, and gives the status that goes with its kind. */
static inline int command_failed(const struct error *error)
{
    report_error(error);
    return error->kind == ERROR_INVALID_PARAMS ? STATUS_USAGE : STATUS_FAILED;
}

#endif
