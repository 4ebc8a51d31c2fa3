/* When to sample. Time is cut into slots, and each sample falls at a random point of its own slot,
 * so the rate is exact, and yet no rhythm of the target's can lock to it. Nothing here waits. */
#ifndef SERVER_PROFILE_SCHEDULE_H
#define SERVER_PROFILE_SCHEDULE_H

struct schedule {
    double period;
    double slot; /* the start of the next */
    unsigned short random[3];
};

void schedule_init(struct schedule *schedule, unsigned rate, double now);

/* The time of the next sample, given that the last one ended `now`. */
double schedule_next(struct schedule *schedule, double now);

#endif
