/* What a link to a stub has cost so far. */
#ifndef SERVER_STUB_STATS_H
#define SERVER_STUB_STATS_H

#include <stdint.h>

struct stub_stats {
    uint64_t packets, round_trips, bytes, cache_hits, cache_misses;
    double halted_seconds;
};

#endif
