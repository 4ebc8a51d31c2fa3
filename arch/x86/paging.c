/* The page tables of x86-64, with four levels or five. */
#include "arch/x86/x86.h"
#include "unwind/kernel.h"

/* Linux's image lies in the gigabyte from here on. */
static const uint64_t images = UINT64_C(0xffffffff80000000);
static const uint64_t frame_mask = UINT64_C(0x7ffffffff000);

static struct table_entry decode(uint64_t entry, unsigned levels_below)
{
    enum { PRESENT_PAGE = 1, LARGE = 1 << 7 };
    struct table_entry decoded = {.address = entry & frame_mask};
    if (entry & PRESENT_PAGE)
        decoded.kind = levels_below && !(entry & LARGE) ? ENTRY_TABLE : ENTRY_PAGE;
    return decoded;
}

static void set_format(struct kernel_map *map, bool has_five_levels)
{
    map->formats[0] = (struct table_format){.entry_size = 8,
                                            .address_bits = has_five_levels ? 57 : 48,
                                            .level_count = has_five_levels ? 5 : 4,
                                            .index_bits = {9, 9, 9, 9, 9},
                                            .decode = decode};
    map->format_count = 1;
    map->lowest = UINT64_MAX << (map->formats[0].address_bits - 1);
}

static bool find_image(struct attempt *attempt, struct kernel_map *map)
{
    enum { ALIGNMENT = 2 << 20, ROOM = 1 << 30 };
    struct stretch rest;
    for (map->image = images; map->image - images < ROOM && !attempt->missed;
         map->image += ALIGNMENT) {
        if (paging_translate(attempt, map->formats, map->root, map->image, &rest))
            return true;
    }
    return false;
}

bool x86_64_find_map(struct attempt *attempt, struct kernel_map *map)
{
    enum { FIVE_LEVELS = 1 << 12, ISOLATED = 1 << 12 };
    const struct register_test *user = &attempt->arch->user_mode;
    uint64_t pc, cs, cr3, cr4;
    if (!attempt_read_register(attempt, "rip", 8, &pc) ||
        !attempt_read_register(attempt, user->name, 4, &cs) ||
        ((cs & user->mask) != user->value && !(pc >> 63)) ||
        !attempt_read_register(attempt, "cr3", 8, &cr3) ||
        !attempt_read_register(attempt, "cr4", 8, &cr4))
        return false;
    set_format(map, cr4 & FIVE_LEVELS);
    /* With page-table isolation, user space has the second root of a pair. The two lead to the same
     * tables for its own half. Without, the page before is anything. */
    uint64_t own = 0, other = 0;
    map->root = cr3 & frame_mask;
    map->borrows_root = true;
    for (uint64_t at = 0; map->root & ISOLATED && !own && at < 2048 && !attempt->missed; at += 8) {
        attempt_load(attempt, map->root + at, 8, &own);
        attempt_load(attempt, map->root - ISOLATED + at, 8, &other);
    }
    if (own && (own & frame_mask) == (other & frame_mask))
        map->root -= ISOLATED;
    return find_image(attempt, map);
}

bool x86_64_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map)
{
    uint64_t table, base, has_five_levels = 0;
    (void)ram_start;
    if (!kernel_note(notes, "SYMBOL(init_top_pgt)", &table) ||
        !kernel_note(notes, "NUMBER(phys_base)", &base) ||
        !kernel_note(notes, "SYMBOL(_stext)", &map->image))
        return false;
    kernel_note(notes, "NUMBER(pgtable_l5_enabled)", &has_five_levels);
    set_format(map, has_five_levels);
    map->root = table - images + base;
    return true;
}
