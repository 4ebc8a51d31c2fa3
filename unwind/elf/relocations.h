/* A file's dynamic relocations, from the end, since a large library begins with very many that are
 * only relative. */
#ifndef UNWIND_ELF_RELOCATIONS_H
#define UNWIND_ELF_RELOCATIONS_H

#include "unwind/elf/file.h"

struct relocation_walk {
    struct cursor relocation; /* the one at hand */
    const struct elf_file *file;
    size_t sections_left, budget;
    struct span table;
    size_t entries_left, entry_size;
};

struct relocation_walk relocations_start(const struct elf_file *file);
bool relocations_next(struct relocation_walk *walk);

#endif
