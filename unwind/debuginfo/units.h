/* From an address to its compilation unit.
 *
 * dwarf_addrdie() trusts .debug_aranges, which clang leaves out. We use it where it answers, and
 * read the other units' own ranges on the first miss. */
#ifndef UNWIND_DEBUGINFO_UNITS_H
#define UNWIND_DEBUGINFO_UNITS_H

#include "unwind/debuginfo/lines.h"
#include "unwind/debuginfo/scopes.h"
#include "unwind/elf/ranges.h"

struct unit {
    bool is_assembly;
    struct lines lines;
    struct functions functions;
};

/* Starts zeroed. */
struct units {
    struct array slots;
    struct ranges listed, unlisted; /* to slots */
    struct ranges listed_offsets;
    bool has_listed, has_unlisted;
};

/* With its lines and functions indexed. NULL if no unit covers `address`. */
const struct unit *units_find(struct units *units, struct debug_info *info, uint64_t address);

/* After units_find(). Shows `visit` the units that claim `address`, or all if that is NULL, until
 * it gives false. False if the budget did not allow that. */
bool units_visit(struct units *units, struct debug_info *info, const uint64_t *address,
                 bool (*visit)(const struct unit *unit, void *context), void *context);

void units_free(struct units *units);

#endif
