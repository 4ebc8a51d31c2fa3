/* The tables of the upper half of the address space. A process's have the same format. */
#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "unwind/array.h"
#include "unwind/kernel.h"

static bool set_format(struct kernel_map *map, unsigned page_bits, uint64_t unused_bits)
{
    enum { FEWEST_UNUSED = 12, MOST_UNUSED = 28 };
    struct table_format *format = map->formats;
    if (page_bits < 12 || page_bits > 16 || unused_bits < FEWEST_UNUSED ||
        unused_bits > MOST_UNUSED)
        return false;
    unsigned bits = 64 - (unsigned)unused_bits, step = page_bits - 3;
    *format = (struct table_format){.entry_size = 8,
                                    .address_bits = (uint8_t)bits,
                                    .level_count = (uint8_t)((bits - page_bits + step - 1) / step),
                                    .decode = arm_decode_long_entry};
    for (unsigned level = 1; level < format->level_count; level++)
        format->index_bits[level] = (uint8_t)step;
    format->index_bits[0] = (uint8_t)(bits - page_bits - step * (format->level_count - 1u));
    map->format_count = 1;
    map->lowest = UINT64_MAX << bits;
    return true;
}

/* The root lies in the image, after the code. */
static bool is_in_image(struct attempt *attempt, const struct kernel_map *map, uint64_t address)
{
    enum { LARGEST_IMAGE = 256 << 20 };
    struct stretch code, root;
    return address >= map->lowest &&
           paging_translate(attempt, map->formats, map->root, address, &code) &&
           map->root - code.physical < LARGEST_IMAGE &&
           paging_translate(attempt, map->formats, map->root, address + map->root - code.physical,
                            &root) &&
           root.physical == map->root;
}

/* With page-table isolation the vectors are a trampoline's, which keeps the true ones' address. */
static bool find_image(struct attempt *attempt, struct kernel_map *map, uint64_t vectors,
                       uint64_t page_size)
{
    enum { TRAMPOLINE_PAGES = 4, TABLE_ALIGNMENT = 2048 };
    map->image = vectors;
    if (is_in_image(attempt, map, vectors))
        return true;
    uint64_t start = vectors & -page_size;
    for (uint64_t at = start; at - start < TRAMPOLINE_PAGES * page_size && !attempt->missed;
         at += 8) {
        struct stretch word;
        if (!paging_translate(attempt, map->formats, map->root, at, &word))
            return false;
        if (attempt_load(attempt, word.physical, 8, &map->image) &&
            map->image % TABLE_ALIGNMENT == 0 && is_in_image(attempt, map, map->image))
            return true;
    }
    return false;
}

static const struct regime {
    const char *control, *table, *vectors;
} regimes[] = {{"tcr_el1", "ttbr1_el1", "vbar_el1 vbar"}, {"tcr_el2", "ttbr1_el2", "vbar_el2"}};

static bool find_in_regime(struct attempt *attempt, const struct regime *regime,
                           struct kernel_map *map)
{
    /* In user space the register holds the trampoline's root, which lies just before. */
    enum { NEARBY_ROOTS = 3 };
    static const uint8_t page_bits[] = {0, 14, 12, 16};
    uint64_t control, table, vectors;
    if (!attempt_read_register(attempt, regime->control, 8, &control) ||
        !set_format(map, page_bits[control >> 30 & 3], control >> 16 & 63) ||
        !attempt_read_register(attempt, regime->table, 6, &table) ||
        !attempt_read_register(attempt, regime->vectors, 8, &vectors))
        return false;
    uint64_t page_size = UINT64_C(1) << page_bits[control >> 30 & 3];
    for (unsigned i = 0; i < NEARBY_ROOTS && !attempt->missed; i++) {
        map->root = (table & ~UINT64_C(0x3f)) + i * page_size;
        if (find_image(attempt, map, vectors, page_size))
            return true;
    }
    return false;
}

bool aarch64_find_map(struct attempt *attempt, struct kernel_map *map)
{
    const struct register_test *user = &attempt->arch->user_mode;
    uint64_t pc, status;
    if (!attempt_read_register(attempt, "pc", 8, &pc) ||
        !attempt_read_register(attempt, user->name, 4, &status) ||
        ((status & user->mask) != user->value && !(pc >> 63)))
        return false;
    return find_in_regime(attempt, &regimes[0], map) ||
           (!attempt->missed && find_in_regime(attempt, &regimes[1], map));
}

bool aarch64_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map)
{
    uint64_t page_size, unused_bits, table, offset;
    (void)ram_start;
    if (!kernel_note(notes, "PAGESIZE", &page_size) || page_size == 0 ||
        !kernel_note(notes, "NUMBER(TCR_EL1_T1SZ)", &unused_bits) ||
        !kernel_note(notes, "SYMBOL(swapper_pg_dir)", &table) ||
        !kernel_note(notes, "NUMBER(kimage_voffset)", &offset) ||
        !kernel_note(notes, "SYMBOL(_stext)", &map->image))
        return false;
    map->root = table - offset;
    return set_format(map, (unsigned)__builtin_ctzll(page_size), unused_bits);
}
