/* libdw can join the halves only of files that it opens itself. So a split unit gets a view of its
 * own, which borrows the skeleton's share of the sections that stay in the program. */
#include "unwind/debuginfo/split.h"

#include "unwind/debuginfo/side_files.h"
#include "unwind/elf/hunt.h"
#include "unwind/elf/private.h"

#include <dwarf.h>
#include <stdio.h>

struct quest {
    struct debug_info *info;
    Dwarf_Die *skeleton, *root;
    uint64_t id;
};

static Dwarf_Attribute *either_attribute(Dwarf_Die *entry, unsigned standard, unsigned gnu,
                                         Dwarf_Attribute *attribute)
{
    return dwarf_attr(entry, dwarf_hasattr(entry, standard) ? standard : gnu, attribute);
}

static Dwarf_Attribute *split_file_name(Dwarf_Die *root, Dwarf_Attribute *name)
{
    return either_attribute(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name, name);
}

bool split_is_skeleton(Dwarf_Die *root)
{
    return split_file_name(root, &(Dwarf_Attribute){0}) != NULL;
}

static size_t offset_size_of(Dwarf_Die *entry)
{
    uint8_t size = 4;
    dwarf_cu_info(entry->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
    return size;
}

static struct span narrow(struct span whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.size)
        return (struct span){0};
    size_t left = whole.size - (size_t)offset;
    return (struct span){whole.bytes + offset, size < left ? (size_t)size : left, 0};
}

static struct span skeleton_share(const struct quest *quest, enum debug_section section,
                                  const Dwarf_Attribute *base)
{
    const struct dwarf_view *view = &quest->info->view;
    struct cursor value = dwarf_view_value(view, base);
    return narrow(view->sections[section], cursor_uint(&value, offset_size_of(quest->skeleton)),
                  UINT64_MAX);
}

static bool find_root(const struct quest *quest, const struct side_file *side,
                      struct side_view *split)
{
    struct debug_info *info = quest->info;
    struct span *sections = split->view.sections;
    Dwarf_Attribute base;
    sections[DEBUG_ADDR] = skeleton_share(
        quest, DEBUG_ADDR,
        either_attribute(quest->skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &base));
    sections[DEBUG_RANGES] = skeleton_share(
        quest, DEBUG_RANGES, dwarf_attr(quest->skeleton, DW_AT_GNU_ranges_base, &base));
    dwarf_formaddr(dwarf_attr(quest->skeleton, DW_AT_low_pc, &base), &split->base_address);
    if (!sections[DEBUG_INFO].size ||
        !debug_info_allocated(info, dwarf_view_open(&split->view, &side->file)))
        return false;
    uint8_t type;
    uint64_t id;
    for (Dwarf_CU *unit = NULL;
         debug_info_step(info) &&
         dwarf_get_units(split->view.dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;) {
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(unit, NULL, NULL, quest->root, NULL, &id, NULL, NULL) == 0 &&
            id == quest->id) {
            split->id = id;
            split->root = *quest->root;
            return true;
        }
    }
    return false;
}

/* The section that a column of a package's index describes; DEBUG_SECTION_COUNT for the rest. */
static enum debug_section section_of_column(uint32_t column, bool is_gnu)
{
    switch (column) {
    case DW_SECT_INFO:
        return DEBUG_INFO;
    case DW_SECT_ABBREV:
        return DEBUG_ABBREV;
    case DW_SECT_LOCLISTS:
        return is_gnu ? DEBUG_LOC : DEBUG_LOCLISTS;
    case DW_SECT_STR_OFFSETS:
        return DEBUG_STR_OFFSETS;
    default:
        return column == DW_SECT_RNGLISTS && !is_gnu ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
    }
}

