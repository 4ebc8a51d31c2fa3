/* Parts of a backtrace, as the Debug Adapter Protocol spells them. The arguments are
 * borrowed; the result is the caller's, or NULL when out of memory. */
#ifndef SERVER_DAP_FRAME_H
#define SERVER_DAP_FRAME_H

#include "server/target/target.h"

struct origin {
    bool lines_from_0, columns_from_0;
};

/* Stack frames, still without an id. */
json_t *frame_to_dap(const struct named_frame *frame, bool with_source, struct origin origin);
json_t *ending_to_dap(const struct named_stack *stack);

/* Bodies for `exceptionInfo`. */
json_t *cause_to_dap(const struct named_cause *cause);
json_t *signal_to_dap(const struct stop *stop, const struct named_cause *cause); /* takes NULL */

#endif
