#include "unwind/debuginfo/debug_info.h"

#include "unwind/array.h"
#include "unwind/debuginfo/side_files.h"
#include "unwind/debuginfo/split.h"
#include "unwind/elf/inflater.h"
#include "unwind/elf/private.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

enum {
    STEP_BUDGET = 1 << 23,
    UNIT_HEAD = 8192, /* holds the header and the root */
    SHED_INTERVAL = 1 << 20,
};

struct unit_start {
    uint64_t offset, root;
    bool is_kept; /* its entries, for good */
};

static bool open_sections(struct debug_info *info)
{
    for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct section *section = &info->sections[i];
        if (!section_open(section, info->image, info->file, debug_section_name(i)) ||
            (i >= DEBUG_LINE_STR && !section_fill(section, UINT64_MAX)))
            return false;
        info->view.sections[i] = section->whole;
    }
    return true;
}

void debug_info_open(struct debug_info *info, struct image *image)
{
    info->image = image;
    info->file = image_debug_file(image);
    if (debug_info_allocated(info, info->file) &&
        section_exists(info->file, debug_section_name(DEBUG_INFO)) &&
        debug_info_allocated(info, open_sections(info)) && info->sections[DEBUG_INFO].whole.size &&
        debug_info_allocated(info, dwarf_view_open(&info->view, info->file)))
        side_files_add_supplement(info);
}

void debug_info_close(struct debug_info *info)
{
    dwarf_view_close(&info->view);
    side_files_close(info);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        section_close(&info->sections[i]);
    free(info->units.items);
}

