#include "unwind/elf/generated.h"

#include "unwind/elf/private.h"

#include <stdlib.h>

enum { SECTION_LIMIT = 4096 };

static const struct relocation_form *form_of(const struct elf_abi *abi, uint64_t type)
{
    for (const struct relocation_form *form = abi->relocations; form && form->size; form++) {
        if (form->type == type)
            return form;
    }
    return NULL;
}

static void store(uint8_t *bytes, size_t size, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

/* False if an entry is damaged or of an unknown form. */
static bool relocate(struct image *image, const Elf64_Shdr *list, const Elf64_Shdr *section)
{
    struct elf_file *file = &image->file;
    struct symbol_table symbols = symbol_table_by_section(file, SHT_SYMTAB);
    struct span stored = elf_file_section_bytes(file, list);
    struct cursor entries = cursor_over(stored.bytes, stored.size, file->big_endian);
    size_t room = elf_file_section_bytes(file, section).size;
    unsigned type_bits = file->word_size == 8 ? 32 : 8;
    while (cursor_left(&entries)) {
        uint64_t offset = cursor_uint(&entries, file->word_size);
        uint64_t info = cursor_uint(&entries, file->word_size), symbol = info >> type_bits;
        uint64_t addend = list->sh_type == SHT_RELA ? cursor_uint(&entries, file->word_size) : 0;
        const struct relocation_form *form = form_of(image->abi, info - (symbol << type_bits));
        if (entries.failed || !form || symbol >= symbol_table_count(&symbols) || offset > room ||
            form->size > room - offset)
            return false;
        uint8_t *place = file->mapping.bytes + section->sh_offset + offset;
        if (list->sh_type == SHT_REL)
            addend = bytes_to_uint(place, form->size, file->big_endian);
        store(place, form->size, file->big_endian,
              symbol_table_entry(&symbols, (size_t)symbol).value + addend -
                  (form->is_relative ? section->sh_addr + offset : 0));
    }
    return true;
}

static bool is_placed_code(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_EXECINSTR && section->sh_addr && section->sh_size;
}

bool generated_link(struct image *image)
{
    enum { LIST_LIMIT = 64 };
    struct elf_file *file = &image->file;
    image_identify(image);
    file->section_count = file->section_count < SECTION_LIMIT ? file->section_count : SECTION_LIMIT;
    free(file->segments);
    file->segment_count = 0;
    if (!(file->segments = calloc(file->section_count + 1, sizeof *file->segments)))
        return false;
    for (size_t i = 0, lists = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (is_placed_code(section))
            file->segments[file->segment_count++] = (Elf64_Phdr){.p_type = PT_LOAD,
                                                                 .p_flags = PF_R | PF_X,
                                                                 .p_vaddr = section->sh_addr,
                                                                 .p_memsz = section->sh_size};
        if (file->header.e_type != ET_REL || section->sh_info >= file->section_count ||
            (section->sh_type != SHT_REL && section->sh_type != SHT_RELA))
            continue;
        /* A table that is only half relocated would give wrong answers. */
        Elf64_Shdr *table = &file->sections[section->sh_info];
        if (!(table->sh_flags & SHF_EXECINSTR) &&
            (++lists > LIST_LIMIT || !relocate(image, section, table)))
            table->sh_size = 0;
    }
    return true;
}
