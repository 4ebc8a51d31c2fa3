#include "unwind/elf/debug_info.h"

#include "unwind/elf/private.h"

#include <dwarf.h>
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEP_BUDGET = 1 << 23,
    SHED_INTERVAL = 1 << 20,
    NAME_SIZE = 24,
    NAMES_INDEX = DEBUG_SECTION_COUNT + 1, /* among the facade's sections, after the null one */
};

static const char section_names[DEBUG_SECTION_COUNT][NAME_SIZE] = {
    [DEBUG_INFO] = ".debug_info",
    [DEBUG_LINE] = ".debug_line",
    [DEBUG_ARANGES] = ".debug_aranges",
    [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",
    [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_ADDR] = ".debug_addr",
    [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
};

struct facade {
    Elf64_Ehdr header;
    Elf64_Shdr sections[NAMES_INDEX + 1];
    char names[sizeof section_names];
};

struct unit_start {
    uint64_t offset, root;
};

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

static bool open_sections(struct debug_info *info)
{
    info->facade = malloc(sizeof *info->facade);
    if (!info->facade)
        return false;
    build_facade(info->facade, &info->file->header);
    info->elf = elf_memory((char *)info->facade, sizeof *info->facade);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct section *section = &info->sections[i];
        Elf_Scn *shown = elf_getscn(info->elf, i + 1);
        /* Which of the two kinds of data libdw asks for depends on its version. */
        if (!section_open(section, info->image, info->file, section_names[i]) ||
            (i >= DEBUG_STR && !section_fill(section, UINT64_MAX)) ||
            !lend(elf_rawdata(shown, NULL), section->whole) ||
            !lend(elf_getdata(shown, NULL), section->whole))
            return false;
    }
    return true;
}

static _Thread_local jmp_buf *escape;

/* libdw's own handler ends the process. */
__attribute__((noreturn)) static void on_no_memory(void)
{
    longjmp(*escape, 1);
}

void debug_info_open(struct debug_info *info, struct image *image)
{
    info->image = image;
    info->file = image_debug_file(image);
    if (!debug_info_allocated(info, info->file) ||
        !section_exists(info->file, section_names[DEBUG_INFO]) ||
        !debug_info_allocated(info, open_sections(info)) || !info->sections[DEBUG_INFO].whole.size)
        return;
    info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    if (debug_info_allocated(info, info->dwarf))
        dwarf_new_oom_handler(info->dwarf, on_no_memory);
}

void debug_info_close(struct debug_info *info)
{
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    free(info->facade);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        section_close(&info->sections[i]);
    free(info->units.items);
}

void debug_info_run(struct debug_info *info, void (*work)(void *context), void *context)
{
    jmp_buf here;
    escape = &here;
    info->budget = STEP_BUDGET;
    if (setjmp(here))
        info->out_of_memory = true;
    else
        work(context);
    escape = NULL;
    if (!info->budget)
        debug_info_warn_damaged(info);
}

bool debug_info_allocated(struct debug_info *info, bool succeeded)
{
    info->out_of_memory |= !succeeded;
    return succeeded;
}

bool debug_info_step(struct debug_info *info)
{
    if (!info->budget || info->out_of_memory)
        return false;
    info->budget--;
    return true;
}

void debug_info_warn_damaged(struct debug_info *info)
{
    image_warn(info->image, "%s: the debug information is damaged, so some lines may be missing",
               info->file->mapping.path);
}

struct cursor debug_info_record(struct debug_info *info, enum debug_section section,
                                uint64_t offset, size_t *offset_size)
{
    enum { LONGEST_PREFIX = 12 };
    struct section *source = &info->sections[section];
    struct cursor cursor =
        cursor_over(source->whole.bytes, source->whole.size, info->file->big_endian);
    if (cursor_seek(&cursor, offset))
        debug_info_allocated(info, section_fill(source, offset + LONGEST_PREFIX));
    uint64_t length = cursor_u32(&cursor);
    *offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    if (*offset_size == 8)
        length = cursor_uint(&cursor, 8);
    struct cursor record = cursor_take(&cursor, length);
    if (!record.failed)
        debug_info_allocated(info, section_fill(source, record.end));
    return record;
}

struct unit_header {
    Dwarf_Off end, abbreviations;
    size_t size;
};

static bool read_unit_header(struct debug_info *info, uint64_t offset, struct unit_header *header)
{
    size_t offset_size;
    return !debug_info_record(info, DEBUG_INFO, offset, &offset_size).failed &&
           dwarf_nextcu(info->dwarf, offset, &header->end, &header->size, &header->abbreviations,
                        NULL, NULL) == 0 &&
           header->end > offset;
}

/* A table of abbreviations has no length, but it ends before any other that starts later. */
static bool fill_abbreviations(struct debug_info *info, const struct unit_header *header)
{
    struct section *section = &info->sections[DEBUG_ABBREV];
    struct unit_header next;
    bool bounded = section->filled < section->whole.size &&
                   read_unit_header(info, header->end, &next) &&
                   next.abbreviations > header->abbreviations;
    return debug_info_allocated(info,
                                section_fill(section, bounded ? next.abbreviations : UINT64_MAX));
}

/* libdw meets units in order, touching each. Leading it lets us inflate just ahead of it, and drop
 * the pages behind it, which would otherwise add up to most of a kernel's debug information. */
static bool meet_next_unit(struct debug_info *info)
{
    uint64_t offset = info->units_end;
    struct unit_header header;
    Dwarf_Die root;
    if (offset >= info->sections[DEBUG_INFO].whole.size || !debug_info_step(info))
        return false;
    errno = 0; /* libdw's error numbers are private */
    if (!read_unit_header(info, offset, &header) || !fill_abbreviations(info, &header) ||
        !dwarf_offdie(info->dwarf, offset + header.size, &root)) {
        if (debug_info_allocated(info, errno != ENOMEM))
            debug_info_warn_damaged(info);
        return false;
    }
    struct unit_start start = {offset, offset + header.size};
    if (!debug_info_allocated(info, vector_push(&info->units, &start, sizeof start)))
        return false;
    info->units_end = header.end;
    if (offset / SHED_INTERVAL != header.end / SHED_INTERVAL)
        mapping_shed(&info->file->mapping);
    return true;
}

bool debug_info_unit(struct debug_info *info, uint64_t offset, Dwarf_Die *root, uint64_t *end)
{
    while (info->units_end <= offset) {
        if (!meet_next_unit(info))
            return false;
    }
    const struct unit_start *units = info->units.items;
    size_t low = 0, high = info->units.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(units[middle].offset <= offset ? &low : &high) = middle;
    }
    *end = high < info->units.count ? units[high].offset : info->units_end;
    return dwarf_offdie(info->dwarf, units[low].root, root) != NULL;
}

