/* Split DWARF, in its GNU and DWARF 5 forms: a unit's lines stay in a skeleton, and its entries lie
 * in a .dwo file or a .dwp package. */
#ifndef UNWIND_DEBUGINFO_SPLIT_H
#define UNWIND_DEBUGINFO_SPLIT_H

#include "unwind/debuginfo/debug_info.h"

bool split_is_skeleton(Dwarf_Die *root);

/* The root of the skeleton's other half. False, with a warning, if that cannot be found. */
bool split_find_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *root);

/* Shows `visit` the root of each unit from `*next` on, or of its other half, until it gives false.
 * Those that it has passed are only borrowed. */
void split_visit_units(struct debug_info *info, uint64_t *next,
                       bool (*visit)(void *context, Dwarf_Die *root), void *context);

/* As debug_info_next_range(), for an entry of a split unit that has DW_AT_ranges. */
bool split_next_range(struct debug_info *info, Dwarf_Die *entry, struct range_walk *walk);

#endif
