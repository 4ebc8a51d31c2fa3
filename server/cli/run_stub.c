/* `run` under QEMU's stub, for --stub, and for --profile where the host allows nothing else. */
#include "server/cli/run.h"

#include "server/cli/commands.h"
#include "server/cli/profile.h"
#include "server/cli/signals.h"
#include "server/held/filter.h"

#include <signal.h>

struct stub_run {
    const struct run *common;
    const struct options *options;
    struct launch *launch;
    struct target *target;
    struct run_profile *profile; /* may be NULL */
    double deadline;
    bool timed_out, abandoned;
    struct stop stop;         /* the latest */
    int crash_signal;         /* of the latest crash, which the guest may have survived */
    struct stacks *stacks;    /* of that crash, or of the time-out */
    struct error stack_error; /* why there are none */
};

static void collect(struct stub_run *run)
{
    struct backtrace_options wanted = options_for_backtrace(run->options);
    stacks_free(run->stacks);
    run->stacks = target_collect(run->target, &wanted, &run->stack_error);
    run->crash_signal = run->stop.host_signal;
}

static bool resume(struct stub_run *run, struct error *error)
{
    struct resume_options resume_options = {.wait = true};
    if (run->common->timeout > 0)
        resume_options.timeout = fmax(run->deadline - task_now(), 1e-3);
    return target_resume(run->target, &resume_options, &run->stop, error);
}

/* Whether a crash signal is fatal shows only once it is delivered, and then the stacks are gone.
 * So they are collected at each one. False if the stub is lost. */
static bool follow_stub(struct stub_run *run, struct error *loss)
{
    while (resume(run, loss)) {
        if (run->stop.state == TARGET_EXITED) {
            launch_wait(run->launch, LAUNCH_GRACE_SECONDS);
            return true;
        }
        collect(run);
        if (target_status(run->target).state == TARGET_DISCONNECTED)
            return error_set(loss, ERROR_PROTOCOL, "the stub failed while the stacks were read");
        /* A guest that handles one crash signal after another may never be caught running. */
        run->timed_out =
            run->stop.reason == STOP_TIMEOUT || task_now() > run->deadline + LAUNCH_GRACE_SECONDS;
        if (run->timed_out)
            return true;
    }
    return false;
}

static void forget_stacks(struct stub_run *run, const char *reason)
{
    stacks_free(run->stacks);
    run->stacks = NULL;
    error_set(&run->stack_error, ERROR_DISCONNECTED, "%s", reason);
}

/* qemu-user's stub has no lock, and breaks when threads take signals at the same moment. Once we
 * hang up, the program goes on without it, and a fault comes again. */
static void abandon_stub(struct stub_run *run, const struct error *loss)
{
    struct error ignored;
    report("warning: lost QEMU's stub, as happens when threads take signals at the same moment; "
           "the program runs on without it (%s)",
           loss->message);
    target_detach(run->target, LEAVE_HALTED, NULL, &ignored);
    run->abandoned = true;
}

static void follow_process(struct stub_run *run, const struct error *loss)
{
    if (loss->kind == ERROR_TIMEOUT && task_now() >= run->deadline) {
        forget_stacks(run, "the program did not stop for SIGTRAP, which it may block or ignore");
        run->timed_out = true;
        return;
    }
    if (loss->kind != ERROR_DISCONNECTED)
        abandon_stub(run, loss);
    run->timed_out = launch_wait(run->launch, fmax(run->deadline - task_now(), 0)) == WAKE_TIMEOUT;
    if (run->timed_out)
        forget_stacks(run, "the stub had gone, as it does when the program calls exec");
}

static void follow(struct stub_run *run)
{
    struct error loss;
    run->deadline = run->common->timeout > 0 ? task_now() + run->common->timeout : FOREVER;
    if (!follow_stub(run, &loss))
        follow_process(run, &loss);
}

static void print_stacks(const struct stub_run *run)
{
    if (run->stacks)
        run_print(run->options, &run->common->output, run->stacks);
    else
        report("there is no stack to show: %s", run->stack_error.message);
}

/* An emulator whose stub breaks at a crash may die of another signal than the program's. */
static void explain_death(struct stub_run *run, int death)
{
    bool has_stub = run->stop.state == TARGET_EXITED;
    bool was_seen = run->crash_signal && death == run->crash_signal;
    if (was_seen ||
        (run->crash_signal && run->abandoned && (filter_is_crash(death) || death == SIGPIPE))) {
        if (!has_stub && !run->abandoned)
            report("warning: the stub went away after this crash, so a later one may have been "
                   "the fatal one");
        print_stacks(run);
    } else if (!has_stub && filter_is_crash(death)) {
        forget_stacks(run,
                      "the stub had gone before the crash, as it does when the program calls exec");
        print_stacks(run);
    }
}

static struct outcome conclude(struct stub_run *run, int wait_status)
{
    if (run->timed_out) {
        run_report_time_out(run->common);
        print_stacks(run);
        return (struct outcome){.timed_out = true};
    }
    struct outcome outcome = run_outcome_of(wait_status);
    if (run->stop.state == TARGET_EXITED)
        outcome = (struct outcome){.status = run->stop.exit_code, .signal = run->stop.host_signal};
    if (outcome.signal)
        explain_death(run, outcome.signal);
    /* That is how QEMU ends if it writes to the stub after we have hung up. */
    if (run->abandoned && outcome.signal == SIGPIPE)
        return (struct outcome){.status = STATUS_RUN_FAILED};
    return outcome;
}

/* The stacks are printed last, after all that the guest and the emulator have to say. */
static struct outcome supervise(struct stub_run *run)
{
    run_begin_relay(run->common, run->launch, false);
    if (!signals_interrupted())
        follow(run);
    run_profile_stop(run->profile);
    signals_relay_to(NULL, false);
    struct figures figures = {run->options->stats, target_stats(run->target)};
    struct outcome outcome = conclude(run, launch_end(run->launch));
    if (!run_profile_finish(run->profile) && outcome.status == STATUS_DONE)
        outcome.status = STATUS_RUN_FAILED;
    report_figures(&figures);
    stacks_free(run->stacks);
    return outcome;
}

struct outcome run_under_stub(const struct run *common)
{
    const struct options *options = common->options;
    struct stub_run run = {.common = common, .options = options};
    struct error error;
    if (!(run.launch = launch_start(&common->launch, &error)))
        return run_failed(&error);
    run.target = launch_target(run.launch);
    if (options->profile && !(run.profile = run_profile_start(run.launch, options, &error))) {
        launch_end(run.launch);
        return run_failed(&error);
    }
    return supervise(&run);
}
