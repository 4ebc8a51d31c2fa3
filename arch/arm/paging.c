/* Page tables of ARMv6 and later, with short and long descriptors, as Linux sets them up. */
#include "arch/arm/arm.h"
#include "unwind/array.h"
#include "unwind/kernel.h"

enum { MODULES_SIZE = 16 << 20, SURELY_MAPPED = 4 << 20 };

static struct table_entry decode_short(uint64_t entry, unsigned levels_below)
{
    enum { TYPE = 3, COARSE_TABLE = 1, SUPERSECTION = 1 << 18 };
    if (levels_below && (entry & TYPE) == COARSE_TABLE)
        return (struct table_entry){.kind = ENTRY_TABLE, .address = entry & ~UINT64_C(0x3ff)};
    bool is_page = entry & 2 && !(levels_below && entry & SUPERSECTION);
    return (struct table_entry){.kind = is_page ? ENTRY_PAGE : ENTRY_INVALID, .address = entry};
}

struct table_entry arm_decode_long_entry(uint64_t entry, unsigned levels_below)
{
    enum { VALID = 1, NO_BLOCK = 2 };
    struct table_entry decoded = {.address = entry & UINT64_C(0xfffffffff000)};
    if (entry & VALID)
        decoded.kind = levels_below && entry & NO_BLOCK ? ENTRY_TABLE : ENTRY_PAGE;
    return decoded;
}

static const struct table_format short_format = {.entry_size = 4,
                                                 .address_bits = 32,
                                                 .level_count = 2,
                                                 .index_bits = {12, 8},
                                                 .copy_distance = 2048,
                                                 .decode = decode_short};
static const struct table_format long_format = {.entry_size = 8,
                                                .address_bits = 32,
                                                .level_count = 3,
                                                .index_bits = {2, 9, 9},
                                                .decode = arm_decode_long_entry};

static void set_map(struct kernel_map *map, bool is_long, uint64_t root, uint64_t page_offset)
{
    *map = (struct kernel_map){.lowest = page_offset - MODULES_SIZE,
                               .image = page_offset,
                               .root = root,
                               .formats = {is_long ? long_format : short_format},
                               .format_count = 1};
}

/* A processor with security extensions has two of each. */
static const struct bank {
    const char *control, *translation, *table;
} banks[] = {{"sctlr", "ttbcr", "ttbr1 ttbr1_el1"}, {"sctlr_s", "ttbcr_s", "ttbr1_s ttbr1_el1_s"}};

static bool find_in_bank(struct attempt *attempt, const struct bank *bank, struct kernel_map *map)
{
    enum { MMU_AND_HIGH_VECTORS = 1 | 1 << 13 };
    /* With long descriptors, the register points at the kernel's part of the tables. */
    static const uint16_t distances[8] = {0, 16, 0x4000};
    static const uint32_t page_offsets[] = {0x80000000, 0xb0000000, 0xc0000000};
    uint64_t control, translation, table;
    if (!attempt_read_register(attempt, bank->control, 4, &control) ||
        (control & MMU_AND_HIGH_VECTORS) != MMU_AND_HIGH_VECTORS ||
        !attempt_read_register(attempt, bank->translation, 4, &translation) ||
        !attempt_read_register(attempt, bank->table, 5, &table))
        return false;
    bool is_long = translation >> 31;
    uint64_t root = is_long ? (table & ~UINT64_C(0xf)) - distances[translation >> 16 & 7]
                            : (uint32_t)table & ~UINT64_C(0x3fff);
    for (size_t i = 0; i < COUNT_OF(page_offsets) && !attempt->missed; i++) {
        struct stretch rest;
        set_map(map, is_long, root, page_offsets[i]);
        if (paging_translate(attempt, map->formats, root, map->image + SURELY_MAPPED, &rest))
            return true;
    }
    return false;
}

bool arm_find_map(struct attempt *attempt, struct kernel_map *map)
{
    const struct register_test *user = &attempt->arch->user_mode;
    uint64_t pc, status;
    if (!attempt_read_register(attempt, "pc r15", 4, &pc) ||
        !attempt_read_register(attempt, user->name, 4, &status) ||
        ((status & user->mask) != user->value && pc < 0x80000000 - MODULES_SIZE))
        return false;
    return find_in_bank(attempt, &banks[0], map) ||
           (!attempt->missed && find_in_bank(attempt, &banks[1], map));
}

bool arm_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map)
{
    uint64_t table, unused;
    if (!kernel_note(notes, "SYMBOL(swapper_pg_dir)", &table))
        return false;
    uint64_t page_offset = table & 0xf0000000;
    set_map(map, kernel_note(notes, "CONFIG_ARM_LPAE", &unused), table - page_offset + ram_start,
            page_offset);
    return page_offset != 0;
}