/* DWARF 5, section 7.3.5. False if the package lacks the unit. */
static bool narrow_to_unit(const struct elf_file *package, uint64_t id, struct span *sections)
{
    enum { GNU_VERSION = 2, COLUMN_LIMIT = 16 };
    struct span stored =
        elf_file_section_bytes(package, elf_file_section(package, ".debug_cu_index"));
    struct cursor index = cursor_over(stored.bytes, stored.size, package->big_endian);
    bool is_gnu = cursor_u32(&index) == GNU_VERSION;
    uint64_t column_count = cursor_u32(&index), unit_count = cursor_u32(&index);
    uint64_t slot_count = cursor_u32(&index), row = 0;
    struct cursor ids = cursor_take(&index, 8 * slot_count);
    struct cursor rows = cursor_take(&index, 4 * slot_count);
    while (!row && cursor_left(&rows)) {
        uint32_t number = cursor_u32(&rows);
        row = cursor_uint(&ids, 8) == id ? number : 0;
    }
    if (!row || row > unit_count || column_count > COLUMN_LIMIT)
        return false;
    struct cursor offsets = index, sizes = index;
    cursor_skip(&offsets, 4 * column_count * row);
    cursor_skip(&sizes, 4 * column_count * (unit_count + row));
    for (uint64_t i = 0; i < column_count; i++) {
        enum debug_section section = section_of_column(cursor_u32(&index), is_gnu);
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (section != DEBUG_SECTION_COUNT)
            sections[section] = narrow(sections[section], offset, size);
    }
    return !sizes.failed;
}

static bool take_package(struct hunt *hunt, struct elf_file *file)
{
    struct debug_info *info = hunt->context;
    info->package = side_file_add(info, file, ".dwo");
    return true;
}

static bool find_in_package(const struct quest *quest)
{
    struct debug_info *info = quest->info;
    if (!info->package_sought && info->image->info.path) {
        struct hunt hunt = {.image = info->image, .take = take_package, .context = info};
        char folder[PATH_MAX], name[PATH_MAX];
        snprintf(name, sizeof name, "%s.dwp", split_real_path(info->image->info.path, folder));
        hunt_by_link(&hunt, info->image->info.path, name);
        debug_info_allocated(info, !hunt.out_of_memory);
    }
    info->package_sought = true;
    struct side_view *split = info->package ? side_view_add(info, info->package) : NULL;
    return split && narrow_to_unit(&info->package->file, quest->id, split->view.sections) &&
           find_root(quest, info->package, split);
}

static bool take_split_file(struct hunt *hunt, struct elf_file *file)
{
    const struct quest *quest = hunt->context;
    struct side_file *side = side_file_add(quest->info, file, ".dwo");
    struct side_view *split = side ? side_view_add(quest->info, side) : NULL;
    if (split && find_root(quest, side, split))
        return true;
    if (side)
        hunt_reject(hunt, &side->file);
    return false;
}

bool split_find_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    struct quest quest = {info, skeleton, root, 0};
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &quest.id, NULL, NULL);
    for (const struct side_view *known = info->side_views; known; known = known->next) {
        if (known->root.addr && known->id == quest.id) {
            *root = known->root;
            return true;
        }
    }
    if (find_in_package(&quest))
        return true;
    Dwarf_Attribute attribute;
    const char *name = debug_info_text(info, split_file_name(skeleton, &attribute));
    if (!name) {
        debug_info_warn_damaged(info);
        return false;
    }
    const char *folder = debug_info_text(info, dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    struct hunt hunt = {.image = info->image, .take = take_split_file, .context = &quest};
    if (folder && *name != '/')
        hunt_at(&hunt, "%s/%s", folder, name);
    hunt_by_link(&hunt, info->file->mapping.path, name);
    /* One warning stands for all: a program may have thousands of these. */
    if (debug_info_allocated(info, !hunt.out_of_memory) && !hunt.found && !info->lacks_split_file)
        hunt_warn(&hunt, "split debug file", name);
    info->lacks_split_file |= !hunt.found;
    return hunt.found;
}

