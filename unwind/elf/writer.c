#include "unwind/elf/writer.h"

#include "unwind/cursor.h"

#include <string.h>

void elf_put(struct elf_writer *writer, size_t size, uint64_t value)
{
    uint_to_bytes(writer->next, size, writer->arch->big_endian, value);
    writer->next += size;
}

void elf_put_word(struct elf_writer *writer, uint64_t value)
{
    elf_put(writer, writer->arch->word_size, value);
}

size_t elf_header_size(const struct arch *arch)
{
    return arch->word_size == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
}

size_t elf_segment_size(const struct arch *arch)
{
    return arch->word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

void elf_put_header(struct elf_writer *writer, Elf64_Ehdr header)
{
    const struct arch *arch = writer->arch;
    memcpy(writer->next, ELFMAG, SELFMAG);
    writer->next[EI_CLASS] = arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32;
    writer->next[EI_DATA] = arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    writer->next[EI_VERSION] = EV_CURRENT;
    writer->next += EI_NIDENT;
    elf_put(writer, 2, header.e_type);
    elf_put(writer, 2, arch->elf_machine);
    elf_put(writer, 4, EV_CURRENT);
    elf_put_word(writer, header.e_entry);
    elf_put_word(writer, header.e_phnum ? elf_header_size(arch) : 0);
    elf_put_word(writer, header.e_shoff);
    elf_put(writer, 4, header.e_flags);
    elf_put(writer, 2, elf_header_size(arch));
    elf_put(writer, 2, header.e_phnum ? elf_segment_size(arch) : 0);
    elf_put(writer, 2, header.e_phnum);
    elf_put(writer, 2, header.e_shentsize);
    elf_put(writer, 2, header.e_shnum);
    elf_put(writer, 2, header.e_shstrndx);
}

void elf_put_segment(struct elf_writer *writer, Elf64_Phdr segment)
{
    bool is_wide = writer->arch->word_size == 8;
    elf_put(writer, 4, segment.p_type);
    elf_put(writer, is_wide ? 4 : 0, segment.p_flags);
    elf_put_word(writer, segment.p_offset);
    elf_put_word(writer, segment.p_vaddr);
    elf_put_word(writer, segment.p_paddr);
    elf_put_word(writer, segment.p_filesz);
    elf_put_word(writer, segment.p_memsz);
    elf_put(writer, is_wide ? 0 : 4, segment.p_flags);
    elf_put_word(writer, segment.p_align);
}
