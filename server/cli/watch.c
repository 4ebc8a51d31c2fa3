/* farstack watch: logs each fault, crash or place, and lets the target go on. */
#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "server/cli/bt.h"
#include "server/cli/commands.h"
#include "server/cli/operands.h"
#include "server/cli/output.h"
#include "server/cli/save.h"
#include "server/cli/signals.h"
#include "server/loop/task.h"
#include "server/stacks/result.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const double RETRY_SECONDS = 0.25;

struct watch {
    const struct options *options;
    struct output output;
    double deadline;
    struct wait_queue news;
    size_t events;
    bool has_lost_snapshot;
    uint64_t suspect_pc; /* of the last event, if what halted the target there may recur */
    bool was_suspect;
};

struct moment {
    char text[sizeof "2000-01-01T00:00:00.000+00:00" + 16];
    char file_name[sizeof "20000101-000000.000" + 16];
};

/* Local time with its offset, as in RFC 3339. */
static struct moment now(void)
{
    struct moment moment;
    struct timespec time;
    struct tm local;
    char date[sizeof "2000-01-01T00:00:00"], zone[sizeof "+0000"];
    clock_gettime(CLOCK_REALTIME, &time);
    localtime_r(&time.tv_sec, &local);
    int milliseconds = (int)(time.tv_nsec / 1000000);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &local);
    strftime(zone, sizeof zone, "%z", &local);
    snprintf(moment.text, sizeof moment.text, "%s.%03d%.3s:%s", date, milliseconds, zone, zone + 3);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", &local);
    snprintf(moment.file_name, sizeof moment.file_name, "%s.%03d", date, milliseconds);
    return moment;
}

static bool is_over(const struct watch *watch)
{
    return task_cancelled() || task_now() >= watch->deadline ||
           (watch->options->count && watch->events >= watch->options->count);
}

/* A full disk is no reason to stop watching. `path` is left empty unless it was written. */
static void save(struct watch *watch, const struct stacks *stacks, const struct moment *moment,
                 char path[PATH_MAX])
{
    struct options options = *watch->options;
    struct error error;
    snprintf(path, PATH_MAX, "%s/%s-%zu.snapshot", options.save, moment->file_name, watch->events);
    options.save = path;
    if (save_stacks(&options, stacks, &error))
        return;
    report_error(&error);
    watch->has_lost_snapshot = true;
    *path = '\0';
}

