#include "rsp/memory.h"

#include "rsp/monitor.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_READ = 4096, /* one bad byte fails a whole read, so none may span two real pages */
    DEFAULT_READ = 128,  /* kgdb names no packet size, and does not check lengths */
    SERIAL_READ = 256,   /* 45 ms at 115200 baud */
    FRAME_SIZE = 4,
    RETRY_SIZE = 128,
    FIRST_READ_AHEAD = 12 << 10,
    READ_AHEAD_GROWTH = 3,
    READ_AHEAD_PAGES = 255,
    MANY_THREADS = 64,
};

struct rsp_wish {
    struct rsp_wish *next, *next_in_page;
    struct rsp_page *page;
    struct rsp_range range;
};

void rsp_memory_configure(struct rsp_client *client)
{
    size_t size = client->packet_size ? LARGEST_READ : DEFAULT_READ;
    size_t frame = client->quirks->fills_packets ? 0 : FRAME_SIZE;
    while (client->packet_size && 2 * size + frame > client->packet_size)
        size /= 2;
    size_t largest = client->exchange.wire.link.baud ? SERIAL_READ : client->quirks->largest_read;
    client->memory.pages.page_size = largest && largest < size ? largest : size;
    client->memory.reads_binary = rsp_supports(client, "binary-upload+");
}

