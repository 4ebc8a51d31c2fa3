/* Registers that qemu-system leaves out of its target description, and that its monitor prints:
 * x86's "idtbase" and "idtlimit". They are those of the first CPU, whose table all share as a rule.
 */
#ifndef RSP_MONITOR_REGISTERS_H
#define RSP_MONITOR_REGISTERS_H

#include "rsp/state.h"

/* Of one stop. Starts out zeroed. */
struct rsp_monitor_registers {
    bool wanted, answered, found;
    uint8_t values[2][8];
};

enum rsp_datum rsp_monitor_registers_peek(struct rsp_client *client, const char *names,
                                          struct rsp_bytes *value);
/* Asks the monitor, if a peek has wished for that. */
bool rsp_monitor_registers_fetch(struct rsp_client *client, struct rsp_error *error);

#endif
