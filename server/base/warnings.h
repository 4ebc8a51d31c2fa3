/* The `warnings` of a result, each said once. One that cannot be stored is dropped. */
#ifndef SERVER_BASE_WARNINGS_H
#define SERVER_BASE_WARNINGS_H

#include "server/base/error.h"

#include <jansson.h>

/* Both are UTF-8. */
struct warning {
    char *kind, *message;
};

/* It is empty when zeroed. */
struct warnings {
    struct warning *items;
    size_t count;
};

PRINTF_LIKE(3) void warn(struct warnings *warnings, const char *kind, const char *format, ...);

/* Copies, so that the two lists may then be used on different threads. */
void warnings_append(struct warnings *warnings, const struct warnings *more);

/* Frees them, and leaves the list empty. */
void warnings_clear(struct warnings *warnings);

/* To standard error. */
void warnings_print(const struct warnings *warnings);

/* NULL when out of memory. */
json_t *warnings_to_json(const struct warnings *warnings);
/* Adds those of a server's result, which need not be trusted, and may be NULL. */
void warnings_from_reply(struct warnings *warnings, const json_t *reply);

#endif
