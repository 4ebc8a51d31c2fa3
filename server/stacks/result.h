/* A backtrace as the result of the method `backtrace`. */
#ifndef SERVER_STACKS_RESULT_H
#define SERVER_STACKS_RESULT_H

#include "server/stacks/backtrace.h"

/* Its lists of frames are frozen rows (json_rows.h). NULL when out of memory. */
json_t *backtrace_to_json(const struct backtrace *backtrace);

#endif
