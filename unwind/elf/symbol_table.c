#include "unwind/elf/symbol_table.h"

#include "unwind/array.h"

#include <string.h>

enum { VERSION_SIZE = 2, VERSION_HIDDEN = 0x8000 };

static size_t entry_size(const struct elf_file *file)
{
    return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct symbol_table symbol_table_by_section(const struct elf_file *file, uint32_t type)
{
    struct symbol_table table = {.file = file};
    const Elf64_Shdr *section = elf_file_section_of_type(file, type);
    if (!section || section->sh_link >= file->section_count)
        return table;
    table.entries = elf_file_section_bytes(file, section);
    table.strings = elf_file_section_bytes(file, &file->sections[section->sh_link]);
    if (type == SHT_DYNSYM)
        table.versions =
            elf_file_section_bytes(file, elf_file_section_of_type(file, SHT_GNU_versym));
    return table;
}

static bool is_loaded(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/* 0 if the tag is absent. */
static uint64_t dynamic_value(const struct elf_file *file, struct span dynamic, uint64_t wanted)
{
    struct cursor cursor = cursor_over(dynamic.bytes, dynamic.size, file->big_endian);
    for (;;) {
        uint64_t tag = cursor_uint(&cursor, file->word_size);
        uint64_t value = cursor_uint(&cursor, file->word_size);
        if (tag == DT_NULL)
            return 0;
        if (tag == wanted)
            return value;
    }
}

/* glibc relocates some of these in place on most processors; musl and the vDSO do not. */
static uint64_t dynamic_address(const struct elf_file *file, struct span dynamic, uint64_t tag,
                                uint64_t bias)
{
    uint64_t value = dynamic_value(file, dynamic, tag);
    uint64_t unbiased = file->word_size == 8 ? value - bias : (uint32_t)(value - bias);
    return value && is_loaded(file, unbiased) ? unbiased : value;
}

/* No tag gives the symbol table's size, and the hash tables tell it only after several dependent
 * reads. But every linker puts another of these tables straight after it. */
static uint64_t distance_to_next_table(const struct elf_file *file, struct span dynamic,
                                       uint64_t start, uint64_t bias)
{
    static const uint32_t tags[] = {DT_STRTAB,  DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF,
                                    DT_VERNEED, DT_REL,  DT_RELA,     DT_JMPREL};
    uint64_t distance = 0;
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        uint64_t address = dynamic_address(file, dynamic, tags[i], bias);
        if (address > start && (!distance || address - start < distance))
            distance = address - start;
    }
    return distance;
}

struct symbol_table symbol_table_by_segment(const struct elf_file *file, uint64_t bias,
                                            uint64_t size_limit, table_fetcher *fetch,
                                            void *context)
{
    struct symbol_table table = {.file = file};
    const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return table;
    struct span dynamic = fetch(context, segment->p_vaddr, segment->p_filesz);
    uint64_t entries = dynamic_address(file, dynamic, DT_SYMTAB, bias);
    uint64_t strings = dynamic_address(file, dynamic, DT_STRTAB, bias);
    uint64_t versions = dynamic_address(file, dynamic, DT_VERSYM, bias);
    uint64_t entries_size = distance_to_next_table(file, dynamic, entries, bias);
    uint64_t strings_size = dynamic_value(file, dynamic, DT_STRSZ);
    table.is_too_large = entries_size + strings_size > size_limit;
    if (!entries || !strings || table.is_too_large)
        return table;
    table.entries = fetch(context, entries, entries_size);
    table.strings = fetch(context, strings, strings_size);
    if (versions)
        table.versions = fetch(context, versions, symbol_table_count(&table) * VERSION_SIZE);
    return table;
}

size_t symbol_table_count(const struct symbol_table *table)
{
    return table->entries.size ? table->entries.size / entry_size(table->file) : 0;
}

/* Most names differ within a word, and nothing else of their entries is decoded. */
size_t symbol_table_seek(const struct symbol_table *table, size_t index, const char *prefix)
{
    struct span strings = table->strings;
    size_t count = symbol_table_count(table), size = entry_size(table->file);
    size_t length = strlen(prefix), head_size = length < 8 ? length : 8;
    bool is_swapped = table->file->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    uint64_t head = 0, mask = 0, found;
    memcpy(&head, prefix, head_size);
    memset(&mask, 0xff, head_size);
    for (; index < count; index++) {
        uint32_t name;
        memcpy(&name, table->entries.bytes + index * size, sizeof name);
        name = is_swapped ? __builtin_bswap32(name) : name;
        if (name + (uint64_t)sizeof found <= strings.size) {
            memcpy(&found, strings.bytes + name, sizeof found);
            if ((found & mask) != head)
                continue;
        }
        if (strncmp(string_at(strings, name), prefix, length) == 0)
            break;
    }
    return index;
}

struct symbol_entry symbol_table_entry(const struct symbol_table *table, size_t index)
{
    const struct elf_file *file = table->file;
    struct cursor cursor = cursor_over(table->entries.bytes + index * entry_size(file),
                                       entry_size(file), file->big_endian);
    struct symbol_entry entry = {.name = string_at(table->strings, cursor_u32(&cursor))};
    if (file->word_size == 4) {
        entry.value = cursor_u32(&cursor);
        entry.size = cursor_u32(&cursor);
    }
    uint8_t info = cursor_u8(&cursor);
    entry.type = ELF64_ST_TYPE(info);
    entry.binding = ELF64_ST_BIND(info);
    entry.other = cursor_u8(&cursor);
    uint16_t section = cursor_u16(&cursor);
    if (file->word_size == 8) {
        entry.value = cursor_uint(&cursor, 8);
        entry.size = cursor_uint(&cursor, 8);
    }
    entry.section_index = section;
    entry.defined = section != SHN_UNDEF;
    if (section < SHN_LORESERVE && section < file->section_count)
        entry.section = &file->sections[section];
    if (entry.section && file->header.e_type == ET_REL)
        entry.value += entry.section->sh_addr;
    if (index < table->versions.size / VERSION_SIZE)
        entry.old_version = bytes_to_uint(table->versions.bytes + index * VERSION_SIZE,
                                          VERSION_SIZE, file->big_endian) &
                            VERSION_HIDDEN;
    return entry;
}
