/* `run --profile`. The terminal is the program's, so there is no progress to see. */
#include "server/cli/profile.h"

#include "server/base/path.h"
#include "server/cli/report.h"
#include "server/launch/plain.h"
#include "server/stub/emulator.h"

#include <stdlib.h>

struct run_profile {
    const struct options *options;
    struct launch *launch;
    bool has_stub;
    struct recorder *recorder;            /* NULL until the program is loaded */
    struct error ending;                  /* of the sampling, once the task has ended */
    double own_seconds, children_seconds; /* of processor time */
    struct state_watcher watcher;
    struct task *task; /* NULL once it has ended */
    struct wait_queue changed, ended;
};

static void on_change(void *run, const struct stop *stop)
{
    (void)stop;
    task_wake_all(&((struct run_profile *)run)->changed);
}

static bool make_recorder(struct run_profile *run, struct error *error)
{
    struct recorder_options wanted = profile_options(run->options);
    struct target *target =
        run->has_stub ? target_retain(launch_target(run->launch))
                      : plain_follow(run->launch, options_for_attach(run->options), error);
    run->recorder = target ? recorder_new(target, &wanted, error) : NULL;
    target_release(target);
    return run->recorder != NULL;
}

static void sample(void *argument)
{
    struct run_profile *run = argument;
    bool going = make_recorder(run, &run->ending);
    while (going && recorder_run(run->recorder, FOREVER, &run->ending))
        going = task_wait(&run->changed, FOREVER) == WAKE_READY || error_cancelled(&run->ending);
    run->task = NULL;
    task_wake_all(&run->ended);
}

struct run_profile *run_profile_start(struct launch *launch, const struct options *options,
                                      struct error *error)
{
    struct run_profile *run = calloc(1, sizeof *run);
    if (!run || !(run->task = task_spawn(sample, run))) {
        free(run);
        error_no_memory(error);
        return NULL;
    }
    run->options = options;
    run->launch = launch;
    run->has_stub = launch_target(launch) != NULL;
    run->watcher = (struct state_watcher){.on_change = on_change, .context = run};
    targets_watch(&run->watcher);
    return run;
}

void run_profile_stop(struct run_profile *run)
{
    if (!run)
        return;
    targets_unwatch(&run->watcher);
    pid_t emulator = launch_emulator(run->launch);
    run->own_seconds = emulator_cpu_seconds(emulator);
    run->children_seconds = emulator_children_seconds(emulator);
    if (!run->task)
        return;
    task_cancel(run->task);
    task_shield();
    task_wait(&run->ended, FOREVER);
    task_unshield();
}

static void explain_ending(const struct run_profile *run, bool has_samples)
{
    const struct error *ending = &run->ending;
    bool is_early = ending->kind != ERROR_CANCELLED && ending->kind != ERROR_EXITED;
    bool suits_stub =
        !run->has_stub && (ending->kind == ERROR_UNSUPPORTED || ending->kind == ERROR_UNREADABLE);
    if (is_early)
        report("warning: %s: %s%s", has_samples ? "sampling ended early" : "no sample was taken",
               ending->message, suits_stub ? "; --stub may work" : "");
    else if (!has_samples)
        report("warning: no sample was taken: the program hardly ran (raise --rate)%s",
               run->has_stub ? ", or it blocks or ignores SIGTRAP" : "");
}

static void explain_children(const struct run_profile *run)
{
    if (run->children_seconds >= fmax(0.1, run->own_seconds / 10))
        report("warning: the profile leaves out child processes, which took %.1f s of processor "
               "time beside the program's %.1f s; profile one by starting it with 'farstack run'",
               run->children_seconds, run->own_seconds);
}

/* A program that ends before the first sample has an empty profile, rather than an old one. */
bool run_profile_finish(struct run_profile *run)
{
    if (!run)
        return true;
    const struct options *options = run->options;
    struct profile profile;
    struct error error;
    bool written =
        profile_init(&profile)
            ? (!run->recorder || recorder_finish(run->recorder, &profile, &error)) &&
                  profile_output(&profile, options, path_base_name(options->operands.words[0]),
                                 options->profile, &error)
            : error_no_memory(&error);
    if (!written)
        report_error(&error);
    else
        explain_ending(run, profile.stack_total > 0);
    explain_children(run);
    profile_free(&profile);
    recorder_free(run->recorder);
    free(run);
    return written;
}
