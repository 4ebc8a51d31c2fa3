/* Where twins or overlays share an address, the debug information describes several functions
 * there, or has lost the address of all but one. So these are found by their symbols' names. */
#ifndef UNWIND_DEBUGINFO_DEFINITIONS_H
#define UNWIND_DEBUGINFO_DEFINITIONS_H

#include "unwind/debuginfo/names_state.h"
#include "unwind/elf/twins.h"

enum definition_kind {
    DEFINITION_NONE,
    DEFINITION_BARE,      /* the compiler folded it, and left it no lines or calls */
    DEFINITION_DISPLACED, /* the linker folded it, and cleared its addresses */
    DEFINITION_PLACED,
};

struct definition {
    const struct symbol *symbol; /* NULL if the linker has dropped it */
    const char *name;            /* the symbol's, or else the entry's */
    uint64_t start;
    enum definition_kind kind;
    const struct unit *unit; /* these two unless there is none */
    Dwarf_Die entry;
};

struct definitions {
    struct definition items[TWIN_LIMIT];
    size_t count;
};

/* The functions that the code at `address` may be, the likeliest first. It gives none where the
 * address alone leads to the right one. */
void definitions_find(struct names_state *state, uint64_t address, struct definitions *found);

/* The one that is known to have been called by the name `twin`, which may be NULL; or else NULL. */
const struct definition *definitions_choose(const struct definitions *found, const char *twin);

#endif
