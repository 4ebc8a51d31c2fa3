#include "server/profile/recorder.h"

#include "server/base/json.h"
#include "server/base/warnings.h"
#include "server/loop/task.h"
#include "server/profile/naming.h"
#include "server/profile/schedule.h"
#include "server/target/pace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

/* The most that a rate which yields comes to. Translating again costs a large program a tenth of a
 * second or more for each sample. */
enum { DEFAULT_RATE = 100, RETRANSLATED_RATE = 2 };

struct recorder {
    struct target *target;
    int64_t thread;
    unsigned rate;
    bool yields;
    struct sampler *sampler;
    struct samples samples;
    struct profile_totals totals;
    struct schedule schedule;
    struct pace gaps;  /* for which the target ran between one slot and the next */
    json_int_t weight; /* of each stack in the sample at hand */
    uint64_t stacks;
    double unwatched; /* seconds for which the target ran on while one sample took far too long */
    double due;       /* of the next sample; 0 before the first */
    int timer;        /* the loop's own count whole milliseconds */
};

static void *take_stack(void *context, const struct walk *walk, const char *task)
{
    struct recorder *recorder = context;
    return samples_add(&recorder->samples, walk, task, recorder->weight);
}

static void repeat_stack(void *context, void *weight)
{
    const struct recorder *recorder = context;
    json_integer_set(weight, json_integer_value(weight) + recorder->weight);
}

static bool prepare(struct recorder *recorder, const struct recorder_options *options,
                    struct error *error)
{
    recorder->yields = !options->rate;
    recorder->totals.is_retranslated = target_discards_code(recorder->target);
    recorder->rate = recorder->totals.is_retranslated ? RETRANSLATED_RATE : DEFAULT_RATE;
    if (options->rate)
        recorder->rate = options->rate;
    struct sampler_options wanted = {
        .thread = options->thread ? &recorder->thread : NULL,
        .max_frames = options->max_frames ? options->max_frames : DEFAULT_MAX_FRAMES,
        .tasks = options->tasks,
        .process = options->process,
        .period = 1.0 / recorder->rate,
        .take = take_stack,
        .repeat = repeat_stack,
        .context = recorder,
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

static void plan_sample(struct recorder *recorder, double run_start)
{
    struct profile_totals so_far = recorder->totals;
    double now = task_now();
    so_far.seconds += now - run_start;
    if (recorder->yields)
        schedule_yield(&recorder->schedule, sampler_usual_cost(recorder->sampler),
                       profile_halted_share(&so_far), now);
    recorder->due = schedule_next(&recorder->schedule, now);
}

static bool take_sample(struct recorder *recorder, double run_start, struct error *error)
{
    struct sample sample;
    double start = task_now();
    double period = recorder->schedule.period + pace_usual_cost(&recorder->gaps);
    recorder->weight = profile_weight(period);
    bool taken = sampler_take(recorder->sampler, &sample, error);
    recorder->stacks += sample.stacks;
    recorder->totals.samples += sample.stacks > 0;
    recorder->totals.period_seconds += sample.stacks > 0 ? period : 0;
    recorder->totals.sampling_seconds += task_now() - start;
    recorder->totals.halted_seconds += sample.halted_seconds;
    double overrun = task_now() - start - sample.halted_seconds;
    if (overrun > fmax(2 * recorder->schedule.period, 0.1))
        recorder->unwatched += overrun;
    recorder->schedule.given_up = 0;
    plan_sample(recorder, run_start);
    pace_note(&recorder->gaps, fmax(recorder->schedule.given_up - sample.halted_seconds, 0));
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
        plan_sample(recorder, start);
    }
    bool going = true;
    while (going && is_running(recorder) && task_now() < end) {
        going = sleep_until(recorder, fmin(recorder->due, end), error);
        if (going && recorder->due < end && is_running(recorder))
            going = take_sample(recorder, start, error);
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
    profile->totals.is_uneven = recorder->unwatched > 0.1 * recorder->totals.seconds;
    bool named =
        samples_name(&recorder->samples, sampler_setting(recorder->sampler), profile, error);
    profile->stacks_seen = recorder->stacks;
    profile_settle(profile);
    return named;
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
        profile_warn_of_distortion(&profile.totals, &profile.warnings);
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