void rsp_set_address_size(struct rsp_client *client, unsigned size)
{
    client->memory.address_mask = size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

static bool is_physical(const struct rsp_client *client, const void *view)
{
    return view == &client->physical;
}

static struct rsp_page *page_at(struct rsp_client *client, const void *view, uint64_t address)
{
    struct rsp_pages *pages = &client->memory.pages;
    struct rsp_page *page = rsp_pages_find(pages, view, address);
    if (page || client->wish_failed)
        return page;
    /* A thread's stack is done with once it is walked, but a kernel's tasks are come back to. */
    if (is_physical(client, view) ? rsp_pages_are_full(pages) : rsp_pages_are_many(pages))
        rsp_pages_evict(pages);
    if (rsp_pages_are_full(pages)) {
        client->wish_failed = client->memory.overflowed = true;
        rsp_fail(&client->wish_error, RSP_LIMIT, "more than %d MiB of memory are needed at once",
                 RSP_CACHE_LIMIT >> 20);
    } else if (!(page = rsp_pages_add(pages, view, address))) {
        rsp_wish_lacks_memory(client);
    }
    return page;
}

static enum rsp_datum wish(struct rsp_client *client, struct rsp_page *page, struct rsp_range range)
{
    struct rsp_memory *memory = &client->memory;
    for (const struct rsp_wish *other = page->wishes; other; other = other->next_in_page)
        if (rsp_range_holds(other->range, range))
            return RSP_MISSING;
    struct rsp_wish *added = arena_array(&memory->wish_arena, 1, sizeof *added);
    if (!added)
        return rsp_wish_lacks_memory(client);
    *added = (struct rsp_wish){.next_in_page = page->wishes, .page = page, .range = range};
    *(memory->wishes ? &memory->last_wish->next : &memory->wishes) = added;
    memory->last_wish = page->wishes = added;
    return RSP_MISSING;
}

/* What the fence leaves of a range in the page at `address`. They overlap. */
static struct rsp_range clip(uint64_t address, struct rsp_range range, struct rsp_fence fence)
{
    if (fence.first > address + range.start)
        range.start = (size_t)(fence.first - address);
    if (fence.last < address + range.end - 1)
        range.end = (size_t)(fence.last - address) + 1;
    return range;
}

/* Asks for the largest surroundings of `range` that are not known to fail. */
static enum rsp_datum peek_page(struct rsp_client *client, struct rsp_page *page,
                                struct rsp_range range, struct rsp_fence fence)
{
    range = rsp_page_absent(page, range);
    if (range.start == range.end)
        return RSP_PRESENT;
    size_t page_size = client->memory.pages.page_size;
    size_t grains[] = {page_size, page_size < RETRY_SIZE ? page_size : RETRY_SIZE, 1};
    size_t count = client->quirks->maps_whole_pages ? 1 : sizeof grains / sizeof *grains;
    for (size_t i = 0; i < count; i++) {
        size_t mask = grains[i] - 1;
        struct rsp_range around = {range.start & ~mask, (range.end + mask) & ~mask};
        around = clip(page->address, around, fence);
        if (!rsp_page_fails(page, around))
            return wish(client, page, rsp_page_absent(page, around));
    }
    return RSP_UNAVAILABLE;
}

/* The more of a stack lies behind us, the more of it is likely to lie ahead. Many threads fill a
 * batch by themselves, so there a stack must first prove deep. */
static size_t pages_to_read_ahead(struct rsp_client *client, uint64_t address)
{
    struct rsp_pages *pages = &client->memory.pages;
    size_t first = FIRST_READ_AHEAD / pages->page_size, count = 0;
    while (count < READ_AHEAD_PAGES && address > 0) {
        address -= pages->page_size;
        const struct rsp_page *page = rsp_pages_find(pages, client->clusters.viewed, address);
        if (!page || !(page->is_whole || page->present))
            break;
        count += READ_AHEAD_GROWTH;
    }
    if (client->threads.list.size / sizeof(struct rsp_thread) <= MANY_THREADS)
        count += first;
    else
        count -= count < first ? count : first;
    return count < READ_AHEAD_PAGES ? count : READ_AHEAD_PAGES;
}

static void read_ahead(struct rsp_client *client, uint64_t address, struct rsp_fence fence)
{
    struct rsp_pages *pages = &client->memory.pages;
    for (size_t count = pages_to_read_ahead(client, address); count > 0; count--) {
        address = (address + pages->page_size) & client->memory.address_mask;
        if (address == 0 || address > fence.last || rsp_pages_are_full(pages))
            return;
        struct rsp_range whole = clip(address, (struct rsp_range){0, pages->page_size}, fence);
        struct rsp_page *page = page_at(client, client->clusters.viewed, address);
        if (!page || rsp_page_fails(page, whole))
            return;
        peek_page(client, page, whole, fence);
    }
}

static enum rsp_datum peek_part(struct rsp_client *client, const void *view, uint64_t address,
                                struct rsp_range range, uint8_t *bytes, enum rsp_access access,
                                struct rsp_fence fence)
{
    struct rsp_page *page = page_at(client, view, address);
    if (!page)
        return RSP_MISSING;
    enum rsp_datum datum = peek_page(client, page, range, fence);
    if (datum == RSP_PRESENT)
        memcpy(bytes, page->bytes + range.start, range.end - range.start);
    /* Without pipelining, each page read ahead would be a round trip of its own. */
    if (datum == RSP_MISSING && access == RSP_ACCESS_STACK && client->exchange.pipelines &&
        page->failures.size == 0 && !page->present)
        read_ahead(client, address, fence);
    return datum;
}

static enum rsp_datum peek(struct rsp_client *client, const void *view, uint64_t address,
                           void *bytes, size_t size, enum rsp_access access, struct rsp_fence fence)
{
    uint64_t mask = is_physical(client, view) ? UINT64_MAX : client->memory.address_mask;
    size_t page_size = client->memory.pages.page_size;
    enum rsp_datum result = RSP_PRESENT;
    for (size_t done = 0; done < size && result != RSP_UNAVAILABLE;) {
        uint64_t next = (address + done) & mask;
        size_t start = (size_t)(next & (page_size - 1));
        size_t part = size - done < page_size - start ? size - done : page_size - start;
        enum rsp_datum datum =
            peek_part(client, view, next - start, (struct rsp_range){start, start + part},
                      (uint8_t *)bytes + done, access, fence);
        if (datum != RSP_PRESENT)
            result = datum;
        done += part;
    }
    struct rsp_stats *stats = &client->exchange.wire.stats;
    ++*(result == RSP_MISSING ? &stats->cache_misses : &stats->cache_hits);
    return result;
}

enum rsp_datum rsp_peek_memory(struct rsp_client *client, uint64_t address, void *bytes,
                               size_t size, enum rsp_access access, struct rsp_fence fence)
{
    return peek(client, client->clusters.viewed, address, bytes, size, access, fence);
}

enum rsp_datum rsp_peek_physical(struct rsp_client *client, uint64_t address, void *bytes,
                                 size_t size, bool exactly)
{
    struct rsp_fence wanted = {address, address + size - 1}, ram;
    enum rsp_datum datum = rsp_physical_peek_ram(client, wanted, &ram);
    if (datum == RSP_PRESENT)
        datum = peek(client, &client->physical, address, bytes, size, RSP_ACCESS_DATA,
                     exactly ? wanted : ram);
    if (datum == RSP_PRESENT && !exactly)
        rsp_habits_note(&client->physical.habits, address, size);
    return datum;
}

/* Turns a reply into its bytes, in place. Hex data ends where "xx" marks unavailable bytes. */
static bool decode(struct rsp_packet *reply, bool is_binary)
{
    if (is_binary) {
        if (reply->text[0] != 'b' || !rsp_unescape(reply))
            return false;
        *reply = (struct rsp_packet){reply->text + 1, reply->size - 1};
        return true;
    }
    size_t digits = strspn(reply->text, "0123456789abcdefABCDEF");
    if (digits % 2 || (digits < reply->size && reply->text[digits] != 'x'))
        return false;
    reply->size = digits / 2;
    return rsp_decode_hex(reply->text, (uint8_t *)reply->text, reply->size);
}

static bool is_all_zero(struct rsp_packet bytes)
{
    return bytes.text[0] == 0 && memcmp(bytes.text, bytes.text + 1, bytes.size - 1) == 0;
}

static bool take_bytes(struct rsp_client *client, const struct rsp_request *request,
                       struct rsp_packet reply, struct rsp_error *error)
{
    const struct rsp_wish *wished = request->subject;
    struct rsp_range range = wished->range;
    if (reply.size == 0 || rsp_is_error(reply))
        reply.size = 0;
    else if (!decode(&reply, client->memory.reads_binary))
        return rsp_fail_reply(error, request->text, reply);
    if (reply.size == 0)
        return rsp_page_note_failure(wished->page, range) || rsp_fail_no_memory(error);
    if (reply.size > range.end - range.start)
        return rsp_fail(error, RSP_PROTOCOL, "the stub answered '%s' with %zu bytes", request->text,
                        reply.size);
    range.end = range.start + reply.size; /* a reply may be short */
    if (client->quirks->zeroes_failures && range.end == wished->range.end && is_all_zero(reply)) {
        wished->page->doubted = range;
        return true;
    }
    memcpy(wished->page->bytes + range.start, reply.text, reply.size);
    if (!is_physical(client, wished->page->view))
        rsp_relay_uncover(&client->relay, wished->page->address + range.start,
                          wished->page->bytes + range.start, reply.size);
    return rsp_page_note_present(&client->memory.pages, wished->page, range) ||
           rsp_fail_no_memory(error);
}

static bool take_verdict(struct rsp_client *client, const struct rsp_request *request,
                         struct rsp_packet reply, struct rsp_error *error)
{
    const struct rsp_wish *wished = request->subject;
    struct rsp_range range = wished->range;
    if (rsp_is_error(reply))
        return rsp_page_note_failure(wished->page, range) || rsp_fail_no_memory(error);
    memset(wished->page->bytes + range.start, 0, range.end - range.start);
    return rsp_page_note_present(&client->memory.pages, wished->page, range) ||
           rsp_fail_no_memory(error);
}

/* OpenOCD's own commands do report a failed read. It could be told to report all of them, but that
 * setting cannot be asked for, and so not be put back. */
static void plan_check(struct rsp_batch *batch, struct rsp_wish *wished, uint64_t address,
                       size_t size)
{
    char command[48];
    bool in_words = (address | size) % 4 == 0;
    snprintf(command, sizeof command, "md%c 0x%" PRIx64 " %zu", in_words ? 'w' : 'b', address,
             in_words ? size / 4 : size);
    rsp_plan_command(batch, take_verdict, wished, command);
}

static void plan_read(struct rsp_batch *batch, struct rsp_wish *wished, char verb, uint64_t address,
                      size_t size)
{
    struct rsp_request *request =
        rsp_batch_add(batch, take_bytes, wished, "%c%" PRIx64 ",%zx", verb, address, size);
    if (request)
        request->stands_alone = true;
}

void rsp_memory_plan(struct rsp_client *client, struct rsp_batch *batch)
{
    const struct rsp_cluster *selected = NULL;
    enum rsp_addressing mode = client->physical.mode;
    for (struct rsp_wish *next = client->memory.wishes; next; next = next->next) {
        const void *view = next->page->view;
        const struct rsp_cluster *cluster = view ? view : client->clusters.main;
        rsp_physical_plan(client, batch, is_physical(client, view) ? RSP_PHYSICAL : RSP_VIRTUAL,
                          &mode);
        if (mode == RSP_VIRTUAL && cluster != selected)
            rsp_registers_plan_reader(client, selected = cluster, batch);
        uint64_t address = next->page->address + next->range.start;
        size_t size = next->range.end - next->range.start;
        if (next->range.start == next->page->doubted.start &&
            next->range.end == next->page->doubted.end)
            plan_check(batch, next, address, size);
        else
            plan_read(batch, next, client->memory.reads_binary ? 'x' : 'm', address, size);
    }
}

void rsp_memory_drop_wishes(struct rsp_memory *memory)
{
    if (memory->wishes)
        memory->pages.round++;
    for (; memory->wishes; memory->wishes = memory->wishes->next)
        memory->wishes->page->wishes = NULL;
    arena_free(&memory->wish_arena);
    if (memory->overflowed)
        rsp_pages_clear(&memory->pages);
    memory->overflowed = false;
}

void rsp_memory_forget(struct rsp_memory *memory)
{
    rsp_memory_drop_wishes(memory);
    rsp_pages_clear(&memory->pages);
}

void rsp_forget_memory(struct rsp_client *client)
{
    rsp_memory_forget(&client->memory);
}
