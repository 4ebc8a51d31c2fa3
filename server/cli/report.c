#include "server/cli/report.h"

#include "server/base/warnings.h"

void report_error(const struct error *error)
{
    if (error->kind != ERROR_CANCELLED)
        report("%s", error->message);
}

void report_warnings(const json_t *result)
{
    warnings_print(json_object_get(result, "warnings"));
}

static double figure(const json_t *stats, const char *name)
{
    return json_number_value(json_object_get(stats, name));
}

void report_stats(const json_t *stats)
{
    if (stats)
        report("%.0f packets, %.0f round trips, %.0f bytes, halted for %.1f ms",
               figure(stats, "packets"), figure(stats, "roundTrips"), figure(stats, "bytes"),
               figure(stats, "haltedMs"));
}
