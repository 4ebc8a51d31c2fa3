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

void schedule_yield(struct schedule *schedule, double cost, double halted_share, double now)
{
    double aim = halted_share > halted_too_long ? halted_aim / 2 : halted_aim;
    schedule->period = fmax(schedule->least_period, cost / aim);
    schedule->slot = fmax(schedule->slot, now); /* no delay is made up for */
    schedule->periods++;
    schedule->period_sum += schedule->period;
    schedule->period_squares += schedule->period * schedule->period;
}

/* The standard deviation of the periods exceeds their mean. */
bool schedule_is_uneven(const struct schedule *schedule)
{
    return schedule->periods * schedule->period_squares >
           2 * schedule->period_sum * schedule->period_sum;
}

double schedule_next(struct schedule *schedule, double now)
{
    double period = schedule->period, chance = erand48(schedule->random);
    double slot = fmax(schedule->slot, now - period - longest_arrears);
    schedule->slot = slot + period;
    double due = slot + chance * period;
    return due > now ? due : now + (0.5 + chance) * least_run * period;
}
