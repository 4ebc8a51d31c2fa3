/* Parts of a `backtrace` result, as the Debug Adapter Protocol spells them. The arguments are
 * borrowed; the result is the caller's, or NULL when out of memory. */
#ifndef SERVER_DAP_FRAME_H
#define SERVER_DAP_FRAME_H

#include "server/target/target.h"

struct origin {
    bool lines_from_0, columns_from_0;
};

/* Stack frames, still without an id. */
json_t *frame_to_dap(const json_t *frame, struct origin origin);
json_t *ending_to_dap(const json_t *end);

/* A list of variables, which is empty if `frame` is NULL. */
json_t *registers_to_dap(const json_t *frame);

/* Bodies for `exceptionInfo`. */
json_t *cause_to_dap(const json_t *cause);
json_t *signal_to_dap(const struct stop *stop);

#endif
