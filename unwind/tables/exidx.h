/* The exception index of the ARM EHABI. Addresses are the file's own. */
#ifndef UNWIND_TABLES_EXIDX_H
#define UNWIND_TABLES_EXIDX_H

#include "unwind/arch.h"
#include "unwind/view.h"

/* The row for the body of the function at `address`, from `contents->exidx` and the extab entries
 * in its segments. CANTUNWIND and "refuse to unwind" mean no data, and give LOOKUP_NONE.
 * If the entry pops pc, that is the row's `return_slot`, and the row is `interrupted`. */
enum lookup exidx_find_row(const struct contents *contents, const struct arch *arch,
                           uint64_t address, struct row *row, struct damage *damage);

/* The same from an index in the target's memory, for an address there. */
bool exidx_find_live_row(struct attempt *attempt, struct address_range index, uint64_t address,
                         struct row *row);

/* The range of .ARM.extab entries that `index` points to: the lowest and highest first word. */
bool exidx_extab_range(struct span index, bool big_endian, uint64_t *first, uint64_t *last);

#endif
