/* What `bt` shares with its way through a server. */
#ifndef SERVER_CLI_BT_H
#define SERVER_CLI_BT_H

#include "server/cli/options.h"
#include "server/cli/report.h"
#include "server/stacks/backtrace.h"
#include "server/stacks/stacks.h"

/* Each is the caller's, and is NULL or empty if things did not get that far. */
struct bt_results {
    struct backtrace *backtrace;
    struct stacks *stacks; /* kept until that is printed, since letting go of files takes time */
    json_t *reply;         /* the server's, which --json prints in place of a backtrace */
    struct warnings leaving_warnings;
    struct figures figures;
    bool timed_out, stays_paused, is_unsaved;
    struct error save_error;
};

static inline bool bt_runs_first(const struct options *options)
{
    return options->run_first || options->until.count;
}

static inline bool bt_shows_variables(const struct options *options)
{
    return options->arguments || options->locals;
}

/* Says so if the run that is to come may have to be left in a way that does harm. */
void bt_warn_before_run(const struct options *options, bool cannot_interrupt);

/* Asks the server at --socket. A failure may still leave a backtrace to print. */
bool bt_ask_server(const struct options *options, struct bt_results *results, struct error *error);

#endif