static uint64_t indexed_address(const struct dwarf_view *view, struct cursor *list, size_t size)
{
    struct cursor cursor = dwarf_view_at(view, DEBUG_ADDR, cursor_uleb(list) * size);
    uint64_t address = cursor_uint(&cursor, size);
    list->failed |= cursor.failed;
    return address;
}

/* Both read one entry, which leaves the range empty if it only sets the base. False at the end. */
static bool read_gnu_entry(struct cursor *list, size_t size, struct range_walk *walk)
{
    uint64_t first = cursor_uint(list, size), second = cursor_uint(list, size);
    if (first == low_bytes(UINT64_MAX, size)) {
        walk->base = second;
    } else {
        walk->start = walk->base + first;
        walk->end = walk->base + second;
    }
    return first || second;
}

/* A .dwo file has no relocations, and so none of the entries that hold addresses. */
static bool read_standard_entry(const struct dwarf_view *view, struct cursor *list, size_t size,
                                struct range_walk *walk)
{
    switch (cursor_u8(list)) {
    case DW_RLE_base_addressx:
        walk->base = indexed_address(view, list, size);
        return true;
    case DW_RLE_startx_endx:
        walk->start = indexed_address(view, list, size);
        walk->end = indexed_address(view, list, size);
        return true;
    case DW_RLE_startx_length:
        walk->start = indexed_address(view, list, size);
        walk->end = walk->start + cursor_uleb(list);
        return true;
    case DW_RLE_offset_pair:
        walk->start = walk->base + cursor_uleb(list);
        walk->end = walk->base + cursor_uleb(list);
        return true;
    default:
        return false;
    }
}

static uint64_t list_offset(const struct dwarf_view *view, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute = {0};
    struct cursor value = dwarf_view_value(view, dwarf_attr(entry, DW_AT_ranges, &attribute));
    size_t size = offset_size_of(entry), header_size = size == 8 ? 20 : 12;
    if (attribute.form != DW_FORM_rnglistx)
        return cursor_uint(&value, size);
    struct cursor table =
        dwarf_view_at(view, DEBUG_RNGLISTS, header_size + cursor_uleb(&value) * size);
    uint64_t offset = header_size + cursor_uint(&table, size);
    return table.failed ? UINT64_MAX : offset;
}

bool split_next_range(struct debug_info *info, Dwarf_Die *entry, struct range_walk *walk)
{
    const struct side_view *split = side_view_of(info, entry);
    Dwarf_Half version;
    uint8_t size;
    if (!split || dwarf_cu_info(entry->cu, &version, NULL, NULL, NULL, NULL, &size, NULL) != 0)
        return false;
    const struct dwarf_view *view = &split->view;
    if (!walk->next)
        walk->base = split->base_address;
    struct cursor list =
        dwarf_view_at(view, version < 5 ? DEBUG_RANGES : DEBUG_RNGLISTS,
                      walk->next ? (uint64_t)walk->next : list_offset(view, entry));
    bool more;
    do {
        walk->start = walk->end = 0;
        more = version < 5 ? read_gnu_entry(&list, size, walk)
                           : read_standard_entry(view, &list, size, walk);
    } while (more && walk->start == walk->end && debug_info_step(info));
    walk->next = (ptrdiff_t)list.offset;
    return more && !list.failed;
}

/* Each unit has a budget of its own, and their number is bounded by the file's size. */
void split_visit_units(struct debug_info *info, uint64_t *next,
                       bool (*visit)(void *context, Dwarf_Die *root), void *context)
{
    size_t budget = info->budget;
    Dwarf_Die root;
    for (uint64_t end; info->view.dwarf && debug_info_borrow_unit(info, *next, &root, &end);) {
        Dwarf_Die skeleton = root;
        uint64_t offset = *next;
        *next = end;
        if ((!split_is_skeleton(&skeleton) || split_find_unit(info, &skeleton, &root)) &&
            !visit(context, &root))
            return;
        if (!info->budget)
            return;
        debug_info_return_unit(info, offset);
        info->budget = budget;
    }
}