static bool print_line(const struct watch *watch, const struct backtrace *backtrace,
                       const struct moment *moment, const char *saved, struct error *error)
{
    json_t *event = json_pack("{ss}", "time", moment->text), *result = backtrace_to_json(backtrace);
    bool complete = json_put_text(event, "saved", *saved ? saved : NULL) &&
                    json_object_update(event, result) == 0;
    char *text = complete ? json_write(event, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    json_decref(event);
    json_decref(result);
    if (!text)
        return error_no_memory(error);
    size_t size = strlen(text);
    text[size] = '\n';
    bool written = output_write(&watch->output, text, size + 1, error);
    free(text);
    return written;
}

/* The names of exceptions and signals are our own words, so they need no escaping. */
static const char *cause_of(const struct backtrace *backtrace)
{
    const struct stop *stop = &backtrace->stop;
    if (stop->reason != STOP_FAULT)
        return *stop->place ? stop->place : *stop->signal ? stop->signal : "stop";
    for (size_t i = 0; backtrace->count && i < backtrace->threads->count; i++) {
        const struct named_cause *cause = backtrace->threads->frames[i].cause;
        if (cause && cause->name)
            return cause->name;
    }
    return "fault";
}

static bool print_text(const struct watch *watch, const struct backtrace *backtrace,
                       const struct moment *moment, const char *saved, struct error *error)
{
    char heading[PATH_MAX + 2 * PLACE_TEXT_SIZE];
    snprintf(heading, sizeof heading, "%s== %s %s%s%s%s\n", watch->events > 1 ? "\n" : "",
             moment->text, *backtrace->stop.place ? "reached " : "", cause_of(backtrace),
             *saved ? ", saved as " : "", saved);
    return output_write(&watch->output, heading, strlen(heading), error) &&
           output_backtrace(&watch->output, backtrace, watch->options, error);
}

static bool log_stacks(struct watch *watch, struct stacks *stacks, const struct moment *moment,
                       struct error *error)
{
    char saved[PATH_MAX] = "";
    if (watch->options->save)
        save(watch, stacks, moment, saved);
    struct backtrace *backtrace = stacks_name(stacks, error);
    bool logged = backtrace && (watch->options->json ? print_line : print_text)(
                                   watch, backtrace, moment, saved, error);
    backtrace_free(backtrace);
    return logged;
}

static bool resume(struct target *target, struct error *error)
{
    struct stop ignored;
    return target_resume(target, &(struct resume_options){0}, &ignored, error);
}

/* A breakpoint instruction, or a failure, may halt a machine again as soon as it runs. */
static bool is_stuck(struct watch *watch, const struct target *target, const struct stacks *stacks)
{
    const struct stop *stop = &stacks->stop;
    bool may_recur =
        stop->reason == STOP_SIGNAL ? !target_is_process(target) : stop->reason == STOP_INTERRUPT;
    bool is_suspect = may_recur && stacks->count && stacks->threads->count;
    uint64_t pc = is_suspect ? stacks->threads->frames->pc : 0;
    bool is_again = is_suspect && watch->was_suspect && pc == watch->suspect_pc;
    watch->was_suspect = is_suspect;
    watch->suspect_pc = pc;
    return is_again;
}

/* Frames are named once the target runs again. */
static bool take_event(struct watch *watch, struct target *target, struct error *error)
{
    struct moment moment = now();
    struct backtrace_options wanted = options_for_backtrace(watch->options);
    struct stacks *stacks = target_collect(target, &wanted, error);
    if (!stacks && error->kind != ERROR_CANCELLED && target_is_alive(target)) {
        report("%s: a stop has no stacks: %s", moment.text, error->message);
        return resume(target, error);
    }
    if (!stacks)
        return false;
    struct error later_error;
    bool resumed = true;
    watch->events++;
    if (is_stuck(watch, target, stacks))
        report("%s: the machine halts at once where it did before, so it stays halted",
               moment.text);
    else if (!is_over(watch))
        resumed = resume(target, &later_error);
    task_shield();
    bool logged = log_stacks(watch, stacks, &moment, error);
    task_unshield();
    stacks_free(stacks);
    if (logged && !resumed)
        *error = later_error;
    return logged && resumed;
}

static bool aim(const struct options *options, struct target *target, struct error *error)
{
    size_t count = options->until.count;
    struct place_request *places = calloc(count + 1, sizeof *places);
    if (!places)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        places[i].place = options->until.words[i];
    bool aimed = target_set_breakpoints(target, places, count, error);
    for (size_t i = 0; aimed && i < count; i++) {
        if (places[i].state == PLACE_UNKNOWN)
            aimed = error_set(error, ERROR_NO_SYMBOL, "%s", places[i].message);
    }
    free(places);
    if (!aimed)
        return false;
    bt_warn_before_run(options, !target_can_be_interrupted(target));
    if (!count && !target_is_process(target) && !target_can_stop_at_faults(target))
        report("warning: this processor's faults cannot be caught; name its handler with --until");
    return target_stop_at_faults(target, true, error);
}

/* Until the watch is over or the target has gone. A machine that its own monitor has paused is left
 * to that. */
static bool follow(struct watch *watch, struct target *target, struct error *error)
{
    for (uint64_t seen = 0; !is_over(watch) && target_is_alive(target);) {
        struct stop stop = target_status(target);
        bool is_paused = stop.reason == STOP_INTERRUPT && !stop.ends_failed_run;
        if (stop.state == TARGET_RUNNING || stop.count == seen || is_paused) {
            task_wait(&watch->news, watch->deadline - task_now());
            continue;
        }
        seen = stop.count;
        if (!(stop.reason == STOP_ATTACH && !*stop.signal ? resume(target, error)
                                                          : take_event(watch, target, error)))
            return false;
    }
    return true;
}

static void report_end(const struct watch *watch, const struct stop *stop, bool is_process)
{
    struct moment moment = now();
    if (stop->state != TARGET_EXITED || !is_process)
        report("%s: %s has gone; waiting for it to return", moment.text,
               watch->options->operands.words[0]);
    else if (*stop->signal)
        report("%s: the program died of %s", moment.text, stop->signal);
    else
        report("%s: the program exited with status %d", moment.text, stop->exit_code);
}

/* It takes over the target. `may_return` says that its stub has gone, or its machine. */
static bool visit(struct watch *watch, struct target *target, bool *may_return, struct error *error)
{
    bool is_aimed = target_check_live(target, error) && aim(watch->options, target, error);
    bool done = is_aimed && follow(watch, target, error);
    struct stop stop = target_status(target);
    bool has_gone = !target_is_alive(target), is_process = target_is_process(target);
    *may_return = has_gone && !(stop.state == TARGET_EXITED && is_process);
    if (has_gone)
        report_end(watch, &stop, is_process);
    target_abandon(target, is_aimed ? leaving_for(watch->options->stay) : LEAVE_AS_FOUND);
    target_release(target);
    return done || (has_gone && error->kind != ERROR_BAD_FILE && error->kind != ERROR_CANCELLED);
}

/* Whatever is wrong may be mended by morning, as when a file is being rebuilt. NULL once the watch
 * is over. */
static struct target *await_return(struct watch *watch)
{
    struct error error, last = {0};
    while (task_sleep(RETRY_SECONDS) == WAKE_TIMEOUT && !is_over(watch)) {
        struct target *target = operands_attach(watch->options, 0, false, &error);
        if (target) {
            report("%s: %s has returned", now().text, watch->options->operands.words[0]);
            return target;
        }
        if (error.kind != ERROR_CONNECT_FAILED && strcmp(error.message, last.message) != 0)
            report_error(&error);
        last = error;
    }
    return NULL;
}

static void wake(void *context, const struct stop *stop)
{
    struct watch *watch = context;
    (void)stop;
    task_wake_all(&watch->news);
}

static bool keep_watch(struct watch *watch, struct error *error)
{
    struct state_watcher watcher = {.on_change = wake, .context = watch};
    struct target *target = operands_attach(watch->options, 0, false, error);
    bool done = target;
    targets_watch(&watcher);
    for (bool may_return; target; target = done && may_return ? await_return(watch) : NULL)
        done = visit(watch, target, &may_return, error);
    targets_unwatch(&watcher);
    return done;
}

/* A log is added to, so that a second night does not wipe out the first. */
static bool open_log(struct output *output, struct error *error)
{
    const char *path = output->path;
    if (!path)
        return true;
    if (!output_check(output, error))
        return false;
    *output = (struct output){
        .fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666)};
    return output->fd >= 0 ||
           error_set(error, ERROR_BAD_FILE, "cannot write %s: %s; give -o another file", path,
                     strerror(errno));
}

static bool make_folder(const char *path, struct error *error)
{
    struct stat status;
    if (!path || mkdir(path, S_IRWXU) == 0)
        return true;
    if (errno == EEXIST && stat(path, &status) == 0) {
        errno = ENOTDIR;
        if (S_ISDIR(status.st_mode) && access(path, W_OK | X_OK) == 0)
            return true;
    }
    return error_set(error, ERROR_BAD_FILE,
                     "cannot keep snapshots in %s: %s; give --save another folder", path,
                     strerror(errno));
}

int command_watch(const struct options *options)
{
    struct watch watch = {.options = options,
                          .output = output_of(options, STDOUT_FILENO),
                          .deadline =
                              options->duration > 0 ? task_now() + options->duration : FOREVER};
    struct error error;
    bool done = make_folder(options->save, &error) && open_log(&watch.output, &error) &&
                keep_watch(&watch, &error);
    if (watch.output.fd > STDERR_FILENO)
        close(watch.output.fd);
    if (!done && !signals_interrupted())
        return command_failed(&error);
    signals_forget_interruption();
    return watch.has_lost_snapshot ? STATUS_FAILED : STATUS_DONE;
}
