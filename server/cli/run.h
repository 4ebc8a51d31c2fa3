/* What the two ways of `run` share. */
#ifndef SERVER_CLI_RUN_H
#define SERVER_CLI_RUN_H

#include "server/cli/output.h"
#include "server/launch/launch.h"

struct run {
    const struct options *options;
    struct output output;
    struct launch_options launch;
    double timeout; /* the earlier of the option's and the variable's; 0 for none */
};

/* How it came to its end. */
struct outcome {
    int status;
    int signal; /* that the program died of, or 0; it goes before `status` */
    bool timed_out;
};

struct outcome run_plain(const struct run *run);
struct outcome run_under_stub(const struct run *common);

/* Reports the error. */
struct outcome run_failed(const struct error *error);
struct outcome run_outcome_of(int wait_status);

/* As signals_relay_to(). It also sees to it that a stalled reader cannot outlast the time-out. */
void run_begin_relay(const struct run *run, const struct launch *launch, bool job_control);

/* Whether JSON goes to standard error, where a line of ours would spoil it. */
bool run_prints_only_json(const struct run *run);
void run_report_time_out(const struct run *run);
/* Names and prints the stacks as the options say, and saves them. It reports its own failures. */
void run_print(const struct options *options, const struct output *output, struct stacks *stacks);

#endif
