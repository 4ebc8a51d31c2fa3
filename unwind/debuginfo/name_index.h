/* The variables and records that are declared outside functions, by their unqualified names. Few
 * files bring such an index, so this one is made as far as searches go. What a header repeats in
 * many units is listed once. */
#ifndef UNWIND_DEBUGINFO_NAME_INDEX_H
#define UNWIND_DEBUGINFO_NAME_INDEX_H

#include "unwind/debuginfo/debug_info.h"

/* Starts zeroed. */
struct name_index {
    struct array items;
    uint64_t *known; /* a hash table of what tells the items apart */
    size_t known_count, known_capacity;
    uint64_t next_unit, next_of_supplement; /* the offsets of the first that it lacks */
};

/* Shows `visit` the entries that may have this name, in their order, until it gives false. */
void name_index_visit(struct name_index *index, struct debug_info *info, const char *name,
                      bool (*visit)(void *context, Dwarf_Die *die), void *context);

void name_index_free(struct name_index *index);

#endif
