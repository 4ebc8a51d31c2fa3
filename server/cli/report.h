/* What a command has to say of its results, on standard error. */
#ifndef SERVER_CLI_REPORT_H
#define SERVER_CLI_REPORT_H

#include "server/base/log.h"
#include "server/stub/stats.h"

/* What --stats asks for. */
struct figures {
    bool are_taken;
    struct stub_stats stats;
};

/* Says nothing of a cancellation, which the user asked for. */
void report_error(const struct error *error);

/* Says nothing if they were not taken. */
void report_figures(const struct figures *figures);

#endif
