#include "server/profile/schedule.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* A short delay is made up for. After a long one, a burst would give one moment too much weight. */
static const double longest_arrears = 0.25;

/* Of a period: the target gets to run for about this long, however late we are. */
static const double least_run = 0.2;

/* Of the time. A stub's work after our resume is not seen, so the aim is well below a tenth. */
static const double halted_aim = 0.05, halted_too_long = 0.08;

void schedule_init(struct schedule *schedule, unsigned rate, double now)
{
    uint64_t seed = (uint64_t)(now * 1e9);
    *schedule = (struct schedule){.period = 1.0 / rate, .least_period = 1.0 / rate, .slot = now};
    for (size_t i = 0; i < sizeof schedule->random / sizeof *schedule->random; i++, seed >>= 16)
        schedule->random[i] = (unsigned short)seed;
}

static void give_up_until(struct schedule *schedule, double time)
{
    schedule->given_up += fmax(time - schedule->slot, 0);
    schedule->slot = fmax(schedule->slot, time);
}

void schedule_yield(struct schedule *schedule, double cost, double halted_share, double now)
{
    double aim = halted_share > halted_too_long ? halted_aim / 2 : halted_aim;
    schedule->period = fmax(schedule->least_period, cost / aim);
    give_up_until(schedule, now); /* no delay is made up for */
}

double schedule_next(struct schedule *schedule, double now)
{
    double period = schedule->period, chance = erand48(schedule->random);
    give_up_until(schedule, now - period - longest_arrears);
    double due = schedule->slot + chance * period;
    schedule->slot += period;
    return due > now ? due : now + (0.5 + chance) * least_run * period;
}
