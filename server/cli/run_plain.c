/* `run` with no stub: plain qemu-user, and stacks from each emulator that is held. */
#include "server/cli/run.h"

#include "server/cli/commands.h"
#include "server/cli/profile.h"
#include "server/cli/signals.h"
#include "server/launch/inheritance.h"
#include "server/launch/plain.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <unistd.h>

/* What became of one hold. */
struct finding {
    struct plain_event event;
    char path[PATH_MAX];
    struct stacks *stacks; /* NULL on failure */
    struct error error;
};

struct watch {
    const struct run *run;
    struct launch *launch;
    bool timed_out;
    bool has_written;       /* to the files of -o and --save */
    int child_signal;       /* of the last child whose stacks were shown */
    struct array postponed; /* findings, until the program has ended */
};

static void explain_lack(const struct error *reason)
{
    report("there is no stack to show: %s%s", reason->message,
           reason->kind == ERROR_INTERNAL || reason->kind == ERROR_NO_THREAD
               ? ""
               : "; --stub may give one");
}

/* A file holds one result: the program's if there is one, and otherwise the first child's. So a
 * child's stacks also go to standard error, where none is lost. */
static void show_child(struct watch *watch, struct finding *finding)
{
    const struct run *run = watch->run;
    const struct hold *hold = &finding->event.hold;
    const char *program = run->options->operands.words[0];
    struct error whose;
    error_set(&whose, ERROR_INTERNAL, "process %d (%s), a child of %s, %s", hold->process,
              *finding->path ? finding->path : "unknown program", program,
              hold->signal ? "crashed" : "was still running");
    if (!finding->stacks) {
        report("%s; there is no stack to show: %s", whose.message, finding->error.message);
        return;
    }
    watch->child_signal = hold->signal;
    struct options options = *run->options;
    if (watch->has_written)
        options.save = NULL;
    if (run->output.path) {
        struct options as_text = options;
        as_text.json = false;
        as_text.save = NULL;
        report("%s", whose.message);
        run_print(&as_text, &(struct output){.fd = STDERR_FILENO}, finding->stacks);
    } else if (!options.json) {
        report("%s", whose.message);
    }
    if (options.json)
        warn(&finding->stacks->warnings, "childProcess", "%s", whose.message);
    if (!run->output.path || !watch->has_written)
        run_print(&options, &run->output, finding->stacks);
}

static void show(struct watch *watch, struct finding *finding)
{
    if (!finding->event.is_program)
        show_child(watch, finding);
    else if (finding->stacks)
        run_print(watch->run->options, &watch->run->output, finding->stacks);
    else
        explain_lack(&finding->error);
    watch->has_written |= finding->stacks != NULL;
    stacks_free(finding->stacks);
}

/* The program's stacks come last, after all that it and the emulator have to say. */
static void take_hold(struct watch *watch, const struct plain_event *event)
{
    struct backtrace_options wanted = options_for_backtrace(watch->run->options);
    struct finding finding = {.event = *event};
    if (!event->is_program)
        wanted.thread = NULL;
    finding.stacks = plain_collect(watch->launch, &event->hold, watch->run->launch.attach, &wanted,
                                   finding.path, &finding.error);
    if (!(event->is_program || watch->timed_out) ||
        !array_push(&watch->postponed, &finding, sizeof finding))
        show(watch, &finding);
}

static bool follow(struct watch *watch, struct error *error)
{
    struct plain_event event;
    while (plain_await(watch->launch, &event, error)) {
        if (event.kind == PLAIN_OVER)
            return true;
        if (event.kind == PLAIN_HELD)
            take_hold(watch, &event);
        else
            watch->timed_out = true;
    }
    return false;
}

/* The program may get signals, and tell of that, before we would be ready to pass them on. */
static struct launch *start(const struct run *run, struct error *error)
{
    struct launch *launch = NULL;
    signals_hold_back();
    if (signals_interrupted())
        error_cancelled(error);
    else
        launch = plain_start(&run->launch, run->timeout, error);
    run_begin_relay(run, launch, true);
    /* A path may lead to a descriptor, as /dev/stdout does. */
    if (launch && !run->options->output && !run->options->save && !run->options->profile)
        inheritance_let_go();
    return launch;
}

struct outcome run_plain(const struct run *run)
{
    struct error error, reason;
    struct watch watch = {.run = run, .launch = start(run, &error)};
    if (!watch.launch)
        return run_failed(&error);
    struct run_profile *profile = NULL;
    bool has_run = (!run->options->profile ||
                    (profile = run_profile_start(watch.launch, run->options, &error))) &&
                   follow(&watch, &error);
    run_profile_stop(profile);
    bool has_missed = plain_missed_program(watch.launch, &reason);
    struct figures figures = {run->options->stats, plain_stats(watch.launch)};
    signals_relay_to(NULL, false);
    struct outcome outcome = run_outcome_of(launch_end(watch.launch));
    outcome.timed_out = watch.timed_out;
    if (watch.timed_out)
        run_report_time_out(run);
    /* A shell or a nested run dies of its child's signal, whose stacks are the ones that count. */
    if (has_missed && !(outcome.signal && outcome.signal == watch.child_signal))
        explain_lack(&reason);
    for (size_t i = 0; i < watch.postponed.count; i++)
        show(&watch, (struct finding *)watch.postponed.items + i);
    free(watch.postponed.items);
    if (!run_profile_finish(profile) && outcome.status == STATUS_DONE)
        outcome.status = STATUS_RUN_FAILED;
    report_figures(&figures);
    return has_run ? outcome : run_failed(&error);
}
