/* DWARF call frame information: .eh_frame and .debug_frame. Addresses are the file's own. */
#ifndef UNWIND_DWARF_CFI_H
#define UNWIND_DWARF_CFI_H

#include "unwind/arch.h"
#include "unwind/cursor.h"

struct cfi_source {
    struct span frames; /* may run on past the terminator, if only a segment is known */
    struct span header; /* .eh_frame_hdr; without a usable one we build an index */
    bool is_debug_frame;
    uint8_t word_size;
    bool big_endian;
    uint64_t text_address, data_address; /* bases of the textrel and datarel encodings */
    /* Linkers leave the entries of discarded functions at address 0. Only one of this length is
     * kept there: the size of the function that really starts at 0, or 0 if none does. */
    uint64_t size_at_zero;
};

/* Immutable, so threads may share it. It borrows the source's bytes. */
struct cfi_table;

/* NULL only when out of memory. Damaged entries are left out, and look-ups that miss say so. */
struct cfi_table *cfi_table_new(const struct cfi_source *source);
void cfi_table_free(struct cfi_table *table);

/* The address of .eh_frame according to its header, for a file without section headers. */
bool cfi_frames_address(struct span header, uint8_t word_size, bool big_endian, uint64_t *address);

/* The range [start, end) of the entry that covers `address`. */
bool cfi_find_range(const struct cfi_table *table, uint64_t address, uint64_t *start,
                    uint64_t *end);

/* Allocates nothing. `row` is meaningful only on LOOKUP_FOUND. */
enum lookup cfi_find_row(const struct cfi_table *table, const struct arch *arch, uint64_t address,
                         struct row *row, struct damage *damage);

#endif
