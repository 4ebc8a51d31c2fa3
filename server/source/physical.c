#include "server/source/physical.h"

#include "server/source/recording.h"

/* A later walk, with other files at hand, reads other words of the same pages. */
static void record(struct source *source, struct span read, bool exactly)
{
    enum { BLOCK = 2048 };
    uint8_t block[BLOCK];
    for (uint64_t at = read.address - read.address % BLOCK;
         !exactly && at < read.address + read.size; at += BLOCK) {
        if (excerpt_read(&source->recording->physical, at, NULL, BLOCK) < BLOCK &&
            source->methods->peek_physical(source, at, block, BLOCK, false) == PRESENT)
            recording_note_physical(source->recording, (struct span){block, BLOCK, at});
    }
    recording_note_physical(source->recording, read);
}

enum presence physical_peek(struct source *source, uint64_t address, void *bytes, size_t size,
                            bool exactly)
{
    if (!source->traits.reads_physically)
        return ABSENT;
    enum presence presence = source->methods->peek_physical(source, address, bytes, size, exactly);
    if (presence == PRESENT && source->recording)
        record(source, (struct span){bytes, size, address}, exactly);
    return presence;
}

enum presence physical_read(void *source, uint64_t address, void *bytes, size_t size,
                            enum memory_use use)
{
    (void)use;
    return physical_peek(source, address, bytes, size, false);
}

static enum presence translate(struct source *source, const struct table_format *format,
                               uint64_t root, uint64_t address, struct stretch *rest)
{
    struct view view = {.context = source, .read = physical_read};
    struct attempt attempt = {.arch = source->arch, .view = &view};
    bool is_mapped = paging_translate(&attempt, format, root, address, rest);
    return attempt.missed ? MISSING : is_mapped ? PRESENT : ABSENT;
}

static enum presence locate_by_tables(struct source *source, uint64_t address, struct stretch *rest)
{
    const struct kernel_map *map = &source->map;
    enum presence presence = ABSENT;
    for (size_t i = 0; map->root && presence == ABSENT && i < map->format_count; i++)
        presence = translate(source, &map->formats[i], map->root, address, rest);
    return presence;
}

enum presence physical_locate(struct source *source, uint64_t address, struct stretch *rest)
{
    const struct stretch *fixed = &source->map.fixed;
    uint64_t within = address - fixed->start;
    if (within >= fixed->size)
        return locate_by_tables(source, address, rest);
    *rest = (struct stretch){address, fixed->size - within, fixed->physical + within};
    return PRESENT;
}

struct request {
    struct source *source;
    const struct page_table *table; /* NULL for the kernel's map */
    bool exactly;
};

static enum presence peek_in_page(struct request request, uint64_t address, uint8_t *bytes,
                                  size_t size)
{
    struct source *source = request.source;
    const struct page_table *table = request.table;
    struct stretch rest;
    enum presence presence = table ? translate(source, &table->format, table->root, address, &rest)
                                   : physical_locate(source, address, &rest);
    if (presence == PRESENT)
        presence = physical_peek(source, rest.physical, bytes, size, request.exactly);
    /* The fixed part ends where RAM does, and other mappings may follow at once. */
    if (presence == ABSENT && !table &&
        address - source->map.fixed.start < source->map.fixed.size &&
        (presence = locate_by_tables(source, address, &rest)) == PRESENT)
        presence = physical_peek(source, rest.physical, bytes, size, request.exactly);
    return presence;
}

static enum presence peek(struct request request, uint64_t address, uint8_t *bytes, size_t size)
{
    enum { SMALLEST_PAGE = 4096 };
    uint64_t last = address + size - 1;
    enum presence result = PRESENT;
    if (size > 0 && (last < address || last != arch_wrap(request.source->arch, last)))
        return ABSENT;
    for (size_t done = 0, part; done < size && result != ABSENT; done += part) {
        part = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        part = part < size - done ? part : size - done;
        enum presence presence = peek_in_page(request, address + done, bytes + done, part);
        if (presence != PRESENT)
            result = presence;
    }
    return result;
}

enum presence physical_peek_through(struct source *source, const struct page_table *table,
                                    uint64_t address, void *bytes, size_t size)
{
    return peek((struct request){source, table, false}, address, bytes, size);
}

enum presence physical_peek_kernel(struct source *source, uint64_t address, void *bytes,
                                   size_t size, bool exactly)
{
    return address < source->map.lowest
               ? ABSENT
               : peek((struct request){source, NULL, exactly}, address, bytes, size);
}