void debug_info_run(struct debug_info *info, void (*work)(void *context), void *context)
{
    info->budget = STEP_BUDGET;
    debug_info_allocated(info, dwarf_view_run(work, context));
    scout_await(&info->scout);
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

/* Only its first `wanted` bytes are sure to be there. */
static struct cursor find_record(struct debug_info *info, enum debug_section section,
                                 uint64_t offset, uint64_t wanted, size_t *offset_size)
{
    enum { LONGEST_PREFIX = 12 };
    struct section *source = &info->sections[section];
    struct cursor cursor = dwarf_view_at(&info->view, section, offset);
    debug_info_allocated(info, section_fill_range(source, offset, offset + LONGEST_PREFIX));
    uint64_t length = cursor_u32(&cursor);
    *offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    if (*offset_size == 8)
        length = cursor_uint(&cursor, 8);
    struct cursor record = cursor_take(&cursor, length);
    if (!record.failed)
        debug_info_allocated(
            info,
            section_fill_range(source, offset, length < wanted ? record.end : offset + wanted));
    return record;
}

struct cursor debug_info_record(struct debug_info *info, enum debug_section section,
                                uint64_t offset, size_t *offset_size)
{
    return find_record(info, section, offset, UINT64_MAX, offset_size);
}

struct unit_header {
    Dwarf_Off end, abbreviations;
    size_t size;
};

static bool read_unit_header(struct debug_info *info, uint64_t offset, struct unit_header *header)
{
    size_t offset_size;
    return !find_record(info, DEBUG_INFO, offset, UNIT_HEAD, &offset_size).failed &&
           dwarf_nextcu(info->view.dwarf, offset, &header->end, &header->size,
                        &header->abbreviations, NULL, NULL) == 0 &&
           header->end > offset;
}

/* A table of abbreviations has no length, but it ends before any other that starts later. */
static bool fill_abbreviations(struct debug_info *info, const struct unit_header *header)
{
    struct section *section = &info->sections[DEBUG_ABBREV];
    struct unit_header next;
    bool bounded = section->inflater && read_unit_header(info, header->end, &next) &&
                   next.abbreviations > header->abbreviations;
    return debug_info_allocated(info,
                                section_fill(section, bounded ? next.abbreviations : UINT64_MAX));
}

static bool fill_units(struct debug_info *info, uint64_t start, uint64_t end)
{
    return debug_info_allocated(info, section_fill_range(&info->sections[DEBUG_INFO], start, end));
}

static void shed_behind(struct debug_info *info, uint64_t offset, uint64_t end)
{
    if (offset / SHED_INTERVAL != end / SHED_INTERVAL)
        mapping_shed(&info->file->mapping);
}

/* libdw meets units in order, touching each. Leading it lets us inflate just ahead of it, and drop
 * the pages behind it, which would otherwise add up to most of a kernel's debug information. */
static bool meet_next_unit(struct debug_info *info, uint64_t wanted_whole)
{
    uint64_t offset = info->units_end;
    struct unit_header header;
    Dwarf_Die root;
    if (offset >= info->sections[DEBUG_INFO].whole.size || !debug_info_step(info))
        return false;
    errno = 0; /* libdw's error numbers are private */
    /* A look at the next unit first would mean going back for this one. */
    if (!read_unit_header(info, offset, &header) ||
        (wanted_whole < header.end && !fill_units(info, offset, header.end)) ||
        !fill_abbreviations(info, &header) ||
        !dwarf_offdie(info->view.dwarf, offset + header.size, &root)) {
        if (debug_info_allocated(info, errno != ENOMEM))
            debug_info_warn_damaged(info);
        return false;
    }
    struct unit_start start = {offset, offset + header.size, false};
    if (!debug_info_allocated(info, array_push(&info->units, &start, sizeof start)))
        return false;
    info->units_end = header.end;
    shed_behind(info, offset, header.end);
    return true;
}

static uint64_t start_of_unit(const void *units, size_t index)
{
    return ((const struct unit_start *)units)[index].offset;
}

static struct unit_start *find_unit(struct debug_info *info, uint64_t offset, bool is_wanted_whole,
                                    Dwarf_Die *root, uint64_t *end)
{
    scout_send(&info->scout, info->sections, info->units_end, offset);
    while (info->units_end <= offset && meet_next_unit(info, is_wanted_whole ? offset : UINT64_MAX))
        continue;
    scout_await(&info->scout);
    if (info->units_end <= offset)
        return NULL;
    struct unit_start *units = info->units.items;
    /* The first unit starts at 0, so there is one. */
    size_t next = count_starting_by(units, info->units.count, offset, start_of_unit);
    struct unit_start *unit = &units[next - 1];
    *end = next < info->units.count ? units[next].offset : info->units_end;
    return dwarf_offdie(info->view.dwarf, unit->root, root) &&
                   (!is_wanted_whole || fill_units(info, unit->root, *end))
               ? unit
               : NULL;
}

bool debug_info_root(struct debug_info *info, uint64_t offset, Dwarf_Die *root, uint64_t *end)
{
    return find_unit(info, offset, false, root, end);
}

bool debug_info_unit(struct debug_info *info, uint64_t offset, Dwarf_Die *root, uint64_t *end)
{
    struct unit_start *unit = find_unit(info, offset, true, root, end);
    if (unit)
        unit->is_kept = true;
    return unit;
}

bool debug_info_borrow_unit(struct debug_info *info, uint64_t offset, Dwarf_Die *root,
                            uint64_t *end)
{
    return find_unit(info, offset, true, root, end);
}

void debug_info_return_unit(struct debug_info *info, uint64_t offset)
{
    struct inflater *inflater = info->sections[DEBUG_INFO].inflater;
    Dwarf_Die root;
    uint64_t end;
    const struct unit_start *unit = find_unit(info, offset, false, &root, &end);
    if (inflater && unit && !unit->is_kept && !info->has_type_units)
        inflater_forget(inflater, (size_t)(unit->offset + UNIT_HEAD), (size_t)end);
    if (unit)
        shed_behind(info, offset, end);
}

void debug_info_keep(struct debug_info *info, Dwarf_Die *die)
{
    if (dwarf_cu_getdwarf(die->cu) == info->view.dwarf)
        debug_info_unit(info, dwarf_dieoffset(die), &(Dwarf_Die){0}, &(uint64_t){0});
}

const char *debug_info_fill_text(struct debug_info *info, const char *text)
{
    struct section *strings = &info->sections[DEBUG_STR];
    uintptr_t offset = (uintptr_t)text - (uintptr_t)strings->whole.bytes;
    debug_info_allocated(info, section_fill_string(strings, offset));
    return text;
}

bool debug_info_first_child(struct debug_info *info, Dwarf_Die *parent, Dwarf_Die *child)
{
    return debug_info_step(info) && dwarf_child(parent, child) == 0;
}

bool debug_info_next_child(struct debug_info *info, Dwarf_Die *child)
{
    return debug_info_step(info) && dwarf_siblingof(child, child) == 0;
}

static uint64_t other_units_offset(const struct debug_info *info, Dwarf_Attribute *reference)
{
    Dwarf_Die root;
    Dwarf_Half version = 0;
    uint8_t address_size = 0, offset_size = 0;
    dwarf_cu_die(reference->cu, &root, &version, NULL, &address_size, &offset_size, NULL, NULL);
    struct cursor value = dwarf_view_value(&info->view, reference);
    return cursor_uint(&value, version == 2 ? address_size : offset_size);
}

/* libdw looks for a signature in every unit. */
static bool fill_type_units(struct debug_info *info)
{
    if (!info->has_type_units)
        info->has_type_units =
            debug_info_allocated(info, section_fill(&info->sections[DEBUG_INFO], UINT64_MAX) &&
                                           section_fill(&info->sections[DEBUG_TYPES], UINT64_MAX) &&
                                           section_fill(&info->sections[DEBUG_ABBREV], UINT64_MAX));
    return info->has_type_units;
}

bool debug_info_follow(struct debug_info *info, Dwarf_Die *die, unsigned attribute,
                       Dwarf_Die *target)
{
    Dwarf_Attribute reference;
    if (!dwarf_attr(die, attribute, &reference) ||
        (reference.form == DW_FORM_ref_sig8 && !fill_type_units(info)))
        return false;
    /* libdw 0.188 looks for these in the wrong file. */
    if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8) {
        struct cursor value = dwarf_view_value(&info->view, &reference);
        uint64_t offset = cursor_uint(&value, reference.form == DW_FORM_ref_sup4 ? 4 : 8);
        return !value.failed && dwarf_offdie(info->supplement, offset, target);
    }
    /* libdw would run ahead to the other unit, through bytes that may not be inflated yet. */
    if (reference.form == DW_FORM_ref_addr && dwarf_cu_getdwarf(die->cu) == info->view.dwarf &&
        !debug_info_unit(info, other_units_offset(info, &reference), target, &(uint64_t){0}))
        return false;
    return dwarf_formref_die(&reference, target) != NULL;
}

