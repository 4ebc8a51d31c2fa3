/* DWARF call frame information: .eh_frame and .debug_frame. Addresses are the file's own. */
#ifndef UNWIND_TABLES_DWARF_CFI_H
#define UNWIND_TABLES_DWARF_CFI_H

#include "unwind/arch.h"
#include "unwind/cursor.h"

struct cfi_source {
    struct span frames; /* may run on past the terminator, if only a segment is known */
    struct span header; /* .eh_frame_hdr; without a usable one we build an index */
    /* Where `frames` start out as zeros and cfi_fill() brings in what each look-up needs, the same
     * bytes again. Such a source has a header for which cfi_header_has_table() holds. */
    uint8_t *unfilled;
    uint8_t *unfilled_header; /* likewise for that table, of such a source; may be NULL */
    bool is_debug_frame;
    uint8_t word_size;
    bool big_endian;
    uint64_t text_address, data_address; /* bases of the textrel and datarel encodings */
    /* Linkers leave the entries of discarded functions at address 0. Only one of this length is
     * kept there: the size of the function that really starts at 0, or 0 if none does. */
    uint64_t size_at_zero;
};

/* Immutable, so threads may share it, unless it is `unfilled`. It borrows the source's bytes. */
struct cfi_table;

/* NULL only when out of memory. Damaged entries are left out, and look-ups that miss say so. */
struct cfi_table *cfi_table_new(const struct cfi_source *source);
void cfi_table_free(struct cfi_table *table); /* takes NULL */

/* The address of .eh_frame according to its header, for a file without section headers. */
bool cfi_frames_address(struct span header, uint8_t word_size, bool big_endian, uint64_t *address);

bool cfi_header_has_table(struct span header, uint8_t word_size, bool big_endian);

/* Gives false if the bytes are not to be had, or not yet. */
typedef bool cfi_reader(void *context, uint64_t address, void *bytes, size_t size);

/* Brings in the entries that a look-up of `address` reads, if the source is `unfilled`. */
void cfi_fill(const struct cfi_table *table, uint64_t address, cfi_reader *read, void *context);

/* The range [start, end) of the entry that covers `address`. */
bool cfi_find_range(const struct cfi_table *table, uint64_t address, uint64_t *start,
                    uint64_t *end);

/* Allocates nothing. `row` is meaningful only on LOOKUP_FOUND. */
enum lookup cfi_find_row(const struct cfi_table *table, const struct arch *arch, uint64_t address,
                         struct row *row, struct damage *damage);

#endif
