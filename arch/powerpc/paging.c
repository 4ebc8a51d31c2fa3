/* Linux's own trees, which are the processor's only with a radix MMU. No register that a stub shows
 * leads to them, but the kernel lies at the start of memory. */
#include "arch/powerpc/powerpc.h"
#include "unwind/kernel.h"

enum { MSR_TRANSLATES_DATA = 1 << 4, MSR_USER = 1 << 14, LAST_VECTOR = 0x3000 };

static struct table_entry decode_64(uint64_t entry, unsigned levels_below)
{
    const uint64_t valid = UINT64_C(1) << 63, leaf = UINT64_C(1) << 62;
    const uint64_t address = (UINT64_C(1) << 53) - 256;
    if (!(entry & valid) || (!levels_below && !(entry & leaf)))
        return (struct table_entry){.kind = ENTRY_INVALID};
    /* A radix tree's entry tells the size of the next table. */
    return (struct table_entry){entry & leaf ? ENTRY_PAGE : ENTRY_TABLE, entry & address,
                                entry & 0x1f};
}

static struct table_entry decode_32(uint64_t entry, unsigned levels_below)
{
    struct table_entry decoded = {.address = entry & 0xfffff000};
    if (levels_below ? entry != 0 : entry & 1)
        decoded.kind = levels_below ? ENTRY_TABLE : ENTRY_PAGE;
    return decoded;
}

#define FORMAT_64(bits, ...)                                                              \
    {                                                                                     \
        .entry_size = 8, .is_big_endian = true, .address_bits = (bits), .level_count = 4, \
        .index_bits = {__VA_ARGS__}, .decode = decode_64                                  \
    }

static const struct kernel_map map_64 = {
    .lowest = UINT64_C(0xc) << 60,
    .image = UINT64_C(0xc) << 60,
    .fixed = {UINT64_C(0xc) << 60, UINT64_C(1) << 45, 0},
    /* Radix, and hash with pages of 64 KiB and of 4 KiB. */
    .formats = {FORMAT_64(52, 13, 9, 9, 5), FORMAT_64(52, 8, 10, 10, 8), FORMAT_64(46, 9, 9, 7, 9)},
    .format_count = 3,
};

/* Modules lie in the segment below the image. */
static const struct kernel_map map_32 = {
    .lowest = 0xb0000000,
    .image = 0xc0000000,
    .fixed = {0xc0000000, 0x30000000, 0},
    .formats = {{.entry_size = 4,
                 .address_bits = 32,
                 .level_count = 2,
                 .index_bits = {10, 10},
                 .decode = decode_32}},
    .format_count = 1,
};

static bool holds_kernel_address(struct attempt *attempt, const char *names,
                                 const struct kernel_map *map)
{
    uint64_t value;
    return attempt_read_register(attempt, names, attempt->arch->word_size, &value) &&
           value - map->fixed.start < map->fixed.size;
}

static bool is_user_status(uint64_t msr)
{
    return msr & MSR_USER && msr & MSR_TRANSLATES_DATA;
}

/* The kernel keeps a pointer to its own data in r2. A vector is entered with translation off. */
bool powerpc_find_map(struct attempt *attempt, struct kernel_map *map)
{
    uint8_t word = attempt->arch->word_size;
    uint64_t msr, pc;
    *map = word == 8 ? map_64 : map_32;
    if (!attempt_read_register(attempt, "msr", 4, &msr) ||
        !attempt_read_register(attempt, "pc nip", word, &pc))
        return false;
    return is_user_status(msr) || holds_kernel_address(attempt, "pc nip", map) ||
           holds_kernel_address(attempt, "r2", map) ||
           (pc < LAST_VECTOR && pc % 0x100 == 0 && pc != 0x100 && pc != 0 &&
            attempt_read_register(attempt, "srr1", 4, &msr) && is_user_status(msr));
}
