/* Functions that may have been folded into one, because their code is identical. The symbols alone
 * tell that they share an address; the debug information may still show one to be a mere alias. */
#ifndef UNWIND_ELF_TWINS_H
#define UNWIND_ELF_TWINS_H

#include "unwind/elf/symbol_table.h"

enum { TWIN_LIMIT = 256 };

struct twins {
    const struct symbol *symbols; /* they live as long as the image */
    size_t count;                 /* 0, or at least 2 */
};

/* It needs PART_SYMBOLS. */
struct twins twins_at(const struct image *image, uint64_t address);

/* A copy of `name` that lives as long as the image, and is the same each time as a rule. NULL when
 * out of memory. */
const char *twins_keep_name(struct image *image, const char *name);

/* Whether `name` is the symbol's, but for a clone's suffix, or for mangling that `name` lacks. */
bool symbol_answers_to(const char *symbol, const char *name);

/* For the index of symbols, which comes by rising address. It offers each symbol of an address, and
 * then closes the group. False when out of memory. */
bool twins_offer(struct image *image, const struct symbol_entry *entry, struct symbol symbol);
void twins_close_group(struct image *image, uint64_t address);

#endif
