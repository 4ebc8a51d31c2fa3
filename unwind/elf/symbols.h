/* An image's symbols, from all of its tables. */
#ifndef UNWIND_ELF_SYMBOLS_H
#define UNWIND_ELF_SYMBOLS_H

#include "unwind/elf/symbol_table.h"

enum { SYMBOL_TABLE_COUNT = 2 };

/* Goes through every defined symbol. One that is in two tables comes twice. */
struct symbol_walk {
    struct symbol_table tables[SYMBOL_TABLE_COUNT];
    size_t table, index;
    const char *prefix; /* may be set after the start, to pass quickly over all other names */
};

/* False when out of memory. */
bool symbols_start(struct symbol_walk *walk, struct image *image);
bool symbols_next(struct symbol_walk *walk, struct symbol_entry *entry);

/* Whether `symbol` is `name`, in any version. */
bool symbol_is_named(const char *symbol, const char *name);

/* False unless `entry` names code. A label's size is all the room left in its section. */
bool symbols_describe(const struct image *image, const struct symbol_entry *entry,
                      struct symbol *symbol);

/* Makes PART_SYMBOLS. False when out of memory. */
bool symbols_index(struct image *image);

#endif
