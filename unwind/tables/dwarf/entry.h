/* The entries of a call frame section: CIEs, and the FDEs that describe code with their help.
 * Each function gives NULL, or a static text that says what is wrong with the entry. */
#ifndef UNWIND_TABLES_DWARF_ENTRY_H
#define UNWIND_TABLES_DWARF_ENTRY_H

#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/dwarf/pointer.h"

struct entry {
    enum { ENTRY_EMPTY, ENTRY_CIE, ENTRY_FDE } kind;
    uint64_t cie_offset; /* of an FDE's CIE; not checked */
    struct cursor body;  /* what follows the id; it ends where the next entry begins */
};

struct cie {
    bool valid;
    uint64_t offset;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t address_size, segment_size;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct cursor instructions;
};

struct fde {
    struct cie cie;
    struct pointer_bases bases;
    uint64_t start, size;
    struct cursor instructions;
};

const char *entry_read(const struct cfi_source *source, uint64_t offset, struct entry *entry);

/* `fde` is zeroed or was filled from the same source: its CIE is read again only if it differs. */
const char *entry_read_fde(const struct cfi_source *source, const struct entry *entry,
                           struct fde *fde);

#endif
