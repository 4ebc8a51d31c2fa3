#include "unwind/debuginfo/dwarf_view.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_SIZE = 24,
    NAMES_INDEX = DEBUG_SECTION_COUNT + 1, /* among the facade's sections, after the null one */
};

static const char section_names[DEBUG_SECTION_COUNT][NAME_SIZE] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_LINE] = ".debug_line",
    [DEBUG_ARANGES] = ".debug_aranges",   [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_TYPES] = ".debug_types",       [DEBUG_LOC] = ".debug_loc",
    [DEBUG_LOCLISTS] = ".debug_loclists", [DEBUG_STR] = ".debug_str",
    [DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
};

struct facade {
    Elf64_Ehdr header;
    Elf64_Shdr sections[NAMES_INDEX + 1];
    char names[sizeof section_names];
};

const char *debug_section_name(enum debug_section section)
{
    return section_names[section];
}

static void encode(void *records, size_t size, Elf_Type type, unsigned byte_order)
{
    Elf_Data data = {.d_buf = records, .d_type = type, .d_version = EV_CURRENT, .d_size = size};
    elf64_xlatetof(&data, &data, byte_order);
}

static void build_facade(struct facade *facade, const Elf64_Ehdr *real)
{
    *facade = (struct facade){.header = {.e_type = real->e_type,
                                         .e_machine = real->e_machine,
                                         .e_version = EV_CURRENT,
                                         .e_shoff = offsetof(struct facade, sections),
                                         .e_ehsize = sizeof(Elf64_Ehdr),
                                         .e_shentsize = sizeof(Elf64_Shdr),
                                         .e_shnum = NAMES_INDEX + 1,
                                         .e_shstrndx = NAMES_INDEX}};
    memcpy(facade->header.e_ident, real->e_ident, EI_NIDENT);
    facade->header.e_ident[EI_CLASS] = ELFCLASS64;
    memcpy(facade->names, section_names, sizeof section_names);
    for (uint32_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        facade->sections[i + 1] =
            (Elf64_Shdr){.sh_name = i * NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
    facade->sections[NAMES_INDEX] = (Elf64_Shdr){.sh_name = NAME_SIZE - 1,
                                                 .sh_type = SHT_STRTAB,
                                                 .sh_offset = offsetof(struct facade, names),
                                                 .sh_size = sizeof facade->names};
    encode(&facade->header, sizeof facade->header, ELF_T_EHDR, real->e_ident[EI_DATA]);
    encode(facade->sections, sizeof facade->sections, ELF_T_SHDR, real->e_ident[EI_DATA]);
}

static bool lend(Elf_Data *data, struct span bytes)
{
    if (data) {
        data->d_buf = (void *)bytes.bytes;
        data->d_size = bytes.size;
    }
    return data != NULL;
}

static _Thread_local jmp_buf *escape;

/* libdw's own handler ends the process. */
__attribute__((noreturn)) static void on_no_memory(void)
{
    longjmp(*escape, 1);
}

bool dwarf_view_open(struct dwarf_view *view, const struct elf_file *file)
{
    view->big_endian = file->big_endian;
    view->facade = malloc(sizeof *view->facade);
    if (!view->facade)
        return false;
    build_facade(view->facade, &file->header);
    view->elf = elf_memory((char *)view->facade, sizeof *view->facade);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        Elf_Scn *shown = elf_getscn(view->elf, i + 1);
        /* Which of the two kinds of data libdw asks for depends on its version. */
        if (!lend(elf_rawdata(shown, NULL), view->sections[i]) ||
            !lend(elf_getdata(shown, NULL), view->sections[i]))
            return false;
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    if (view->dwarf)
        dwarf_new_oom_handler(view->dwarf, on_no_memory);
    return view->dwarf != NULL;
}

void dwarf_view_close(struct dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->facade);
}

bool dwarf_view_run(void (*work)(void *context), void *context)
{
    jmp_buf here;
    escape = &here;
    if (setjmp(here)) {
        escape = NULL;
        return false;
    }
    work(context);
    escape = NULL;
    return true;
}

struct cursor dwarf_view_at(const struct dwarf_view *view, enum debug_section section,
                            uint64_t offset)
{
    struct span whole = view->sections[section];
    struct cursor cursor = cursor_over(whole.bytes, whole.size, view->big_endian);
    cursor_seek(&cursor, offset);
    return cursor;
}

struct cursor dwarf_view_value(const struct dwarf_view *view, const Dwarf_Attribute *attribute)
{
    uintptr_t start = (uintptr_t)view->sections[DEBUG_INFO].bytes;
    return dwarf_view_at(view, DEBUG_INFO,
                         attribute ? (uintptr_t)attribute->valp - start : UINT64_MAX);
}
