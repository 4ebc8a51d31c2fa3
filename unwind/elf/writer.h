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
/* Of a program. Its identity, its machine and its own size follow from the processor. */
void elf_put_header(struct elf_writer *writer, Elf64_Ehdr header);

#endif
