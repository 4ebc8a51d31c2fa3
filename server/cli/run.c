#include "server/cli/commands.h"

#include "server/cli/output.h"
#include "server/cli/profile.h"
#include "server/cli/report.h"
#include "server/cli/save.h"
#include "server/cli/signals.h"
#include "server/launch/launch.h"
#include "server/loop/task.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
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

static void collect(struct run *run)
{
    struct backtrace_options wanted = options_for_backtrace(run->options);
    stacks_free(run->stacks);
    run->stacks = target_collect(run->target, &wanted, &run->stack_error);
    run->crash_signal = run->stop.host_signal;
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
static bool follow_stub(struct run *run, struct error *loss)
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

static void forget_stacks(struct run *run, const char *reason)
{
    stacks_free(run->stacks);
    run->stacks = NULL;
    error_set(&run->stack_error, ERROR_DISCONNECTED, "%s", reason);
}

/* qemu-user's stub has no lock, and breaks when threads take signals at the same moment. Once we
 * hang up, the program goes on without it, and a fault comes again. */
static void abandon_stub(struct run *run, const struct error *loss)
{
    struct error ignored;
    report("warning: lost QEMU's stub, as happens when threads take signals at the same moment; "
           "the program runs on without it (%s)",
           loss->message);
    target_detach(run->target, LEAVE_HALTED, NULL, &ignored);
    run->abandoned = true;
}

static void follow_process(struct run *run, const struct error *loss)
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

static void follow(struct run *run)
{
    struct error loss;
    run->deadline = run->options->timeout > 0 ? task_now() + run->options->timeout : FOREVER;
    if (!follow_stub(run, &loss))
        follow_process(run, &loss);
}

static void print_stacks(struct run *run, const struct output *output)
{
    if (!run->stacks) {
        report("there is no stack to show: %s", run->stack_error.message);
        return;
    }
    struct error error;
    struct backtrace *backtrace = stacks_name(run->stacks, &error);
    if (!backtrace || !output_backtrace(output, backtrace, run->options, &error))
        report_error(&error);
    backtrace_free(backtrace);
    if (!save_stacks(run->options, run->stacks, &error))
        report_error(&error);
}

static bool is_crash_on_host(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

/* An emulator whose stub breaks at a crash may die of another signal than the program's. */
static void explain_death(struct run *run, int death, const struct output *output)
{
    bool has_stub = run->stop.state == TARGET_EXITED;
    bool was_seen = run->crash_signal && death == run->crash_signal;
    if (was_seen ||
        (run->crash_signal && run->abandoned && (is_crash_on_host(death) || death == SIGPIPE))) {
        if (!has_stub && !run->abandoned)
            report("warning: the stub went away after this crash, so a later one may have been "
                   "the fatal one");
        print_stacks(run, output);
    } else if (!has_stub && is_crash_on_host(death)) {
        forget_stacks(run,
                      "the stub had gone before the crash, as it does when the program calls exec");
        print_stacks(run, output);
    }
}

static int conclude(struct run *run, int wait_status, const struct output *output)
{
    if (run->timed_out) {
        if (!run->options->json || run->options->output)
            report("%s timed out after %g s", run->options->operands.words[0],
                   run->options->timeout);
        print_stacks(run, output);
        return STATUS_TIMED_OUT;
    }
    int death = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    int status = death ? 128 + death : WEXITSTATUS(wait_status);
    if (run->stop.state == TARGET_EXITED) {
        death = run->stop.host_signal;
        status = run->stop.exit_code;
    }
    if (death)
        explain_death(run, death, output);
    /* That is how QEMU ends if it writes to the stub after we have hung up. */
    return run->abandoned && death == SIGPIPE ? STATUS_RUN_FAILED : status;
}

/* The stacks are printed last, after all that the guest and the emulator have to say. */
static int supervise(struct run *run, const struct output *output)
{
    signals_forward_to(launch_process(run->launch));
    if (!signals_interrupted())
        follow(run);
    run_profile_stop(run->profile);
    signals_forward_to(0);
    struct figures figures = {run->options->stats, target_stats(run->target)};
    int status = conclude(run, launch_end(run->launch), output);
    if (!run_profile_finish(run->profile) && status == STATUS_DONE)
        status = STATUS_RUN_FAILED;
    report_figures(&figures);
    stacks_free(run->stacks);
    return status;
}

int command_run(const struct options *options)
{
    struct output output = output_of(options, STDERR_FILENO);
    struct launch_options launch_options = {
        .arguments = options->operands.words,
        .attach = options_for_attach(options),
    };
    struct run run = {.options = options};
    struct error error;
    if (options->rate && !options->profile) {
        report("--rate needs --profile FILE; see 'farstack run --help'");
        return STATUS_USAGE;
    }
    if (!output_check(&output, &error) || !save_check(options, &error) ||
        !output_check(&(struct output){.path = options->profile}, &error) ||
        !(run.launch = launch_start(&launch_options, &error))) {
        report_error(&error);
        return STATUS_RUN_FAILED;
    }
    run.target = launch_target(run.launch);
    if (options->profile && !(run.profile = run_profile_start(run.target, options, &error))) {
        launch_end(run.launch);
        report_error(&error);
        return STATUS_RUN_FAILED;
    }
    return supervise(&run, &output);
}
