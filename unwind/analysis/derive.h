/* Turns the machine's state at the end of a path into a row. Each gives false if the CFA or the
 * return address is lost. */
#ifndef UNWIND_ANALYSIS_DERIVE_H
#define UNWIND_ANALYSIS_DERIVE_H

#include "unwind/analysis/machine.h"

/* For a path from a function's entry to pc. `link` is where the call left the return address.
 * `steady` names registers that the CFA should rest on rather than on SP, if they hold it. */
bool derive_at_pc(const struct machine *machine, uint8_t link, uint64_t steady, struct row *row);

/* For a path from pc out of the function, to `destination`. The row tells of the registers that
 * the ABI preserves, and with `all_registers`, of the others where it can. */
bool derive_at_exit(const struct machine *machine, struct value destination, bool all_registers,
                    struct row *row);

/* The same with all registers, for a routine that is known to have its return address in `link`. */
bool derive_at_return_through(const struct machine *machine, uint8_t link, struct row *row);

#endif
