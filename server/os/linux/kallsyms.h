/* The kernel's own table of symbols, found in its memory by the table's shape. */
#ifndef SERVER_OS_LINUX_KALLSYMS_H
#define SERVER_OS_LINUX_KALLSYMS_H

#include "server/os/linux/reader.h"

struct kernel_symbol {
    uint64_t address;
    uint32_t name; /* its offset in `names`, where the letter of its type comes just before */
};

/* Zero is empty. */
struct kallsyms {
    struct kernel_symbol *symbols; /* by address, and the best name for each first */
    size_t count;
    char *names;
    uint64_t place; /* of the table of addresses */
};

/* By the source's map. False if there is none, or if the reader fails. */
bool kallsyms_find(struct guest_reader *reader, struct kallsyms *found);
void kallsyms_free(struct kallsyms *kallsyms);

/* NULL if there is none of that name. */
const struct kernel_symbol *kallsyms_named(const struct kallsyms *kallsyms, const char *name);

/* In kallsyms_tables.c: reads the tables around an address that lies among the offsets. */
bool kallsyms_read(struct guest_reader *reader, uint64_t within, bool falls,
                   struct kallsyms *found);

#endif
