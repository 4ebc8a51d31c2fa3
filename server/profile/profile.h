/* A profile with names: what the writers draw, and what the method `profile` gives as JSON. */
#ifndef SERVER_PROFILE_PROFILE_H
#define SERVER_PROFILE_PROFILE_H

#include "server/base/error.h"
#include "server/base/warnings.h"
#include "unwind/arena.h"

#include <jansson.h>
#include <stdint.h>

struct profile_totals {
    uint64_t samples; /* each has a stack for one thread or more */
    double seconds, halted_seconds;
    double sampling_seconds; /* from asking for each halt to ending it */
    double period_seconds;   /* that the samples stand for */
    bool is_uneven;          /* some stretches of time have no samples */
    bool is_retranslated;    /* each sample threw away an emulator's translated code */
};

double profile_halted_share(const struct profile_totals *totals);
/* Whether the sampling itself has changed the shares. The second explains that. */
bool profile_is_distorted(const struct profile_totals *totals);
void profile_warn_of_distortion(const struct profile_totals *totals, struct warnings *warnings);

/* The texts are UTF-8, but not to be trusted. */
struct profile_frame {
    const char *name;
    const char *kind;          /* as in a backtrace, "task", or "cut" for missing outer frames */
    const char *module, *file; /* may be NULL */
    bool guess;
};

struct profile {
    struct profile_totals totals;
    struct profile_frame *frames; /* by number */
    size_t frame_count, frame_capacity;
    struct arena texts; /* of those */
    json_t *frame_numbers;
    json_t *stacks;       /* a tally of arrays of frame numbers, outermost first */
    uint64_t stack_total; /* the sum of that tally */
    uint64_t stacks_seen;
    struct warnings warnings;
    uint32_t *path; /* the stack that is being added */
    size_t path_length, path_capacity;
};

/* What gives false or NULL here without an error is out of memory. Free it even then. */
bool profile_init(struct profile *profile);
void profile_free(struct profile *profile);

bool profile_intern(struct profile *profile, const struct profile_frame *frame, uint32_t *number);
/* A stack is added frame by frame, outermost first, and then closed. */
bool profile_push(struct profile *profile, uint32_t frame);
bool profile_close_stack(struct profile *profile, json_int_t weight);

/* The rate may change with what the target does, as when it starts threads. So a stack is added
 * with the weight of the period that it stands for. Once all are there, the second turns those into
 * counts whose sum is `stacks_seen`. At an even rate, each is then how often its stack was seen. */
json_int_t profile_weight(double period);
void profile_settle(struct profile *profile);

json_t *profile_to_json(const struct profile *profile);
/* Adds a result of profile_to_json(), which need not be trusted, to one that is yet to be settled.
 * Its warnings of distortion are left out, since they do not hold for the sum. */
bool profile_merge(struct profile *profile, json_t *result, struct error *error);

#endif
