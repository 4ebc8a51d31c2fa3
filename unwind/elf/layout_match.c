#include "unwind/elf/layout_match.h"

#include "unwind/elf/private.h"
#include "unwind/tables/dwarf/cfi.h"

#include <string.h>

static const Elf64_Shdr *next_loaded(const struct elf_file *file, size_t *index)
{
    while (*index < file->section_count) {
        const Elf64_Shdr *section = &file->sections[(*index)++];
        if (section->sh_flags & SHF_ALLOC && section->sh_size)
            return section;
    }
    return NULL;
}

static enum layout_match compare_sections(const struct elf_file *own, const struct elf_file *other)
{
    enum layout_match match = LAYOUT_DIFFERENT;
    bool lacks_code = false;
    for (size_t i = 0, j = 0;;) {
        const Elf64_Shdr *a = next_loaded(own, &i), *b = next_loaded(other, &j);
        if (!a || !b)
            return a == b ? match : LAYOUT_DIFFERENT;
        struct span held = elf_file_section_bytes(own, a), copy = elf_file_section_bytes(other, b);
        bool is_code = a->sh_flags & SHF_EXECINSTR && held.size;
        if (a->sh_addr != b->sh_addr || a->sh_size != b->sh_size ||
            (is_code && copy.size == held.size && memcmp(held.bytes, copy.bytes, held.size) != 0))
            return LAYOUT_DIFFERENT;
        lacks_code |= is_code && copy.size != held.size;
        match = lacks_code ? LAYOUT_SAME : LAYOUT_SAME_CODE;
    }
}

/* A function that begins inside one entry of the image's table and ends past it is out of place.
 * An entry may begin with a no-op before its function. */
static bool straddles(const struct cfi_table *table, uint64_t address, uint64_t size)
{
    enum { LEAD_IN = 8 };
    uint64_t start, end;
    return cfi_find_range(table, address, &start, &end) && address - start > LEAD_IN &&
           size > end - address;
}

enum layout_match layout_match(const struct image *image, const struct elf_file *debug_file)
{
    const struct elf_file *own = &image->file;
    enum layout_match match = own->header.e_entry == debug_file->header.e_entry
                                  ? compare_sections(own, debug_file)
                                  : LAYOUT_DIFFERENT;
    if (match != LAYOUT_SAME || !image->eh_frame.size)
        return match;
    /* The image's own table may be waiting for the symbols. */
    struct cfi_table *table = cfi_table_new(&(struct cfi_source){.frames = image->eh_frame,
                                                                 .header = image->eh_frame_header,
                                                                 .word_size = own->word_size,
                                                                 .big_endian = own->big_endian});
    if (!table)
        return LAYOUT_NO_MEMORY;
    struct symbol_table symbols = symbol_table_by_section(debug_file, SHT_SYMTAB);
    for (size_t i = 0; i < symbol_table_count(&symbols) && match == LAYOUT_SAME; i++) {
        struct symbol_entry entry = symbol_table_entry(&symbols, i);
        struct symbol code;
        if (entry.type == STT_FUNC && entry.defined &&
            image_code_address(image, entry.value, &code) &&
            straddles(table, code.address, entry.size))
            match = LAYOUT_DIFFERENT;
    }
    cfi_table_free(table);
    return match;
}
