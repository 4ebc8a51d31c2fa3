/* The list becomes a small ELF file, so that its symbols are handled like any others. */
#include "unwind/elf/listed.h"

#include "unwind/arch.h"

#include <elf.h>
#include <stdlib.h>

enum { STRINGS = 1, SYMBOLS, FIRST_CODE };

struct writer {
    uint8_t *next;
    const struct arch *arch;
};

static void put(struct writer *writer, size_t size, uint64_t value)
{
    uint_to_bytes(writer->next, size, writer->arch->big_endian, value);
    writer->next += size;
}

static void put_word(struct writer *writer, uint64_t value)
{
    put(writer, writer->arch->word_size, value);
}

static void put_header(struct writer *writer, size_t size, size_t section_size, size_t sections)
{
    const struct arch *arch = writer->arch;
    memcpy(writer->next, ELFMAG, SELFMAG);
    writer->next[EI_CLASS] = arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32;
    writer->next[EI_DATA] = arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    writer->next[EI_VERSION] = EV_CURRENT;
    writer->next += EI_NIDENT;
    put(writer, 2, ET_EXEC);
    put(writer, 2, arch->elf_machine);
    put(writer, 4, EV_CURRENT);
    writer->next += 2 * (size_t)arch->word_size; /* no entry point, and no segments */
    put_word(writer, size);
    put(writer, 4, arch->elf_flags);
    put(writer, 2, size);
    writer->next += 2 * sizeof(Elf32_Half);
    put(writer, 2, section_size);
    put(writer, 2, sections);
    put(writer, 2, STRINGS);
}

static void put_section(struct writer *writer, Elf64_Shdr section)
{
    put(writer, 4, 0);
    put(writer, 4, section.sh_type);
    put_word(writer, section.sh_flags);
    put_word(writer, section.sh_addr);
    put_word(writer, section.sh_offset);
    put_word(writer, section.sh_size);
    put(writer, 4, section.sh_link);
    put(writer, 4, 0);
    put_word(writer, 1);
    put_word(writer, section.sh_entsize);
}

static void put_symbol(struct writer *writer, const struct function_list *list,
                       struct listed_function function)
{
    size_t code = 0;
    while (code < list->code_count && function.address >= list->code[code].end)
        code++;
    bool is_in_code = code < list->code_count && function.address >= list->code[code].start;
    bool is_wide = writer->arch->word_size == 8;
    put(writer, 4, function.name + 1);
    for (int part = 0; part < 2; part++) {
        if (part == is_wide) {
            put_word(writer, function.address);
            put_word(writer, function.size);
        } else {
            put(writer, 1, ELF32_ST_INFO(STB_GLOBAL, STT_FUNC));
            put(writer, 1, 0);
            put(writer, 2, is_in_code ? FIRST_CODE + code : SHN_UNDEF);
        }
    }
}

struct image *image_from_list(const struct arch *arch, const struct function_list *list,
                              const struct image_search *search)
{
    bool is_wide = arch->word_size == 8;
    size_t header_size = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t section_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    size_t symbol_size = is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    size_t symbols = header_size + (FIRST_CODE + list->code_count) * section_size;
    size_t strings = symbols + (list->function_count + 1) * symbol_size;
    size_t size = strings + list->names.size + 2;
    uint8_t *bytes = calloc(size + 1, 1);
    if (!bytes)
        return NULL;
    struct writer writer = {bytes, arch};
    put_header(&writer, header_size, section_size, FIRST_CODE + list->code_count);
    writer.next += section_size;
    put_section(
        &writer,
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = strings, .sh_size = size - strings});
    put_section(&writer, (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                      .sh_offset = symbols,
                                      .sh_size = strings - symbols,
                                      .sh_link = STRINGS,
                                      .sh_entsize = symbol_size});
    for (const struct address_range *code = list->code; code < list->code + list->code_count;
         code++)
        put_section(&writer, (Elf64_Shdr){.sh_type = SHT_NOBITS,
                                          .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                          .sh_addr = code->start,
                                          .sh_size = code->end - code->start});
    writer.next += symbol_size;
    for (size_t i = 0; i < list->function_count; i++)
        put_symbol(&writer, list, list->functions[i]);
    memcpy(bytes + strings + 1, list->names.bytes, list->names.size);
    struct image_error error;
    return image_from_generated(bytes, size, search, &error);
}
