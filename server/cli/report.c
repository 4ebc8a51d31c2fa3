#include "server/cli/report.h"

#include <inttypes.h>

void report_error(const struct error *error)
{
    if (error->kind != ERROR_CANCELLED)
        report("%s", error->message);
}

void report_figures(const struct figures *figures)
{
    const struct stub_stats *stats = &figures->stats;
    if (figures->are_taken)
        report("%" PRIu64 " packets, %" PRIu64 " round trips, %" PRIu64
               " bytes, halted for %.1f ms",
               stats->packets, stats->round_trips, stats->bytes, stats->halted_seconds * 1e3);
}