bool debug_info_is_live(const struct debug_info *info, uint64_t start, uint64_t end)
{
    const struct contents *contents = &info->image->contents;
    const struct segment *segment = contents_segment_at(contents, start);
    if (start != 0) /* the functions of overlays are left to their own images */
        return segment && (segment->executable || !info->image->info.overlay_count);
    /* Linkers leave dead code at 0 with its full length, which fits live functions only by luck. */
    const struct symbol *last = contents_symbol_at(contents, end - 1);
    return contents_symbol_at(contents, 0) &&
           (!last || !last->sized || last->address + last->size == end);
}

bool debug_info_next_range(struct debug_info *info, Dwarf_Die *die, struct range_walk *walk)
{
    if (!debug_info_step(info))
        return false;
    if (dwarf_cu_getdwarf(die->cu) != info->view.dwarf && dwarf_hasattr(die, DW_AT_ranges))
        return split_next_range(info, die, walk);
    walk->next = dwarf_ranges(die, walk->next, &walk->base, &walk->start, &walk->end);
    return walk->next > 0;
}

bool debug_info_covers(struct debug_info *info, Dwarf_Die *die, uint64_t address)
{
    for (struct range_walk walk = {0}; debug_info_next_range(info, die, &walk);) {
        if (walk.start <= address && address < walk.end)
            return true;
    }
    return false;
}

void debug_info_add_ranges(struct debug_info *info, Dwarf_Die *die, struct ranges *ranges,
                           uint64_t value)
{
    for (struct range_walk walk = {0}; debug_info_next_range(info, die, &walk);) {
        if (debug_info_is_live(info, walk.start, walk.end))
            debug_info_allocated(info, ranges_add(ranges, walk.start, walk.end, value));
    }
}
