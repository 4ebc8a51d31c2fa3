#include "server/os/constants.h"

#include "server/source/physical.h"
#include "unwind/array.h"

enum { BLOCK = 2048 };

static bool holds(struct address_range range, uint64_t address, size_t size)
{
    return address >= range.start && address < range.end && size <= range.end - address;
}

static struct excerpt *keeper_of(struct kernel_constants *constants, uint64_t address, size_t size)
{
    enum { ORC_PLACE = 4, ORC_ENTRY = 6 };
    const struct kernel_code *places = constants->places;
    const struct orc_table *orc = &places->orc;
    const struct address_range tables[] = {
        places->exidx,
        {orc->places, orc->places + (uint64_t)orc->count * ORC_PLACE},
        {orc->entries, orc->entries + (uint64_t)orc->count * ORC_ENTRY},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (holds(tables[i], address, size))
            return &constants->tables;
    }
    return holds(places->text, address, size) ? &constants->code : NULL;
}

enum presence constants_peek(struct kernel_constants *constants, struct source *source,
                             uint64_t address, void *bytes, size_t size)
{
    struct excerpt *kept = keeper_of(constants, address, size);
    for (size_t done; kept && (done = excerpt_read(kept, address, bytes, size)) < size;) {
        uint8_t block[BLOCK];
        uint64_t start = (address + done) & -(uint64_t)BLOCK;
        enum presence presence = physical_peek_kernel(source, start, block, BLOCK, true);
        if (presence != PRESENT)
            return presence;
        if (!excerpt_add_memory(kept, (struct span){block, BLOCK, start}))
            return ABSENT;
    }
    return kept ? PRESENT : ABSENT;
}

void constants_forget_code(struct kernel_constants *constants)
{
    excerpt_free(&constants->code);
}

void constants_free(struct kernel_constants *constants)
{
    excerpt_free(&constants->code);
    excerpt_free(&constants->tables);
}
