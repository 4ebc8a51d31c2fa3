/* SFrame, versions 1 to 3. It needs no index. Addresses are the file's own. */
#ifndef UNWIND_TABLES_SFRAME_H
#define UNWIND_TABLES_SFRAME_H

#include "unwind/arch.h"
#include "unwind/contents.h"

enum { SFRAME_SEGMENT_TYPE = 0x6474e554 }; /* PT_GNU_SFRAME */

/* The row at `address`, from `contents->sframe`. The format tells only of the CFA, the return
 * address and the frame pointer, so rows are `partial`. */
enum lookup sframe_find_row(const struct contents *contents, const struct arch *arch,
                            uint64_t address, struct row *row, struct damage *damage);

/* The start of the function that covers `address`. */
bool sframe_find_start(const struct contents *contents, const struct arch *arch, uint64_t address,
                       uint64_t *start);

#endif
