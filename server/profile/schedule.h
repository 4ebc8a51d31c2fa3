/* When to sample. Time is cut into slots, and each sample falls at a random point of its own slot,
 * so the rate is exact, and yet no rhythm of the target's can lock to it. Nothing here waits. */
#ifndef SERVER_PROFILE_SCHEDULE_H
#define SERVER_PROFILE_SCHEDULE_H

struct schedule {
    double period, least_period;
    double slot; /* the start of the next */
    unsigned short random[3];
    double given_up; /* seconds that are in no slot, since we were late; the owner clears it */
};

void schedule_init(struct schedule *schedule, unsigned rate, double now);

/* Fits the period to what a sample costs the target, given the share of time halted so far. */
void schedule_yield(struct schedule *schedule, double cost, double halted_share, double now);

/* The time of the next sample, given that the last one ended `now`. */
double schedule_next(struct schedule *schedule, double now);

#endif
