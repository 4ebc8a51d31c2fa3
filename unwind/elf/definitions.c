#include "unwind/elf/definitions.h"

#include "unwind/elf/private.h"

#include <dwarf.h>

/* Of .debug_info. In a larger file only the units that claim the address are searched. */
enum { LARGEST_FULL_SEARCH = 16 << 20 };

struct search {
    struct debug_info *info;
    uint64_t address;
    struct definitions *found;
};

/* DEFINITION_NONE for a namesake that lies elsewhere. */
static enum definition_kind kind_of(const struct search *search, Dwarf_Die *entry)
{
    if (!dwarf_hasattr(entry, DW_AT_low_pc) && !dwarf_hasattr(entry, DW_AT_ranges))
        return DEFINITION_BARE;
    enum definition_kind kind = DEFINITION_DISPLACED;
    for (struct range_walk walk = {0}; debug_info_next_range(search->info, entry, &walk);) {
        if (!debug_info_is_live(search->info, walk.start, walk.end))
            continue;
        if (search->address - walk.start < walk.end - walk.start)
            return DEFINITION_PLACED;
        kind = DEFINITION_NONE;
    }
    return kind;
}

/* Gives false once there is nothing more to find. */
static bool search_unit(const struct unit *unit, void *context)
{
    const struct search *search = context;
    struct definitions *found = search->found;
    const Dwarf_Off *offsets = unit->functions.definitions.items;
    for (size_t i = 0; i < unit->functions.definitions.count && debug_info_step(search->info);
         i++) {
        Dwarf_Die entry;
        const char *name = dwarf_offdie(unit->functions.dwarf, offsets[i], &entry)
                               ? scopes_symbol_name(search->info, &entry)
                               : NULL;
        for (struct definition *item = found->items; name && item < found->items + found->count;
             item++) {
            enum definition_kind kind = symbol_answers_to(item->symbol->name, name)
                                            ? kind_of(search, &entry)
                                            : DEFINITION_NONE;
            if (kind > item->kind)
                *item = (struct definition){item->symbol, kind, unit, entry};
        }
    }
    /* An overlay's function is never displaced. */
    enum definition_kind enough = found->count == 1 ? DEFINITION_PLACED : DEFINITION_DISPLACED;
    for (size_t i = 0; i < found->count; i++) {
        if (found->items[i].kind < enough)
            return true;
    }
    return false;
}

/* A name with no definition of its own, beside one that has, was declared as an alias. */
static void drop_aliases(struct definitions *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (found->items[i].kind != DEFINITION_NONE)
            found->items[kept++] = found->items[i];
    }
    found->count = kept ? kept : found->count;
}

static void put_likeliest_first(struct definitions *found)
{
    for (size_t i = 1; i < found->count; i++) {
        struct definition first = found->items[0];
        if (found->items[i].kind > first.kind) {
            found->items[0] = found->items[i];
            found->items[i] = first;
        }
    }
}

void definitions_find(struct names_state *state, uint64_t address, struct definitions *found)
{
    struct debug_info *info = &state->info;
    bool is_overlay = info->image->whole != NULL;
    struct twins twins = twins_at(info->image, address);
    if (twins.count == 0 && is_overlay) {
        twins.symbols = contents_symbol_at(&info->image->contents, address);
        twins.count = twins.symbols != NULL;
    }
    const struct unit *own = twins.count ? units_find(&state->units, info, address) : NULL;
    /* In assembly, several names are given on purpose. */
    found->count = own && own->is_assembly && !is_overlay ? 0 : twins.count;
    for (size_t i = 0; i < found->count; i++)
        found->items[i] = (struct definition){.symbol = &twins.symbols[i]};
    struct search search = {info, address, found};
    if (found->count == 0 || !own || !search_unit(own, &search)) {
        put_likeliest_first(found);
        return;
    }
    bool is_small = info->sections[DEBUG_INFO].whole.size <= LARGEST_FULL_SEARCH;
    if (units_visit(&state->units, info, is_small ? NULL : &address, search_unit, &search) &&
        is_small)
        drop_aliases(found);
    put_likeliest_first(found);
    if (found->count == 1 && !is_overlay)
        found->count = 0;
}

const struct definition *definitions_choose(const struct definitions *found, const char *twin)
{
    for (size_t i = 0; twin && i < found->count; i++) {
        if (symbol_answers_to(found->items[i].symbol->name, twin))
            return &found->items[i];
    }
    return found->count == 1 ? &found->items[0] : NULL;
}
