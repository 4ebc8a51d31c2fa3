/* The only change that we ever make to a target's state, other than a breakpoint. */
#ifndef RSP_WRITE_H
#define RSP_WRITE_H

#include "rsp/state.h"

/* Sets a register that the `g` reply holds, and succeeds once the stub shows the new value. One
 * register may select others, so all are fetched anew afterwards. `value` has the register's size
 * and the target's byte order. After a failure the write may or may not have happened. */
bool rsp_write_register(struct rsp_client *client, int64_t thread, const char *names,
                        struct rsp_bytes value, struct rsp_error *error);

#endif
