/* Functions, and the calls inlined into them, in a unit's tree of entries. */
#ifndef UNWIND_DEBUGINFO_SCOPES_H
#define UNWIND_DEBUGINFO_SCOPES_H

#include "unwind/debuginfo/debug_info.h"
#include "unwind/elf/ranges.h"
#include "unwind/elf/spelling.h"

enum { SCOPE_DEPTH_LIMIT = 256 };

/* A function, and then each call that is inlined into the one before. */
struct scopes {
    Dwarf_Die entries[SCOPE_DEPTH_LIMIT];
    size_t count;
};

struct functions {
    Dwarf *dwarf;             /* that holds their entries */
    struct ranges ranges;     /* to the offsets of those */
    struct array definitions; /* the offset of each function's entry, with code or without */
};

/* Fills in a zeroed `functions` for the unit at `root`. */
void scopes_index_functions(struct debug_info *info, Dwarf_Die *root, struct functions *functions);

/* Both find none if no function covers `address`. */
bool scopes_find_function(struct debug_info *info, const struct functions *functions,
                          uint64_t address, Dwarf_Die *function);
void scopes_find(struct debug_info *info, const struct functions *functions, uint64_t address,
                 struct scopes *scopes);

void scopes_find_within(struct debug_info *info, const Dwarf_Die *function, uint64_t address,
                        struct scopes *scopes);

/* DW_AT_decl_line or the like, of a function or of what it is an instance of; else UINT64_MAX. */
uint64_t scopes_declared(struct debug_info *info, Dwarf_Die *function, unsigned name);

/* Whether entries with this tag merely group the code of a function. */
bool scopes_is_block(int tag);
bool scopes_is_class(int tag);
bool scopes_is_of_c(Dwarf_Die *entry);

/* Goes to what the entry is an instance or the definition of, if there is such a thing. */
bool scopes_step_to_origin(struct debug_info *info, Dwarf_Die *entry);

/* The name that the linker knows a function by, or NULL. */
const char *scopes_symbol_name(struct debug_info *info, Dwarf_Die *function);

/* Spells a scope's function as its symbol would be spelled. `symbol` is that of an out-of-line
 * function, or NULL. False if the function has no name. */
bool scopes_spell(struct debug_info *info, Dwarf_Die *scope, const char *symbol,
                  struct spelling *spelling);

#endif
