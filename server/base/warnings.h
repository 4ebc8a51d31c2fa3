/* The `warnings` of a result: a JSON array of {kind, message}, each said once. A warning that
 * cannot be stored is dropped. */
#ifndef SERVER_BASE_WARNINGS_H
#define SERVER_BASE_WARNINGS_H

#include "server/base/error.h"

#include <jansson.h>

PRINTF_LIKE(3) void warn(json_t *warnings, const char *kind, const char *format, ...);

/* Copies, so that the two lists may then be used on different threads. */
void warnings_append(json_t *warnings, const json_t *more);

/* To standard error. It takes NULL. */
void warnings_print(const json_t *warnings);

#endif
