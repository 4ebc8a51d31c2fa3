/* An expression: a name, and a path from it by `.`, `->`, `[N]`, `*` and `&`. */
#ifndef SERVER_VALUES_PATH_H
#define SERVER_VALUES_PATH_H

#include "server/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { EXPRESSION_LENGTH_LIMIT = 1024, PATH_STEP_LIMIT = 128 };

struct path_step {
    enum { PATH_NAME, PATH_MEMBER, PATH_INDEX, PATH_TARGET, PATH_ADDRESS } kind;
    size_t at, length; /* in the text; of a member, just its name */
    int64_t index;
};

/* The steps are in the order in which they apply, so the first is the name. */
struct value_path {
    const char *text; /* borrowed */
    struct path_step steps[PATH_STEP_LIMIT];
    size_t count;
};

/* Fails with ERROR_INVALID_PARAMS. */
bool path_parse(struct value_path *path, const char *text, struct error *error);

/* Gives false, with a message that names the place. */
PRINTF_LIKE(5)
bool path_fail(const struct value_path *path, size_t at, enum error_kind kind, struct error *error,
               const char *format, ...);

#endif
