#include "server/profile/schedule.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* A short delay is made up for. After a long one, a burst would give one moment too much weight. */
static const double longest_arrears = 0.25;

/* Of a period: the target gets to run for about this long, however late we are. */
static const double least_run = 0.2;

void schedule_init(struct schedule *schedule, unsigned rate, double now)
{
    uint64_t seed = (uint64_t)(now * 1e9);
    *schedule = (struct schedule){.period = 1.0 / rate, .slot = now};
    for (size_t i = 0; i < sizeof schedule->random / sizeof *schedule->random; i++, seed >>= 16)
        schedule->random[i] = (unsigned short)seed;
}

double schedule_next(struct schedule *schedule, double now)
{
    double period = schedule->period, chance = erand48(schedule->random);
    double slot = fmax(schedule->slot, now - period - longest_arrears);
    schedule->slot = slot + period;
    double due = slot + chance * period;
    return due > now ? due : now + (0.5 + chance) * least_run * period;
}
