/* Linux's ORC tables for x86-64, searched in the target's memory. */
#ifndef UNWIND_TABLES_ORC_H
#define UNWIND_TABLES_ORC_H

#include "unwind/kernel.h"

enum orc_kind {
    ORC_NOTHING,
    ORC_CALL,
    ORC_REGISTERS, /* a struct pt_regs lies at the row's CFA */
    ORC_INTERRUPT, /* only what the processor has pushed lies there */
};

/* The row is set unless it gives ORC_NOTHING. */
enum orc_kind orc_find_row(struct attempt *attempt, const struct orc_table *table, uint64_t address,
                           struct row *row);

/* As kernel_calibrate_orc(). */
bool orc_calibrate(struct attempt *attempt, struct orc_table *table, uint64_t function);

#endif
