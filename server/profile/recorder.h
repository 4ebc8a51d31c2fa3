/* Samples a running target. Call these from a task. */
#ifndef SERVER_PROFILE_RECORDER_H
#define SERVER_PROFILE_RECORDER_H

#include "server/profile/profile.h"
#include "server/target/target.h"

enum { RATE_LIMIT = 10000 };

struct recorder;

/* All may be zero. */
struct recorder_options {
    unsigned rate;         /* samples a second; for 0, as many as leave the target its speed */
    const int64_t *thread; /* NULL for all */
    size_t max_frames;
    bool tasks;          /* the running task's name is the root of each stack */
    const char *process; /* NULL for all; it must outlive the recorder */
};

/* It holds a reference to the target, which it does not touch yet. NULL on failure. */
struct recorder *recorder_new(struct target *target, const struct recorder_options *options,
                              struct error *error);
void recorder_free(struct recorder *recorder); /* takes NULL */

/* Samples for so long, or until the target no longer runs. No failure loses the samples so far. */
bool recorder_run(struct recorder *recorder, double seconds, struct error *error);

struct profile_totals recorder_totals(const struct recorder *recorder);

/* Names the samples, and adds them to `profile`. The target may have gone. */
bool recorder_finish(struct recorder *recorder, struct profile *profile, struct error *error);

/* All of the above in one, as the method `profile`. A failure other than cancelling becomes a
 * warning once there are samples. */
json_t *record_profile(struct target *target, const struct recorder_options *options,
                       double seconds, struct error *error);

#endif
