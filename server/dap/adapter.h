/* The Debug Adapter Protocol: one editor, one target, and a view of its stacks. */
#ifndef SERVER_DAP_ADAPTER_H
#define SERVER_DAP_ADAPTER_H

#include "server/target/target.h"

/* Call it from a task. Serves standard input and output until the editor leaves or the task is
 * cancelled. By then a launched program has ended, and an attached target runs on. `defaults` has
 * the sysroot, debug directories and source map for a request that gives none. */
bool dap_serve(const struct attach_options *defaults, struct error *error);

#endif
