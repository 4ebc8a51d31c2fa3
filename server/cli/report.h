/* What a command has to say of its results, on standard error. */
#ifndef SERVER_CLI_REPORT_H
#define SERVER_CLI_REPORT_H

#include "server/base/log.h"

#include <jansson.h>

/* Says nothing of a cancellation, which the user asked for. */
void report_error(const struct error *error);

/* The `warnings` of a result, and the result of `stats`. Both take NULL. */
void report_warnings(const json_t *result);
void report_stats(const json_t *stats);

#endif
