#include "server/target/pace.h"

#include <math.h>

/* The first sample opens the files, which may take seconds. */
static const double dearest_first = 5e-3;

void pace_note(struct pace *pace, double cost)
{
    pace->costs[pace->count % PACE_MEMORY] = pace->count ? cost : fmin(cost, dearest_first);
    pace->count++;
}

/* The median; of two in the middle, the higher. */
double pace_usual_cost(const struct pace *pace)
{
    size_t count = pace->count < PACE_MEMORY ? pace->count : PACE_MEMORY;
    double median = 0;
    for (size_t i = 0; i < count; i++) {
        size_t lower = 0;
        for (size_t j = 0; j < count; j++)
            lower += pace->costs[j] < pace->costs[i];
        if (lower <= count / 2)
            median = fmax(median, pace->costs[i]);
    }
    return median;
}
