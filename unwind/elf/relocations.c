#include "unwind/elf/relocations.h"

/* Sections may overlap. */
struct relocation_walk relocations_start(const struct elf_file *file)
{
    return (struct relocation_walk){
        .file = file, .sections_left = file->section_count, .budget = file->mapping.size};
}

bool relocations_next(struct relocation_walk *walk)
{
    const struct elf_file *file = walk->file;
    while (walk->entries_left == 0) {
        if (walk->sections_left == 0)
            return false;
        const Elf64_Shdr *section = &file->sections[--walk->sections_left];
        walk->table = elf_file_section_bytes(file, section);
        if ((section->sh_type != SHT_REL && section->sh_type != SHT_RELA) ||
            !(section->sh_flags & SHF_ALLOC) || walk->table.size > walk->budget)
            continue;
        walk->budget -= walk->table.size;
        walk->entry_size = (size_t)file->word_size * (section->sh_type == SHT_RELA ? 3 : 2);
        walk->entries_left = walk->table.size / walk->entry_size;
    }
    walk->relocation = cursor_over(walk->table.bytes + --walk->entries_left * walk->entry_size,
                                   walk->entry_size, file->big_endian);
    return true;
}
