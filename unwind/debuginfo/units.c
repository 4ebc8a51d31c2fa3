#include "unwind/debuginfo/units.h"

#include "unwind/debuginfo/split.h"

#include <dwarf.h>
#include <stdlib.h>

struct slot {
    uint64_t offset;
    struct unit *unit; /* made on first use */
};

static bool add_slot(struct units *units, struct debug_info *info, uint64_t offset)
{
    struct slot slot = {.offset = offset};
    return debug_info_allocated(info, array_push(&units->slots, &slot, sizeof slot));
}

/* One unit's part of .debug_aranges, which begins at `start`. */
static void read_range_set(struct units *units, struct debug_info *info, struct cursor *set,
                           size_t start, size_t offset_size)
{
    unsigned version = cursor_u16(set);
    uint64_t offset = cursor_uint(set, offset_size);
    size_t address_size = cursor_u8(set), selector_size = cursor_u8(set);
    if (version != 2 || (address_size != 4 && address_size != 8) || selector_size ||
        !add_slot(units, info, offset))
        return;
    cursor_skip(set, (start - set->offset) % (2 * address_size));
    bool any = false;
    while (cursor_left(set) >= 2 * address_size && debug_info_step(info)) {
        uint64_t low = cursor_uint(set, address_size), high = low + cursor_uint(set, address_size);
        any |= low != high;
        if (debug_info_is_live(info, low, high))
            debug_info_allocated(info,
                                 ranges_add(&units->listed, low, high, units->slots.count - 1));
    }
    if (any)
        debug_info_allocated(info, ranges_add(&units->listed_offsets, offset, offset + 1, 0));
}

static void index_listed(struct units *units, struct debug_info *info)
{
    for (size_t start = 0, offset_size; debug_info_step(info);) {
        struct cursor set = debug_info_record(info, DEBUG_ARANGES, start, &offset_size);
        if (set.failed)
            break;
        read_range_set(units, info, &set, start, offset_size);
        start = set.end;
    }
    ranges_sort(&units->listed);
    ranges_sort(&units->listed_offsets);
    units->has_listed = true;
}

static void index_unlisted(struct units *units, struct debug_info *info)
{
    Dwarf_Die root;
    for (uint64_t offset = 0, end, unused; debug_info_root(info, offset, &root, &end);
         offset = end) {
        if (!ranges_find(&units->listed_offsets, offset, &unused) && add_slot(units, info, offset))
            debug_info_add_ranges(info, &root, &units->unlisted, units->slots.count - 1);
    }
    ranges_sort(&units->unlisted);
    units->has_unlisted = true;
}

static const struct unit *load(struct slot *slot, struct debug_info *info)
{
    Dwarf_Die root;
    uint64_t end;
    if (slot->unit || !debug_info_unit(info, slot->offset, &root, &end))
        return slot->unit;
    struct unit *unit = slot->unit = calloc(1, sizeof *unit);
    debug_info_allocated(info, unit);
    if (!unit)
        return NULL;
    lines_index(&unit->lines, info, &root);
    Dwarf_Die skeleton = root;
    if (split_is_skeleton(&skeleton) && !split_find_unit(info, &skeleton, &root))
        return unit;
    unit->is_assembly = dwarf_srclang(&root) == DW_LANG_Mips_Assembler;
    /* An assembler describes every alias as a function; the symbol table chooses among them. */
    if (!unit->is_assembly)
        scopes_index_functions(info, &root, &unit->functions);
    return unit;
}

const struct unit *units_find(struct units *units, struct debug_info *info, uint64_t address)
{
    if (!info->view.dwarf)
        return NULL;
    if (!units->has_listed)
        index_listed(units, info);
    uint64_t index;
    if (!ranges_find(&units->listed, address, &index)) {
        if (!units->has_unlisted)
            index_unlisted(units, info);
        if (!ranges_find(&units->unlisted, address, &index))
            return NULL;
    }
    return load((struct slot *)units->slots.items + index, info);
}

static bool next_slot(const struct units *units, const uint64_t *address, size_t positions[2],
                      uint64_t *index)
{
    if (address)
        return ranges_next(&units->listed, *address, &positions[0], index) ||
               ranges_next(&units->unlisted, *address, &positions[1], index);
    *index = positions[0]++;
    return *index < units->slots.count;
}

bool units_visit(struct units *units, struct debug_info *info, const uint64_t *address,
                 bool (*visit)(const struct unit *unit, void *context), void *context)
{
    /* A unit that is loaded without enough steps would stay incomplete. */
    size_t reserve = info->budget / 2, positions[2] = {0};
    if (!address && !units->has_unlisted)
        index_unlisted(units, info);
    for (uint64_t index; next_slot(units, address, positions, &index);) {
        if (info->budget <= reserve)
            return false;
        const struct unit *unit = load((struct slot *)units->slots.items + index, info);
        if (unit && !visit(unit, context))
            break;
    }
    return true;
}

void units_free(struct units *units)
{
    struct slot *slots = units->slots.items;
    for (size_t i = 0; i < units->slots.count; i++) {
        if (!slots[i].unit)
            continue;
        lines_free(&slots[i].unit->lines);
        ranges_free(&slots[i].unit->functions.ranges);
        free(slots[i].unit->functions.definitions.items);
        free(slots[i].unit);
    }
    free(slots);
    ranges_free(&units->listed);
    ranges_free(&units->unlisted);
    ranges_free(&units->listed_offsets);
}
