#include "server/target/pace.h"

#include <math.h>

/* The first sample opens the files, which may take seconds. */
static const double dearest_first = 5e-3;

void pace_note(struct pace *pace, double cost)
{
    pace->costs[pace->count % PACE_MEMORY] = pace->count ? cost : fmin(cost, dearest_first);
    pace->count++;
}

static size_t known_count(const struct pace *pace)
{
    return pace->count < PACE_MEMORY ? pace->count : PACE_MEMORY;
}

/* The highest that no more than `rank` others are below. */
static double cost_of_rank(const struct pace *pace, size_t rank)
{
    double found = 0;
    for (size_t i = 0; i < known_count(pace); i++) {
        size_t lower = 0;
        for (size_t j = 0; j < known_count(pace); j++)
            lower += pace->costs[j] < pace->costs[i];
        if (lower <= rank)
            found = fmax(found, pace->costs[i]);
    }
    return found;
}

double pace_usual_cost(const struct pace *pace)
{
    return cost_of_rank(pace, known_count(pace) / 2);
}

double pace_least_cost(const struct pace *pace)
{
    return cost_of_rank(pace, 0);
}
