/* The procedure descriptors (.pdr) of MIPS o32. Addresses are the file's own. */
#ifndef UNWIND_TABLES_PDR_H
#define UNWIND_TABLES_PDR_H

#include "unwind/arch.h"
#include "unwind/contents.h"

struct pdr_source {
    struct span records;
    bool big_endian;
    /* A record has no length. This gives the furthest that a function which begins at `start` can
     * reach, or 0 if there is no code at `start`. */
    uint64_t (*function_limit)(const void *context, uint64_t start);
    const void *context;
};

/* Immutable, and borrows the records. NULL only when out of memory. Free it with free(). */
struct pdr_table *pdr_table_new(const struct pdr_source *source);

/* The row for the body of the function at `address`, from `contents->pdr`. */
enum lookup pdr_find_row(const struct contents *contents, const struct arch *arch, uint64_t address,
                         struct row *row, struct damage *damage);

/* The start of the function that covers `address`. */
bool pdr_find_start(const struct contents *contents, const struct arch *arch, uint64_t address,
                    uint64_t *start);

#endif
