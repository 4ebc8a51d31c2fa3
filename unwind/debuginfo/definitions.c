#include "unwind/debuginfo/definitions.h"

#include "unwind/elf/private.h"

#include <dwarf.h>
#include <string.h>

/* Of .debug_info. In a larger file only the units that claim the address are searched. */
enum { LARGEST_FULL_SEARCH = 16 << 20 };
/* Every unit that has a copy of an inline function claims its address. */
enum { CLAIMANT_LIMIT = 32 };

struct search {
    struct debug_info *info;
    uint64_t address;
    struct definitions *found;
    unsigned units_seen;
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
            enum definition_kind kind =
                symbol_answers_to(item->name, name) ? kind_of(search, &entry) : DEFINITION_NONE;
            if (kind > item->kind)
                *item =
                    (struct definition){item->symbol, item->name, item->start, kind, unit, entry};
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

static bool is_known(const struct definitions *found, const char *name)
{
    for (size_t i = 0; i < found->count; i++) {
        if (symbol_answers_to(found->items[i].name, name))
            return true;
    }
    return false;
}

/* gold drops the local symbols of what it folds, but leaves those functions their addresses. */
static bool add_nameless(const struct unit *unit, void *context)
{
    struct search *search = context;
    struct definitions *found = search->found;
    uint64_t offset;
    for (size_t position = 0;
         found->count < TWIN_LIMIT && debug_info_step(search->info) &&
         ranges_next(&unit->functions.ranges, search->address, &position, &offset);) {
        Dwarf_Die entry;
        struct range_walk range = {0};
        const char *name = dwarf_offdie(unit->functions.dwarf, offset, &entry)
                               ? scopes_symbol_name(search->info, &entry)
                               : NULL;
        if (name && !is_known(found, name) && debug_info_next_range(search->info, &entry, &range) &&
            range.start != 0)
            found->items[found->count++] =
                (struct definition){NULL, name, range.start, DEFINITION_PLACED, unit, entry};
    }
    return ++search->units_seen < CLAIMANT_LIMIT;
}

static unsigned likelihood(const struct definition *item, const struct symbol *best)
{
    bool is_best = best && strcmp(item->name, best->name) == 0;
    return 4U * item->kind + (item->symbol ? 2U : 0U) + is_best;
}

static void put_likeliest_first(struct definitions *found, const struct symbol *best)
{
    for (size_t i = 1; i < found->count; i++) {
        struct definition first = found->items[0];
        if (likelihood(&found->items[i], best) > likelihood(&first, best)) {
            found->items[0] = found->items[i];
            found->items[i] = first;
        }
    }
}

static void define_symbols(struct names_state *state, const struct unit *own, struct search *search)
{
    struct debug_info *info = &state->info;
    bool is_small = info->sections[DEBUG_INFO].whole.size <= LARGEST_FULL_SEARCH;
    /* One symbol alone is not displaced. */
    bool searches_all = is_small && search->found->count > 1;
    if (search_unit(own, search) &&
        units_visit(&state->units, info, searches_all ? NULL : &search->address, search_unit,
                    search) &&
        searches_all)
        drop_aliases(search->found);
}

void definitions_find(struct names_state *state, uint64_t address, struct definitions *found)
{
    struct debug_info *info = &state->info;
    bool is_overlay = info->image->whole != NULL;
    bool lacks_symbols = info->image->may_drop_twins && !is_overlay;
    const struct symbol *best = contents_symbol_at(&info->image->contents, address);
    struct twins twins = twins_at(info->image, address);
    if (twins.count == 0 && best && (is_overlay || lacks_symbols))
        twins = (struct twins){best, 1};
    const struct unit *own =
        twins.count || lacks_symbols ? units_find(&state->units, info, address) : NULL;
    found->count = 0;
    /* In assembly, several names are given on purpose. */
    if (own && own->is_assembly && !is_overlay)
        return;
    for (const struct symbol *twin = twins.symbols; found->count < twins.count; twin++)
        found->items[found->count++] =
            (struct definition){twin, twin->name, .start = twin->address};
    struct search search = {info, address, .found = found};
    if (own && found->count)
        define_symbols(state, own, &search);
    if (own && lacks_symbols) {
        units_visit(&state->units, info, &address, add_nameless, &search);
        drop_aliases(found);
    }
    put_likeliest_first(found, best);
    if (found->count == 1 && !is_overlay)
        found->count = 0;
}

const struct definition *definitions_choose(const struct definitions *found, const char *twin)
{
    const struct definition *chosen = NULL;
    for (size_t i = 0; twin && i < found->count; i++) {
        if (!symbol_answers_to(found->items[i].name, twin))
            continue;
        if (chosen)
            return NULL;
        chosen = &found->items[i];
    }
    return found->count == 1 ? &found->items[0] : chosen;
}
