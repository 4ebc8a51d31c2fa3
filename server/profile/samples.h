/* Stacks as addresses, each distinct one stored once with its weight. */
#ifndef SERVER_PROFILE_SAMPLES_H
#define SERVER_PROFILE_SAMPLES_H

#include "unwind/walk.h"

#include <jansson.h>

/* A frame together with the one that it called, which tells what tail calls lie between. */
struct site {
    struct frame frames[2]; /* the callee first, if there is one; each holds its module */
    size_t frame_count;
    struct cause *cause; /* if the site's own frame is a boundary; only the name */
};

enum { KEY_TASK /* 0 for none */, KEY_END_REASON, KEY_SITES };

struct samples {
    struct site *sites;
    size_t site_count, site_capacity;
    json_t *site_numbers;
    json_t *task_numbers; /* by name, counted from 1 */
    /* The keys are arrays of uint32_t: the parts below, with site numbers outermost first. */
    json_t *counts;
    uint32_t *key; /* room for the longest */
    size_t max_frames;
};

/* False when out of memory. Free it even then. */
bool samples_init(struct samples *samples, size_t max_frames);
void samples_free(struct samples *samples);

/* Gives the stack's weight so far, which is borrowed; NULL when out of memory. */
json_t *samples_add(struct samples *samples, const struct walk *walk, const char *task,
                    json_int_t weight);

#endif
