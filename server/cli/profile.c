#include "server/cli/profile.h"

#include "server/base/path.h"
#include "server/cli/commands.h"
#include "server/cli/operands.h"
#include "server/cli/output.h"
#include "server/cli/signals.h"
#include "server/loop/task.h"
#include "server/profile/formats.h"

#include <stdlib.h>
#include <unistd.h>

static const double slice_seconds = 0.5;

struct recorder_options profile_options(const struct options *options)
{
    return (struct recorder_options){
        .rate = options->rate,
        .thread = options->thread.given ? &options->thread.value : NULL,
        .max_frames = options->max_frames,
        .tasks = options->tasks,
        .process = options->process,
    };
}

double profile_next_slice(const struct options *options, const struct profile_totals *totals)
{
    double left = options->duration > 0 ? options->duration - totals->seconds : FOREVER;
    return fmax(fmin(left, slice_seconds), 0);
}

void profile_show_progress(const struct profile_totals *totals)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%-79.79s\r", totals ? profile_summary(totals).text : "");
}

bool profile_explain_end(const struct stop *stop, struct error *error)
{
    if (stop->state == TARGET_EXITED && *stop->signal)
        return error_set(error, ERROR_EXITED, "the program died of %s", stop->signal);
    if (stop->state == TARGET_EXITED)
        return error_set(error, ERROR_EXITED, "the program exited with status %d", stop->exit_code);
    if (stop->state == TARGET_STOPPED)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the target is stopped%s%s; resume it to sample it",
                         *stop->signal ? " by " : "", stop->signal);
    return error_set(error, ERROR_DISCONNECTED, "the link to the target was lost");
}

struct output profile_destination(const char *path)
{
    return (struct output){.path = path && strcmp(path, "-") != 0 ? path : NULL,
                           .fd = STDOUT_FILENO};
}

bool profile_output(struct profile *profile, const struct options *options, const char *title,
                    const char *path, struct error *error)
{
    size_t size;
    struct output output = profile_destination(path);
    profile_writer *writer = profile_writer_for(path);
    char *text = profile_render(profile, title, writer, &size);
    if (!text)
        return error_no_memory(error);
    bool written = output_write(&output, text, size, error);
    free(text);
    const struct profile_totals *totals = &profile->totals;
    profile_warn_of_distortion(totals, &profile->warnings);
    warnings_print(&profile->warnings);
    /* Folded stacks have no place for it, but neither has the JSON of a crash. */
    bool lacks_summary = writer == write_folded && !(options->json && !options->output);
    if (written && output.path && (lacks_summary || options->stats || isatty(STDERR_FILENO)))
        report("%s: %s", path, profile_summary(totals).text);
    if (options->stats && totals->samples > 0)
        report("a sample took %.1f us on average",
               1e6 * totals->sampling_seconds / (double)totals->samples);
    return written;
}

/* A process may handle a crash signal, so it gets it, and we go on. */
static bool keep_running(struct target *target, struct error *error)
{
    struct stop stop = target_status(target);
    if (stop.state == TARGET_RUNNING)
        return true;
    if (stop.reason == STOP_ATTACH || (stop.reason == STOP_SIGNAL && target_is_process(target)))
        return target_resume(target, &(struct resume_options){0}, &stop, error);
    return profile_explain_end(&stop, error);
}

static bool sample(struct target *target, struct recorder *recorder, const struct options *options,
                   struct error *error)
{
    struct profile_totals totals = {0};
    for (double seconds; (seconds = profile_next_slice(options, &totals)) > 0;) {
        if (!keep_running(target, error) || !recorder_run(recorder, seconds, error))
            return false;
        totals = recorder_totals(recorder);
        profile_show_progress(&totals);
    }
    return true;
}

/* A thread that is not there would only give an empty profile, and late. */
static bool check_thread(struct target *target, const struct options *options, struct error *error)
{
    if (!options->thread.given && !options->process)
        return true;
    struct backtrace_options wanted = options_for_backtrace(options);
    wanted.max_frames = 1;
    struct stacks *stacks = target_collect(target, &wanted, error);
    bool found = stacks != NULL;
    stacks_free(stacks);
    return found;
}

static void leave(struct target *target, const struct options *options)
{
    struct error error;
    struct warnings warnings = {0};
    if (!target_detach(target, leaving_for(options->stay), &warnings, &error))
        report("warning: %s", error.message);
    warnings_print(&warnings);
    warnings_clear(&warnings);
}

static bool ask_stub(const struct options *options, struct profile *profile,
                     struct figures *figures, struct error *error)
{
    struct target *target = operands_attach(options, 0, true, error);
    if (!target)
        return false;
    struct recorder_options wanted = profile_options(options);
    struct recorder *recorder = recorder_new(target, &wanted, error);
    bool done = recorder && check_thread(target, options, error) &&
                sample(target, recorder, options, error);
    profile_show_progress(NULL);
    leave(target, options);
    *figures = (struct figures){options->stats, target_stats(target)};
    if (recorder && !recorder_finish(recorder, profile, error))
        done = false;
    recorder_free(recorder);
    target_release(target);
    return done;
}

static const char *title_of(const struct options *options)
{
    const struct word_list *operands = &options->operands;
    if (operands->count > 1)
        return path_base_name(operands->words[1]);
    return operands->count ? operands->words[0] : "farstack";
}

/* However the sampling ended, what it gave is written. */
static int conclude(const struct options *options, struct profile *profile,
                    const struct error *ending)
{
    struct error error;
    if (profile->stack_total == 0 && ending)
        return command_failed(ending);
    if (profile->stack_total == 0) {
        report("no sample was taken; raise --duration or --rate");
        return STATUS_FAILED;
    }
    if (ending && ending->kind != ERROR_CANCELLED)
        report("sampling ended early: %s", ending->message);
    signals_forget_interruption();
    if (!profile_output(profile, options, title_of(options), options->output, &error))
        return command_failed(&error);
    return ending && ending->kind == ERROR_INTERNAL ? STATUS_FAILED : STATUS_DONE;
}

int command_profile(const struct options *options)
{
    if (options->operands.count == 0 && !options->socket) {
        report("ENDPOINT is missing; see 'farstack profile --help'");
        return STATUS_USAGE;
    }
    struct error error;
    struct output output = profile_destination(options->output);
    if (!output_check(&output, &error))
        return command_failed(&error);
    struct profile profile;
    struct figures figures = {0};
    bool done =
        profile_init(&profile)
            ? (options->socket ? profile_ask_server : ask_stub)(options, &profile, &figures, &error)
            : error_no_memory(&error);
    int status = conclude(options, &profile, done ? NULL : &error);
    report_figures(&figures);
    profile_free(&profile);
    return status;
}