bool debug_info_follow(struct debug_info *info, Dwarf_Die *die, unsigned attribute,
                       Dwarf_Die *target)
{
    Dwarf_Attribute reference;
    if (!dwarf_attr(die, attribute, &reference) || reference.form == DW_FORM_ref_sig8)
        return false;
    /* libdw would run ahead to the other unit, through bytes that may not be inflated yet. */
    while (reference.form == DW_FORM_ref_addr && meet_next_unit(info))
        continue;
    return dwarf_formref_die(&reference, target) != NULL;
}

bool debug_info_is_live(const struct debug_info *info, uint64_t start, uint64_t end)
{
    const struct contents *contents = &info->image->contents;
    if (start != 0)
        return contents_segment_at(contents, start) != NULL;
    /* Linkers leave dead code at 0 with its full length, which fits live functions only by luck. */
    const struct symbol *last = contents_symbol_at(contents, end - 1);
    return contents_symbol_at(contents, 0) &&
           (!last || !last->sized || last->address + last->size == end);
}

void debug_info_add_ranges(struct debug_info *info, Dwarf_Die *die, struct ranges *ranges,
                           uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0;
         debug_info_step(info) && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (debug_info_is_live(info, start, end))
            debug_info_allocated(info, ranges_add(ranges, start, end, value));
    }
}
