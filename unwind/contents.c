#include "unwind/contents.h"

#include "unwind/array.h"

#include <string.h>

const struct segment *contents_segment_at(const struct contents *contents, uint64_t address)
{
    for (size_t i = 0; i < contents->segment_count; i++) {
        if (address - contents->segments[i].address < contents->segments[i].size)
            return &contents->segments[i];
    }
    return NULL;
}

struct span contents_bytes_at(const struct contents *contents, uint64_t address)
{
    for (size_t i = 0; i < contents->segment_count; i++) {
        struct span held = contents->segments[i].bytes;
        uint64_t skipped = address - held.address;
        if (skipped < held.size)
            return (struct span){held.bytes + skipped, held.size - (size_t)skipped, address};
    }
    return (struct span){0};
}

static uint64_t start_of_symbol(const void *symbols, size_t index)
{
    return ((const struct symbol *)symbols)[index].address;
}

const struct symbol *contents_symbol_after(const struct contents *contents, uint64_t address)
{
    size_t count =
        count_starting_by(contents->symbols, contents->symbol_count, address, start_of_symbol);
    return count < contents->symbol_count ? &contents->symbols[count] : NULL;
}

const struct symbol *contents_symbol_at(const struct contents *contents, uint64_t address)
{
    /* Assembly nests entry points, so the nearest symbol may end before one that encloses it. */
    enum { NESTING_LIMIT = 8 };

    size_t count =
        count_starting_by(contents->symbols, contents->symbol_count, address, start_of_symbol);
    for (size_t back = 1; back <= count && back <= NESTING_LIMIT; back++) {
        const struct symbol *symbol = &contents->symbols[count - back];
        if (address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

bool contents_read_constant(const struct contents *contents, uint64_t address, void *bytes,
                            size_t size)
{
    const struct segment *segment = contents_segment_at(contents, address);
    struct span held = contents_bytes_at(contents, address);
    if (!segment || segment->writable || !held.bytes || held.size < size)
        return false;
    memcpy(bytes, held.bytes, size);
    return true;
}
