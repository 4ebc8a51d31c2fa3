/* Page tables. Each processor describes its formats, and one walk serves them all. */
#ifndef UNWIND_PAGING_H
#define UNWIND_PAGING_H

#include "unwind/attempt.h"

enum { LEVEL_LIMIT = 5, FORMAT_LIMIT = 3 };

struct table_entry {
    enum { ENTRY_INVALID, ENTRY_TABLE, ENTRY_PAGE } kind;
    uint64_t address;   /* physical; a page's may have other bits below its size */
    uint8_t index_bits; /* of the next table, where the entry tells; otherwise 0 */
};

struct table_format {
    uint8_t entry_size;
    bool is_big_endian;   /* even though the data is not */
    uint8_t address_bits; /* that the tables translate */
    uint8_t level_count, index_bits[LEVEL_LIMIT];
    /* Where the system keeps its own copy of a last entry that it has hidden from the processor, so
     * many bytes earlier. Its lowest bit says that the page is there. */
    uint16_t copy_distance;
    struct table_entry (*decode)(uint64_t entry, unsigned levels_below);
};

struct page_table {
    struct table_format format;
    uint64_t root;
};

/* Addresses that lie in one piece in physical memory. */
struct stretch {
    uint64_t start, size, physical;
};

/* How a kernel sees memory. Zero is no map. */
struct kernel_map {
    uint64_t lowest;      /* of its addresses; processes lie below */
    uint64_t image;       /* an address below the constants of its image, and not far */
    struct stretch fixed; /* what needs no table */
    uint64_t root;        /* 0 where no register tells */
    bool borrows_root;    /* from a process, which may end */
    /* Those that it and its processes may have. Tables of one lead nowhere as another. */
    struct table_format formats[FORMAT_LIMIT];
    uint8_t format_count;
};

/* The attempt's view reads physical memory. Gives what is left of the page from `address` on, or
 * false if none is present there. */
bool paging_translate(struct attempt *attempt, const struct table_format *format, uint64_t root,
                      uint64_t address, struct stretch *rest);

#endif
