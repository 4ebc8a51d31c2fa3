#include "server/cli/commands.h"

#include "server/cli/output.h"
#include "server/cli/signals.h"
#include "server/launch/launch.h"
#include "server/loop/task.h"

#include <sys/wait.h>
#include <unistd.h>

/* How long an emulator has to end by itself, once its stub has failed or has said that it will. */
static const double grace_seconds = 2;

struct run {
    const struct options *options;
    struct launch *launch;
    struct target *target;
    double deadline;
    bool timed_out;
    struct stop stop;         /* the latest */
    int crash_signal;         /* of the latest crash, which the guest may have survived */
    struct stacks *stacks;    /* of that crash, or of the time-out */
    struct error stack_error; /* why there are none */
};

static void collect(struct run *run)
{
    struct backtrace_options wanted = options_for_backtrace(run->options);
    stacks_free(run->stacks);
    run->stacks = target_collect(run->target, &wanted, &run->stack_error);
}

static bool resume(struct run *run, struct error *error)
{
    struct resume_options resume_options = {.wait = true};
    if (run->options->timeout > 0)
        resume_options.timeout = fmax(run->deadline - task_now(), 1e-3);
    return target_resume(run->target, &resume_options, &run->stop, error);
}

/* Whether a crash signal is fatal shows only once it is delivered, and then the stacks are gone.
 * So they are collected at each one. False if the stub is lost. */
static bool follow_stub(struct run *run, struct error *error)
{
    while (resume(run, error)) {
        if (run->stop.state == TARGET_DISCONNECTED)
            return error_set(error, ERROR_DISCONNECTED, "the stub closed the connection");
        if (run->stop.state != TARGET_STOPPED)
            return true;
        collect(run);
        run->crash_signal = run->stop.signal;
        /* A guest that handles one crash signal after another may never be caught running. */
        run->timed_out =
            run->stop.reason == STOP_TIMEOUT || task_now() > run->deadline + grace_seconds;
        if (run->timed_out)
            return true;
    }
    return false;
}

/* The stub goes when the guest calls exec or closes its descriptors, and the program lives on. */
static bool follow_process(struct run *run, const struct error *loss)
{
    stacks_free(run->stacks);
    run->stacks = NULL;
    run->stack_error = *loss;
    if (loss->kind != ERROR_DISCONNECTED) {
        run->timed_out = task_now() >= run->deadline;
        return run->timed_out;
    }
    error_set(&run->stack_error, ERROR_DISCONNECTED,
              "the program had left the stub, as it does when it calls exec");
    run->timed_out = launch_wait(run->launch, fmax(run->deadline - task_now(), 0)) == WAKE_TIMEOUT;
    return true;
}

static bool follow(struct run *run, struct error *error)
{
    run->deadline = run->options->timeout > 0 ? task_now() + run->options->timeout : FOREVER;
    if (!follow_stub(run, error))
        return follow_process(run, error);
    if (!run->timed_out)
        launch_wait(run->launch, grace_seconds);
    return true;
}

static void print_stacks(struct run *run, const struct output *output)
{
    if (!run->stacks) {
        report("there is no stack to show: %s", run->stack_error.message);
        return;
    }
    struct error error;
    json_t *result = stacks_describe(run->stacks, &error);
    if (!result || !output_backtrace(output, result, run->options, &error))
        report_error(&error);
    json_decref(result);
}

static int conclude(struct run *run, int wait_status, const struct output *output)
{
    if (run->timed_out) {
        if (!run->options->json || output->path)
            report("%s timed out after %g s", run->options->operands.words[0],
                   run->options->timeout);
        print_stacks(run, output);
        return STATUS_TIMED_OUT;
    }
    bool reported = run->stop.state == TARGET_EXITED;
    if (reported && run->stop.signal && run->stop.signal == run->crash_signal)
        print_stacks(run, output);
    if (reported)
        return run->stop.exit_code;
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/* The stacks are printed last, after all that the guest and the emulator have to say. */
static int supervise(struct run *run, const struct output *output)
{
    struct error error;
    signals_forward_to(launch_process(run->launch));
    bool followed = follow(run, &error);
    signals_forward_to(0);
    json_t *stats = run->options->stats ? target_stats(run->target) : NULL;
    int wait_status = launch_end(run->launch);

    int status = followed ? conclude(run, wait_status, output) : STATUS_RUN_FAILED;
    if (!followed)
        report_error(&error);
    report_stats(stats);
    json_decref(stats);
    stacks_free(run->stacks);
    return status;
}

int command_run(const struct options *options)
{
    struct output output = {options->output, STDERR_FILENO};
    struct launch_options launch_options = {
        .arguments = options->operands.words,
        .attach = {.sysroot = options->sysroot,
                   .debug_dirs = options->debug_dirs.words,
                   .debug_dir_count = options->debug_dirs.count,
                   .verbose = options->verbose},
    };
    struct run run = {.options = options};
    struct error error;
    if (!output_check(&output, &error) || !(run.launch = launch_start(&launch_options, &error))) {
        report_error(&error);
        return STATUS_RUN_FAILED;
    }
    run.target = launch_target(run.launch);
    return supervise(&run, &output);
}
