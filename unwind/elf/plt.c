/* A stub's code tells which slot it jumps through, and that slot's relocation names the callee. */
#include "unwind/elf/plt.h"

#include "unwind/array.h"
#include "unwind/elf/private.h"
#include "unwind/elf/ranges.h"
#include "unwind/elf/relocations.h"

#include <stdlib.h>
#include <string.h>

enum { GAP_LIMIT = 160 }; /* between stubs that lie among other code */

struct found_stub {
    struct plt_stub stub;
    uint64_t address;
    bool named;
};

struct survey {
    struct image *image;
    const struct contents *known;
    const struct plt_form *form;
    uint64_t table_base;
    struct array stubs;
    struct ranges slots; /* to stubs */
    size_t unnamed;
    struct array *symbols;
    bool out_of_memory;
};

static bool name_after(struct image *image, struct symbol *symbol, const char *callee)
{
    size_t length = strcspn(callee, "@");
    char *name = image_allocate(image, length + sizeof PLT_SUFFIX);
    if (name) {
        memcpy(name, callee, length);
        memcpy(name + length, PLT_SUFFIX, sizeof PLT_SUFFIX);
    }
    symbol->name = name;
    symbol->is_stub = true;
    return name != NULL;
}

bool plt_rename_label(struct image *image, struct symbol *symbol)
{
    /* As in "00008000.got2.plt_pic32.puts@@GLIBC_2.0". */
    static const char *const marks[] = {".plt_call.", ".plt_call32.", ".plt_pic32."};
    enum { GROUP_DIGITS = 8 };
    if (strspn(symbol->name, "0123456789abcdef") != GROUP_DIGITS)
        return true;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(symbol->name, marks[i]);
        if (mark)
            return name_after(image, symbol, mark + strlen(marks[i]));
    }
    return true;
}

static void add_symbol(struct survey *survey, uint64_t address, uint64_t size, uint8_t isa,
                       const char *callee)
{
    struct symbol symbol = {.address = address, .size = size, .isa = isa, .sized = true};
    if (size && *callee)
        survey->out_of_memory |= !name_after(survey->image, &symbol, callee) ||
                                 !array_push(survey->symbols, &symbol, sizeof symbol);
}

static bool match_at(const struct survey *survey, struct span code, size_t offset,
                     struct found_stub *found)
{
    const struct elf_file *file = &survey->image->file;
    bool big_endian =
        file->big_endian && !(file->header.e_flags & survey->form->little_endian_code_flag);
    struct plt_site site = {cursor_over(code.bytes, code.size, big_endian), code.address + offset,
                            survey->table_base};
    *found = (struct found_stub){.address = site.address};
    if (!cursor_seek(&site.code, offset) || !survey->form->match(&site, &found->stub))
        return false;
    found->stub.slot = low_bytes(found->stub.slot, file->word_size);
    return found->stub.size <= code.size - offset;
}

static void add_stub(struct survey *survey, const struct found_stub *found)
{
    survey->out_of_memory |= !array_push(&survey->stubs, found, sizeof *found);
}

static void scan_section(struct survey *survey, const char *name, size_t gap_limit)
{
    const struct elf_file *file = &survey->image->file;
    const Elf64_Shdr *section = elf_file_section(file, name);
    if (!section || !(section->sh_flags & SHF_EXECINSTR))
        return;
    struct span code = elf_file_section_bytes(file, section);
    for (size_t offset = 0, last = 0; offset < code.size && offset - last <= gap_limit;) {
        struct found_stub found;
        if (match_at(survey, code, offset, &found)) {
            add_stub(survey, &found);
            last = offset += found.stub.size;
        } else {
            offset += survey->form->alignment;
        }
    }
}

/* The first slot starts out pointing at its lazy entry, and the stubs end where those begin. */
static void scan_before_lazy_entries(struct survey *survey)
{
    const struct elf_file *file = &survey->image->file;
    struct span slots = elf_file_section_bytes(file, elf_file_section(file, ".plt"));
    size_t word = file->word_size, step = survey->form->alignment;
    uint64_t end = slots.size < word ? 0 : bytes_to_uint(slots.bytes, word, file->big_endian);
    struct span code = elf_file_section_bytes(file, elf_file_code_section_at(file, end));
    if (end - code.address >= code.size)
        return;
    struct found_stub found;
    for (size_t offset = (size_t)(end - code.address);
         offset >= step && match_at(survey, code, offset - step, &found); offset -= step)
        add_stub(survey, &found);
    /* With one stub for each slot, the two are in the same order. */
    struct found_stub *stubs = survey->stubs.items;
    size_t count = survey->stubs.count;
    for (size_t i = 0; count == slots.size / word && i < count; i++) {
        if (!stubs[i].stub.slot)
            stubs[i].stub.slot = slots.address + (count - 1 - i) * word;
    }
}

