/* When to sample. Time is cut into slots, and each sample falls at a random point of its own slot,
 * so the rate is exact, and yet no rhythm of the target's can lock to it. Nothing here waits. */
#ifndef SERVER_PROFILE_SCHEDULE_H
#define SERVER_PROFILE_SCHEDULE_H

#include <stdbool.h>

struct schedule {
    double period, least_period;
    double slot; /* the start of the next */
    unsigned short random[3];
    double periods, period_sum, period_squares; /* of those that it has yielded to */
};

void schedule_init(struct schedule *schedule, unsigned rate, double now);

/* Fits the period to what a sample costs the target, given the share of time halted so far. */
void schedule_yield(struct schedule *schedule, double cost, double halted_share, double now);
/* Whether that has given some stretches of time much more weight than others. */
bool schedule_is_uneven(const struct schedule *schedule);

/* The time of the next sample, given that the last one ended `now`. */
double schedule_next(struct schedule *schedule, double now);

#endif
