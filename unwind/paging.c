#include "unwind/paging.h"

/* A physical address may be wider than a word, so attempt_read() will not do. */
static uint64_t read_entry(struct attempt *attempt, const struct table_format *format,
                           uint64_t place)
{
    uint8_t bytes[sizeof(uint64_t)];
    const struct view *view = attempt->view;
    enum presence presence =
        view->read(view->context, place, bytes, format->entry_size, MEMORY_OTHER);
    attempt->missed |= presence == MISSING;
    return presence == PRESENT ? bytes_to_uint(bytes, format->entry_size,
                                               format->is_big_endian || attempt->arch->big_endian)
                               : 0;
}

static struct table_entry decode_at(struct attempt *attempt, const struct table_format *format,
                                    uint64_t place, unsigned levels_below)
{
    uint64_t entry = read_entry(attempt, format, place);
    if (entry || levels_below || !format->copy_distance || attempt->missed)
        return format->decode(entry, levels_below);
    entry = read_entry(attempt, format, place - format->copy_distance);
    return (struct table_entry){.kind = entry & 1 ? ENTRY_PAGE : ENTRY_INVALID, .address = entry};
}

bool paging_translate(struct attempt *attempt, const struct table_format *format, uint64_t root,
                      uint64_t address, struct stretch *rest)
{
    enum { SMALLEST_PAGE_BITS = 12 };
    struct table_entry entry = {.kind = ENTRY_TABLE, .address = root};
    unsigned shift = format->address_bits;
    for (unsigned level = 0; level < format->level_count && entry.kind == ENTRY_TABLE; level++) {
        unsigned bits = entry.index_bits ? entry.index_bits : format->index_bits[level];
        if (shift < bits + SMALLEST_PAGE_BITS)
            return false;
        shift -= bits;
        uint64_t index = address >> shift & ((UINT64_C(1) << bits) - 1);
        entry = decode_at(attempt, format, entry.address + index * format->entry_size,
                          format->level_count - 1 - level);
    }
    uint64_t size = UINT64_C(1) << shift, within = address & (size - 1);
    *rest = (struct stretch){address, size - within, (entry.address & -size) + within};
    return entry.kind == ENTRY_PAGE;
}
