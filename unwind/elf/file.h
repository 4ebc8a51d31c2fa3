/* The headers of an ELF file, in the host's form. Immutable once read. */
#ifndef UNWIND_ELF_FILE_H
#define UNWIND_ELF_FILE_H

#include "unwind/elf/mapping.h"

#include <elf.h>

enum { BUILD_ID_LIMIT = 64 }; /* bytes */

struct elf_file {
    struct mapping mapping; /* zeroed for headers from a target's memory */
    uint8_t word_size;
    bool big_endian;
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    Elf64_Shdr *sections;
    size_t segment_count, section_count;
    struct span section_names;
};

/* After a failure of any of these, the file is as if closed. `name` is for messages. */
bool elf_file_open(struct elf_file *file, const char *path, struct image_error *error);
/* Takes over `bytes`, which come from malloc() and have room for one more. */
bool elf_file_adopt(struct elf_file *file, const char *name, uint8_t *bytes, size_t size,
                    struct image_error *error);
bool elf_file_from_headers(struct elf_file *file, uint8_t *bytes, size_t size, const char *name,
                           struct image_error *error);
void elf_file_close(struct elf_file *file);

/* The first that fits, or NULL. Those that hold no bytes are passed over. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t address);

/* As much as the file really has, as it is stored. Both take NULL. */
struct span elf_file_segment_bytes(const struct elf_file *file, const Elf64_Phdr *segment);
struct span elf_file_section_bytes(const struct elf_file *file, const Elf64_Shdr *section);

/* Whether the headers describe more than the file has. */
bool elf_file_cut_short(const struct elf_file *file);

/* Empty if there is none. */
struct span elf_file_build_id(const struct elf_file *file, bool *loaded);
struct span notes_build_id(struct span notes, uint64_t alignment, bool big_endian);

/* The string at `offset` in a table, or "" if it does not end there. */
const char *string_at(struct span strings, uint64_t offset);

#endif
