#include "server/profile/recorder.h"

#include "server/base/json.h"
#include "server/base/warnings.h"
#include "server/loop/task.h"
#include "server/profile/naming.h"
#include "server/profile/schedule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

struct recorder {
    struct target *target;
    int64_t thread;
    unsigned rate;
    struct sampler *sampler;
    struct samples samples;
    struct profile_totals totals;
    struct schedule schedule;
    double due; /* of the next sample; 0 before the first */
    int timer;  /* the loop's own count whole milliseconds */
};

static bool take_stack(void *samples, const struct walk *walk, const char *task)
{
    return samples_add(samples, walk, task);
}

static bool prepare(struct recorder *recorder, const struct recorder_options *options,
                    struct error *error)
{
    recorder->rate = options->rate ? options->rate : DEFAULT_RATE;
    struct sampler_options wanted = {
        .thread = options->thread ? &recorder->thread : NULL,
        .max_frames = options->max_frames ? options->max_frames : DEFAULT_MAX_FRAMES,
        .tasks = options->tasks,
        .process = options->process,
        .period = 1.0 / recorder->rate,
        .take = take_stack,
        .context = &recorder->samples,
    };
    recorder->thread = options->thread ? *options->thread : 0;
    recorder->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (recorder->timer < 0)
        return error_set(error, ERROR_INTERNAL,
                         "cannot make a timer: %s; check the limit on open files", strerror(errno));
    if (!samples_init(&recorder->samples, wanted.max_frames))
        return error_no_memory(error);
    recorder->sampler = sampler_new(recorder->target, &wanted, error);
    return recorder->sampler != NULL;
}

struct recorder *recorder_new(struct target *target, const struct recorder_options *options,
                              struct error *error)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        error_no_memory(error);
        return NULL;
    }
    recorder->target = target_retain(target);
    if (prepare(recorder, options, error))
        return recorder;
    recorder_free(recorder);
    return NULL;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->timer >= 0)
        close(recorder->timer);
    sampler_free(recorder->sampler);
    samples_free(&recorder->samples);
    target_release(recorder->target);
    free(recorder);
}

/* Setting the timer also clears its last expiry. */
static bool sleep_until(const struct recorder *recorder, double time, struct error *error)
{
    double seconds, fraction = modf(time, &seconds);
    struct itimerspec setting = {.it_value = {(time_t)seconds, (long)(fraction * 1e9)}};
    if (timerfd_settime(recorder->timer, TFD_TIMER_ABSTIME, &setting, NULL) != 0)
        return error_set(error, ERROR_INTERNAL, "cannot set a timer: %s", strerror(errno));
    return task_wait_readable(recorder->timer, FOREVER) == WAKE_READY || error_cancelled(error);
}

static bool is_running(const struct recorder *recorder)
{
    return target_status(recorder->target).state == TARGET_RUNNING;
}

static bool take_sample(struct recorder *recorder, struct error *error)
{
    size_t stacks;
    double start = task_now(), halted = target_stats(recorder->target).halted_seconds;
    bool taken = sampler_take(recorder->sampler, &stacks, error);
    recorder->totals.samples += stacks > 0;
    recorder->totals.sampling_seconds += task_now() - start;
    recorder->totals.halted_seconds += target_stats(recorder->target).halted_seconds - halted;
    recorder->due = schedule_next(&recorder->schedule, task_now());
    if (taken)
        return true;
    /* If the target has ended the run, its state says more than the error. */
    return error->kind != ERROR_CANCELLED && error->kind != ERROR_INTERNAL && !is_running(recorder);
}

bool recorder_run(struct recorder *recorder, double seconds, struct error *error)
{
    double start = task_now(), end = start + seconds;
    if (recorder->due == 0) {
        schedule_init(&recorder->schedule, recorder->rate, start);
        recorder->due = schedule_next(&recorder->schedule, start);
    }
    bool going = true;
    while (going && is_running(recorder) && task_now() < end) {
        going = sleep_until(recorder, fmin(recorder->due, end), error);
        if (going && recorder->due < end && is_running(recorder))
            going = take_sample(recorder, error);
    }
    recorder->totals.seconds += task_now() - start;
    return going;
}

struct profile_totals recorder_totals(const struct recorder *recorder)
{
    return recorder->totals;
}

bool recorder_finish(struct recorder *recorder, struct profile *profile, struct error *error)
{
    profile->totals = recorder->totals;
    return samples_name(&recorder->samples, sampler_setting(recorder->sampler), profile, error);
}

static bool record(struct recorder *recorder, double seconds, struct profile *profile,
                   struct error *error)
{
    if (!recorder_run(recorder, seconds, error)) {
        if (error->kind == ERROR_CANCELLED || recorder->totals.samples == 0)
            return false;
        warn(&profile->warnings, error_kind_name(error->kind), "%s", error->message);
    }
    return recorder_finish(recorder, profile, error);
}

json_t *record_profile(struct target *target, const struct recorder_options *options,
                       double seconds, struct error *error)
{
    struct recorder *recorder = recorder_new(target, options, error);
    if (!recorder)
        return NULL;
    struct profile profile;
    json_t *result = NULL;
    if (profile_init(&profile) ? record(recorder, seconds, &profile, error)
                               : error_no_memory(error)) {
        struct stop stop = target_status(target);
        result = profile_to_json(&profile);
        result =
            json_finish(result, json_put_text(result, "state", target_state_name(stop.state)) &&
                                    stop_put_outcome(result, &stop));
        if (!result)
            error_no_memory(error);
    }
    profile_free(&profile);
    recorder_free(recorder);
    return result;
}
