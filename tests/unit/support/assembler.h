/* Assembles unwind tables. Bytes are written in hex, with spaces wherever they help. */
#ifndef TESTS_UNIT_SUPPORT_ASSEMBLER_H
#define TESTS_UNIT_SUPPORT_ASSEMBLER_H

#include "unwind/tables/dwarf/cfi.h"

struct section {
    uint8_t bytes[4096];
    size_t size;
    uint64_t address;
    uint8_t word_size;
    bool big_endian;
    bool is_debug_frame, is_64_bit;
};

struct section section_for(const struct arch *arch, uint64_t address);
struct span section_span(const struct section *section);
struct cfi_source section_source(const struct section *section);

void emit_hex(struct section *section, const char *hex);
void emit_uint(struct section *section, uint64_t value, size_t size);

/* `hex` is all that follows the id. Each gives the entry's offset. */
size_t emit_cie(struct section *section, const char *hex);
size_t emit_raw_fde(struct section *section, size_t cie, const char *hex);
/* For a CIE without augmentation. */
size_t emit_fde(struct section *section, size_t cie, uint64_t start, uint64_t size,
                const char *instructions);

#endif
