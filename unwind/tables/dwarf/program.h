/* Runs the CFA instructions of an FDE and its CIE. */
#ifndef UNWIND_TABLES_DWARF_PROGRAM_H
#define UNWIND_TABLES_DWARF_PROGRAM_H

#include "unwind/tables/dwarf/entry.h"

/* DW_CFA_remember_state may nest deeper, but only so many states can then be restored. */
enum { REMEMBERED_STATE_LIMIT = 16 };

/* Makes the row for `address`, which the FDE covers. Gives NULL, or a static text that says what is
 * wrong with the instruction at `*offset` in the section. */
const char *program_run(const struct fde *fde, const struct arch *arch, uint64_t address,
                        struct row *row, uint64_t *offset);

#endif
