/* What the unwinder may use of one file, as plain data at the file's own addresses. */
#ifndef UNWIND_CONTENTS_H
#define UNWIND_CONTENTS_H

#include "unwind/cursor.h"

#include <stdatomic.h>

struct cfi_table;
struct pdr_table;

struct segment {
    uint64_t address, size; /* in memory */
    struct span bytes;      /* the part that we hold, which may be shorter, or start later */
    bool executable, writable;
};

struct symbol {
    uint64_t address; /* of the code: no instruction-set bits, and not a function descriptor */
    uint64_t size;    /* for a label without one, how far its code reaches */
    const char *name;
    uint8_t isa;
    uint8_t local_entry; /* bytes to the entry that calls from the same module use */
    bool sized;          /* the file gave the size */
    bool is_stub;        /* of the PLT, and named like "puts@plt" */
};

/* Parts cost time to index, so each is made when it is first needed. */
enum part {
    PART_TABLES = 1,      /* eh_frame, sframe, exidx */
    PART_DEBUG_FRAME = 2, /* debug_frame, perhaps from a separate file */
    PART_SYMBOLS = 4,     /* symbols */
    PART_PDR = 8,         /* pdr, which takes its lengths from the symbols */
};

/* A part's fields may be read once its bit is in `ready`, and never change after that. */
struct contents {
    const struct segment *segments;
    size_t segment_count;
    uint64_t entry;        /* of the code, as in a symbol */
    struct span constants; /* .rodata, which may share a segment with the code */
    bool big_endian;
    uint32_t flags; /* e_flags */

    atomic_uint ready;
    const struct cfi_table *eh_frame; /* NULL if the file has none */
    const struct cfi_table *debug_frame;
    struct span sframe, exidx;
    const struct pdr_table *pdr;
    const struct symbol *symbols; /* of code; by address, with the best name for each */
    size_t symbol_count;
};

static inline bool contents_ready(const struct contents *contents, unsigned parts)
{
    return (atomic_load_explicit(&contents->ready, memory_order_acquire) & parts) == parts;
}

/* Each gives NULL, or an empty span, where nothing covers `address`. */
const struct segment *contents_segment_at(const struct contents *contents, uint64_t address);
const struct symbol *contents_symbol_at(const struct contents *contents, uint64_t address);
const struct symbol *contents_symbol_after(const struct contents *contents, uint64_t address);
/* The bytes from `address` to the end of what its segment holds. */
struct span contents_bytes_at(const struct contents *contents, uint64_t address);

/* What the file says of memory that is never written. All of it, or false. */
bool contents_read_constant(const struct contents *contents, uint64_t address, void *bytes,
                            size_t size);

#endif
