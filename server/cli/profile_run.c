/* `run --profile`. The terminal is the program's, so there is no progress to see. */
#include "server/cli/profile.h"

#include "server/base/path.h"
#include "server/cli/report.h"
#include "server/loop/task.h"

#include <stdlib.h>

struct run_profile {
    const struct options *options;
    struct recorder *recorder;
    struct state_watcher watcher;
    struct task *task; /* NULL once it has ended */
    struct wait_queue changed, ended;
};

static void on_change(void *run, const struct stop *stop)
{
    (void)stop;
    task_wake_all(&((struct run_profile *)run)->changed);
}

static void sample(void *argument)
{
    struct run_profile *run = argument;
    struct error error;
    bool going;
    do
        going = recorder_run(run->recorder, FOREVER, &error);
    while (going && task_wait(&run->changed, FOREVER) == WAKE_READY);
    if (!going && error.kind != ERROR_CANCELLED)
        report("warning: sampling ended early: %s", error.message);
    run->task = NULL;
    task_wake_all(&run->ended);
}

struct run_profile *run_profile_start(struct target *target, const struct options *options,
                                      struct error *error)
{
    struct recorder_options wanted = profile_options(options);
    struct recorder *recorder = recorder_new(target, &wanted, error);
    if (!recorder)
        return NULL;
    struct run_profile *run = calloc(1, sizeof *run);
    if (!run || !(run->task = task_spawn(sample, run))) {
        free(run);
        recorder_free(recorder);
        error_no_memory(error);
        return NULL;
    }
    run->options = options;
    run->recorder = recorder;
    run->watcher = (struct state_watcher){.on_change = on_change, .context = run};
    targets_watch(&run->watcher);
    return run;
}

void run_profile_stop(struct run_profile *run)
{
    if (!run)
        return;
    targets_unwatch(&run->watcher);
    if (!run->task)
        return;
    task_cancel(run->task);
    task_shield();
    task_wait(&run->ended, FOREVER);
    task_unshield();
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
            ? recorder_finish(run->recorder, &profile, &error) &&
                  profile_output(&profile, options, path_base_name(options->operands.words[0]),
                                 options->profile, &error)
            : error_no_memory(&error);
    if (!written)
        report_error(&error);
    else if (profile.stack_total == 0)
        report("warning: no sample was taken: the program hardly ran (raise --rate), or it blocks "
               "or ignores SIGTRAP");
    profile_free(&profile);
    recorder_free(run->recorder);
    free(run);
    return written;
}
