/* What samples of a target have cost lately. It outlasts a sampler, so that a client that asks for
 * one short slice after another gets the rate of one long profile. */
#ifndef SERVER_TARGET_PACE_H
#define SERVER_TARGET_PACE_H

#include <stddef.h>

enum { PACE_MEMORY = 5 };

/* Starts out zeroed. */
struct pace {
    double costs[PACE_MEMORY]; /* seconds */
    size_t count;
};

void pace_note(struct pace *pace, double cost);

/* A cost that comes once, as for opening a library, does not count. 0 before the first sample. */
double pace_usual_cost(const struct pace *pace);
double pace_least_cost(const struct pace *pace);

#endif
