/* Writes the fields of an ELF file that we make up, into zeroed bytes with room for them. */
#ifndef UNWIND_ELF_WRITER_H
#define UNWIND_ELF_WRITER_H

#include "unwind/arch.h"

#include <elf.h>

struct elf_writer {
    uint8_t *next;
    const struct arch *arch;
};

void elf_put(struct elf_writer *writer, size_t size, uint64_t value);
void elf_put_word(struct elf_writer *writer, uint64_t value);

size_t elf_header_size(const struct arch *arch);
size_t elf_segment_size(const struct arch *arch); /* of a program header */
/* Its identity, its machine and its own size follow from the processor. The program headers, if it
 * counts any, are to come next. */
void elf_put_header(struct elf_writer *writer, Elf64_Ehdr header);
void elf_put_segment(struct elf_writer *writer, Elf64_Phdr segment);

#endif
