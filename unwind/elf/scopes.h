/* Functions, and the calls inlined into them, in a unit's tree of entries. */
#ifndef UNWIND_ELF_SCOPES_H
#define UNWIND_ELF_SCOPES_H

#include "unwind/elf/debug_info.h"
#include "unwind/elf/spelling.h"

enum { SCOPE_DEPTH_LIMIT = 256 };

/* A function, and then each call that is inlined into the one before. */
struct scopes {
    Dwarf_Die entries[SCOPE_DEPTH_LIMIT];
    size_t count;
};

/* Maps the code of the unit's functions to the offsets of their entries, and sorts the result. */
void scopes_index_functions(struct debug_info *info, Dwarf_Die *root, struct ranges *functions);

/* Finds none if no function covers `address`. */
void scopes_find(struct debug_info *info, const struct ranges *functions, uint64_t address,
                 struct scopes *scopes);

/* Spells a scope's function as its symbol would be spelled. `symbol` is that of an out-of-line
 * function, or NULL. False if the function has no name. */
bool scopes_spell(struct debug_info *info, Dwarf_Die *scope, const char *symbol,
                  struct spelling *spelling);

#endif
