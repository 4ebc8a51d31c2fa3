/* What farstack has to say for itself, on standard error. */
#ifndef SERVER_CLI_REPORT_H
#define SERVER_CLI_REPORT_H

#include "server/error.h"

#include <jansson.h>

/* One line, after the program's name. The arguments need not be trusted. */
PRINTF_LIKE(1) void report(const char *format, ...);

/* Says nothing of a cancellation, which the user asked for. */
void report_error(const struct error *error);

/* The `warnings` of a result, and the result of `stats`. Both take NULL. */
void report_warnings(const json_t *result);
void report_stats(const json_t *stats);

#endif
