#include "server/cli/run.h"

#include "server/base/quantity.h"
#include "server/cli/commands.h"
#include "server/cli/profile.h"
#include "server/cli/save.h"
#include "server/cli/signals.h"
#include "server/launch/plain.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome run_failed(const struct error *error)
{
    report_error(error);
    return (struct outcome){.status = STATUS_RUN_FAILED};
}

struct outcome run_outcome_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? (struct outcome){.signal = WTERMSIG(wait_status)}
                                    : (struct outcome){.status = WEXITSTATUS(wait_status)};
}

void run_begin_relay(const struct run *run, const struct launch *launch, bool job_control)
{
    signals_relay_to(launch, job_control);
    if (launch && run->timeout > 0)
        signals_stop_waiting_after(run->timeout + LAUNCH_GRACE_SECONDS);
}

bool run_prints_only_json(const struct run *run)
{
    return run->options->json && !run->options->output;
}

void run_report_time_out(const struct run *run)
{
    if (!run_prints_only_json(run))
        report("%s timed out after %g s", run->options->operands.words[0], run->timeout);
}

void run_print(const struct options *options, const struct output *output, struct stacks *stacks)
{
    struct error error;
    /* After the time-out or a signal to end, a reader that has stalled must not keep us. */
    if (output->path || output->fd != STDERR_FILENO || log_await_room()) {
        struct backtrace *backtrace = stacks_name(stacks, &error);
        if (!backtrace || !output_backtrace(output, backtrace, options, &error))
            report_error(&error);
        backtrace_free(backtrace);
    }
    if (!save_stacks(options, stacks, &error))
        report_error(&error);
}

/* An empty one or 0 lets a test do without what was set for all. */
static bool read_timeout_variable(double *seconds, struct error *error)
{
    const char *text = getenv("FARSTACK_TIMEOUT");
    *seconds = 0;
    return !text || !*text || strcmp(text, "0") == 0 || parse_duration(text, seconds) ||
           error_set(error, ERROR_INVALID_PARAMS,
                     "FARSTACK_TIMEOUT needs " DURATION_FORMS ", not '%s'", text);
}

static bool check_outputs(const struct run *run, struct error *error)
{
    struct output profile = profile_destination(run->options->profile);
    return output_check(&run->output, error) && save_check(run->options, error) &&
           output_check(&profile, error);
}

int command_run(const struct options *options)
{
    struct run run = {
        .options = options,
        .output = output_of(options, STDERR_FILENO),
        .launch = {.arguments = options->operands.words,
                   .attach = options_for_attach(options),
                   .is_sampled = options->profile != NULL},
    };
    struct error error;
    if (options->rate && !options->profile) {
        report("--rate needs --profile FILE; see 'farstack run --help'");
        return STATUS_USAGE;
    }
    /* Not STATUS_USAGE: the variable may be set for one test, whose status 2 could be expected. */
    if (!read_timeout_variable(&run.timeout, &error) || !check_outputs(&run, &error))
        return run_failed(&error).status;
    bool is_by_option =
        options->timeout > 0 && (run.timeout == 0 || options->timeout < run.timeout);
    if (is_by_option)
        run.timeout = options->timeout;

    bool needs_stub = options->stub || (options->profile && !plain_can_follow());
    struct outcome outcome = needs_stub ? run_under_stub(&run) : run_plain(&run);
    if (outcome.timed_out && is_by_option)
        return STATUS_TIMED_OUT;
    /* A test runner may expect any status, but never a death by a signal. */
    int death = outcome.timed_out ? SIGALRM : outcome.signal;
    if (!death)
        return outcome.status;
    signals_end_by(death);
    return 128 + death;
}
