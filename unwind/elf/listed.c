/* The list becomes a small ELF file, so that its symbols are handled like any others. */
#include "unwind/elf/listed.h"

#include "unwind/elf/writer.h"

#include <elf.h>
#include <stdlib.h>

enum { STRINGS = 1, SYMBOLS, FIRST_CODE };

static void put_section(struct elf_writer *writer, Elf64_Shdr section)
{
    elf_put(writer, 4, 0);
    elf_put(writer, 4, section.sh_type);
    elf_put_word(writer, section.sh_flags);
    elf_put_word(writer, section.sh_addr);
    elf_put_word(writer, section.sh_offset);
    elf_put_word(writer, section.sh_size);
    elf_put(writer, 4, section.sh_link);
    elf_put(writer, 4, 0);
    elf_put_word(writer, 1);
    elf_put_word(writer, section.sh_entsize);
}

static void put_symbol(struct elf_writer *writer, const struct function_list *list,
                       struct listed_function function)
{
    size_t code = 0;
    while (code < list->code_count && function.address >= list->code[code].end)
        code++;
    bool is_in_code = code < list->code_count && function.address >= list->code[code].start;
    bool is_wide = writer->arch->word_size == 8;
    elf_put(writer, 4, function.name + 1);
    for (int part = 0; part < 2; part++) {
        if (part == is_wide) {
            elf_put_word(writer, function.address);
            elf_put_word(writer, function.size);
        } else {
            elf_put(writer, 1, ELF32_ST_INFO(STB_GLOBAL, STT_FUNC));
            elf_put(writer, 1, 0);
            elf_put(writer, 2, is_in_code ? FIRST_CODE + code : SHN_UNDEF);
        }
    }
}

struct image *image_from_list(const struct arch *arch, const struct function_list *list,
                              const struct image_search *search)
{
    bool is_wide = arch->word_size == 8;
    size_t header_size = elf_header_size(arch);
    size_t section_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    size_t symbol_size = is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    size_t symbols = header_size + (FIRST_CODE + list->code_count) * section_size;
    size_t strings = symbols + (list->function_count + 1) * symbol_size;
    size_t size = strings + list->names.size + 2;
    uint8_t *bytes = calloc(size + 1, 1);
    if (!bytes)
        return NULL;
    struct elf_writer writer = {bytes, arch};
    elf_put_header(&writer, (Elf64_Ehdr){.e_type = ET_EXEC,
                                         .e_shoff = header_size,
                                         .e_flags = arch->elf_flags,
                                         .e_shentsize = (Elf64_Half)section_size,
                                         .e_shnum = (Elf64_Half)(FIRST_CODE + list->code_count),
                                         .e_shstrndx = STRINGS});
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
