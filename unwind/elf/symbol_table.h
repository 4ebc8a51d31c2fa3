/* One ELF symbol table as it is stored, whether a section or the dynamic segment led to it. */
#ifndef UNWIND_ELF_SYMBOL_TABLE_H
#define UNWIND_ELF_SYMBOL_TABLE_H

#include "unwind/elf/file.h"

struct symbol_table {
    const struct elf_file *file; /* whose sections the entries name */
    struct span entries, strings;
    struct span versions; /* may be empty */
    bool is_too_large;    /* and so was left empty */
};

struct symbol_entry {
    const char *name; /* may end in "@VERSION" or "@@VERSION" */
    uint64_t value, size;
    uint8_t type, binding, other;
    bool defined;
    bool old_version;          /* kept only for programs linked long ago */
    const Elf64_Shdr *section; /* may be NULL */
    uint16_t section_index;
};

/* Up to `size` bytes at an address of the file; none if they cannot be had. */
typedef struct span table_fetcher(void *context, uint64_t address, uint64_t size);

/* Both give an empty table if there is none. `type` is SHT_SYMTAB or SHT_DYNSYM. */
struct symbol_table symbol_table_by_section(const struct elf_file *file, uint32_t type);
/* `bias` is what a loader may have added to the addresses in the dynamic segment. */
struct symbol_table symbol_table_by_segment(const struct elf_file *file, uint64_t bias,
                                            uint64_t size_limit, table_fetcher *fetch,
                                            void *context);

size_t symbol_table_count(const struct symbol_table *table);
/* The first entry from `index` on whose name begins with `prefix`, or else their count. */
size_t symbol_table_seek(const struct symbol_table *table, size_t index, const char *prefix);
struct symbol_entry symbol_table_entry(const struct symbol_table *table, size_t index);

#endif