/* A relocation without a symbol gives the resolver of an indirect function, which has its name. */
static const char *resolver_name(const struct survey *survey, struct cursor *addend, uint64_t slot)
{
    const struct elf_file *file = &survey->image->file;
    struct span held = contents_bytes_at(&survey->image->contents, slot);
    struct cursor in_place = cursor_over(held.bytes, held.size, file->big_endian);
    struct symbol resolver;
    if (!image_code_address(survey->image,
                            cursor_uint(cursor_left(addend) ? addend : &in_place, file->word_size),
                            &resolver))
        return "";
    const struct symbol *symbol = contents_symbol_at(survey->known, resolver.address);
    return symbol && symbol->address == resolver.address ? symbol->name : "";
}

static void apply_relocation(struct survey *survey, struct cursor *relocation)
{
    const struct symbol_table *table = &survey->image->dynamic_symbols;
    size_t word = survey->image->file.word_size;
    uint64_t slot = cursor_uint(relocation, word), index;
    if (!ranges_find(&survey->slots, slot, &index))
        return;
    uint64_t info = cursor_uint(relocation, word);
    uint64_t number = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    struct found_stub *found = (struct found_stub *)survey->stubs.items + index;
    if (found->named || (number && number >= symbol_table_count(table)))
        return;
    const char *callee = number ? symbol_table_entry(table, (size_t)number).name
                                : resolver_name(survey, relocation, slot);
    uint8_t first_size = found->stub.other_entry_size;
    add_symbol(survey, found->address, first_size, 1, callee);
    add_symbol(survey, found->address + first_size, found->stub.size - first_size, 0, callee);
    found->named = true;
    survey->unnamed--;
}

static void name_stubs(struct survey *survey)
{
    const struct elf_file *file = &survey->image->file;
    const struct found_stub *stubs = survey->stubs.items;
    for (size_t i = 0; i < survey->stubs.count; i++) {
        uint64_t slot = stubs[i].stub.slot;
        survey->out_of_memory |= slot && !ranges_add(&survey->slots, slot, slot + 1, i);
    }
    ranges_sort(&survey->slots);
    survey->unnamed = survey->slots.vector.count;
    for (struct relocation_walk walk = relocations_start(file);
         survey->unnamed && relocations_next(&walk);)
        apply_relocation(survey, &walk.relocation);
}

static void add_lazy_stubs(struct survey *survey)
{
    const Elf64_Shdr *section = elf_file_section(&survey->image->file, survey->form->lazy_section);
    const struct symbol_table *table = &survey->image->dynamic_symbols;
    for (size_t i = 0; section && i < symbol_table_count(table); i++) {
        struct symbol_entry entry = symbol_table_entry(table, i);
        if (!entry.defined && entry.value - section->sh_addr < section->sh_size)
            add_symbol(survey, entry.value, survey->form->lazy_size, 0, entry.name);
    }
}

static uint64_t table_base(const struct elf_file *file, const struct plt_form *form)
{
    if (!form->base_section)
        return 0;
    const Elf64_Shdr *section = elf_file_section(file, form->base_section);
    /* With -z now, the linker merges .got.plt into .got. */
    section = section ? section : elf_file_section(file, ".got");
    return section ? section->sh_addr + form->base_offset : 0;
}

bool plt_find_stubs(struct image *image, const struct contents *known, struct array *symbols)
{
    static const char *const own_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    const struct plt_form *form = &image->abi->plt;
    if (!form->match)
        return true;
    struct survey survey = {image, known, form, table_base(&image->file, form), .symbols = symbols};
    switch (form->place) {
    case PLT_OWN_SECTIONS:
        for (size_t i = 0; i < COUNT_OF(own_sections); i++)
            scan_section(&survey, own_sections[i], SIZE_MAX);
        break;
    case PLT_BEFORE_CODE:
        if (image->info.dynamic_size)
            scan_section(&survey, ".text", GAP_LIMIT);
        break;
    case PLT_BEFORE_LAZY_ENTRIES:
        scan_before_lazy_entries(&survey);
    }
    name_stubs(&survey);
    if (form->lazy_section)
        add_lazy_stubs(&survey);
    free(survey.stubs.items);
    ranges_free(&survey.slots);
    return !survey.out_of_memory;
}
