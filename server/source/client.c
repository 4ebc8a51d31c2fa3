#include "server/source/client.h"

#include "server/base/json.h"
#include "server/source/excerpt.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* A need is one block at most, so that it can be read as a whole or not at all. A microcontroller's
 * memory may end within a page. */
enum { PAGE = 4096, SMALL_BLOCK = 1024 };
/* A stack is asked for in growing stretches, while the next request has room for them in hex. */
enum { LEAST_AHEAD = 16 << 10, GROWTH = 3, AHEAD_BUDGET = 384 << 10 };
/* Past this nothing is asked for, since no request could carry it. */
enum { MEMORY_BUDGET = 448 << 10 };
enum { THREAD = 1 };

struct client {
    struct source source;
    struct excerpt held;
    struct excerpt refused; /* a byte at each address that the client could not read */
    size_t held_size, needed_size;
    uint8_t *auxv;
    size_t auxv_size;
    struct address_range needs[NEED_LIMIT];
    size_t need_count;
    bool is_walking, follows_list;
};

static struct client *client_of(struct source *source)
{
    return (struct client *)source;
}

static uint64_t lesser(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static uint64_t greater(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static void free_client(struct source *source)
{
    struct client *client = client_of(source);
    excerpt_free(&client->held);
    excerpt_free(&client->refused);
    free(client->auxv);
    free(client);
}

static void add_need(struct client *client, struct address_range need)
{
    for (size_t i = client->need_count; i-- > 0;) {
        struct address_range other = client->needs[i];
        if (other.start < need.end && need.start < other.end) {
            need.start = lesser(need.start, other.start);
            need.end = greater(need.end, other.end);
            client->needed_size -= other.end - other.start;
            client->needs[i] = client->needs[--client->need_count];
        }
    }
    if (client->need_count < NEED_LIMIT) {
        client->needs[client->need_count++] = need;
        client->needed_size += need.end - need.start;
    }
}

/* A refusal stands for the rest of its need: up to the next byte that is held, within the page. */
static bool is_refused(const struct client *client, uint64_t address, struct fence fence)
{
    uint64_t first = greater(greater(address - address % PAGE, fence.first),
                             excerpt_gap_at(&client->held, address).start);
    return excerpt_read(&client->refused, address, NULL, 1) ||
           excerpt_gap_at(&client->refused, address).start > first;
}

/* Asks for the blocks from `first` to `last`. False if it comes to one that cannot be had. */
static bool want(struct client *client, uint64_t first, uint64_t last, uint64_t block,
                 struct fence fence)
{
    for (uint64_t address = first; address <= last;) {
        address += excerpt_read(&client->held, address, NULL, last - address + 1);
        if (address > last)
            break;
        if (address < fence.first || address > fence.last || is_refused(client, address, fence) ||
            client->held_size + client->needed_size + (last - address) > MEMORY_BUDGET)
            return false;
        struct address_range need = excerpt_gap_at(&client->held, address);
        need.start = greater(greater(need.start, address - address % block), fence.first);
        need.end = lesser(need.end - 1, lesser(address | (block - 1), fence.last)) + 1;
        add_need(client, need);
        address = need.end;
    }
    return true;
}

static void want_more_stack(struct client *client, uint64_t address, struct fence fence)
{
    uint64_t room = AHEAD_BUDGET - lesser(client->held_size, AHEAD_BUDGET), walked = 0;
    while (walked < room && excerpt_read(&client->held, address - walked - PAGE, NULL, 1))
        walked += PAGE;
    uint64_t ahead = lesser(greater(LEAST_AHEAD, GROWTH * walked), room);
    want(client, address, address + lesser(ahead, fence.last - address), PAGE, fence);
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    struct client *client = client_of(source);
    size_t held = excerpt_read(&client->held, address, bytes, size);
    if (held == size)
        return PRESENT;
    fence.last = lesser(fence.last, arch_wrap(source->arch, UINT64_MAX) - 1);
    bool takes_pages =
        reads_ahead || client->follows_list || (client->is_walking && !source->arch->device_ranges);
    if (address > fence.last || size - 1 > fence.last - address ||
        !want(client, address, address + size - 1, takes_pages ? PAGE : SMALL_BLOCK, fence))
        return ABSENT;
    if (reads_ahead)
        want_more_stack(client, address + held, fence);
    if (client->follows_list && address >= PAGE && fence.last - address > 2 * (uint64_t)PAGE) {
        want(client, address - PAGE, address, PAGE, fence);
        want(client, address, address + 2 * (uint64_t)PAGE, PAGE, fence);
    }
    return client->is_walking ? MISSING : ABSENT;
}

static bool fetch(struct source *source, struct error *error)
{
    (void)source;
    return error_set(error, ERROR_UNREADABLE, "more memory is needed");
}

static enum presence peek_register(struct source *source, int64_t thread, const char *names,
                                   struct span *value)
{
    return excerpt_peek_register(&client_of(source)->held, thread, names, value);
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    static const struct source_thread only = {.id = THREAD};
    (void)source;
    *threads = &only;
    *count = 1;
    return PRESENT;
}

static enum presence peek_auxv(struct source *source, struct span *auxv)
{
    *auxv = (struct span){.bytes = client_of(source)->auxv, .size = client_of(source)->auxv_size};
    return auxv->size ? PRESENT : ABSENT;
}

/* Only a walk takes a thread's view. */
static void view_as(struct source *source, int64_t thread)
{
    client_of(source)->is_walking = thread != 0;
}

static const struct source_methods methods = {
    .free = free_client,
    .peek_memory = peek_memory,
    .peek_register = peek_register,
    .peek_threads = peek_threads,
    .fetch = fetch,
    .peek_auxv = peek_auxv,
    .view_as = view_as,
};

struct source *client_new(struct error *error)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client) {
        error_no_memory(error);
        return NULL;
    }
    source_init(&client->source, &methods, "the client");
    client->source.traits.batches_reads = true;
    client->source.stop = (struct stop){.state = TARGET_STOPPED, .count = 1, .thread = THREAD};
    client->source.stopped_thread = THREAD;
    return &client->source;
}

static bool load_register(struct client *client, const struct named_value *given)
{
    char name[64];
    uint8_t bytes[sizeof given->value];
    snprintf(name, sizeof name, "%s", given->name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    uint_to_bytes(bytes, sizeof bytes, client->source.arch->big_endian, given->value);
    return excerpt_add_register(&client->held, THREAD, name,
                                (struct span){.bytes = bytes, .size = sizeof bytes});
}

/* Debuggers know these two names on every processor. A register's own name goes first. */
static bool load_alias(struct client *client, const char *alias, uint8_t slot)
{
    struct span value;
    return excerpt_peek_register(&client->held, THREAD, alias, &value) != PRESENT ||
           excerpt_add_register(&client->held, THREAD,
                                arch_register_names(client->source.arch, slot), value);
}

static bool load_auxv(struct client *client, const struct client_state *state, struct error *error)
{
    const struct arch *arch = client->source.arch;
    size_t word = arch->word_size;
    if (!(client->auxv = calloc(state->auxv_count + 1, 2 * word)))
        return error_no_memory(error);
    for (size_t i = 0; i < state->auxv_count; i++) {
        uint64_t type;
        if (!parse_address(state->auxv[i].name, &type))
            return error_set(error, ERROR_INVALID_PARAMS,
                             "the keys of 'auxv' must be numbers, such as \"9\" for AT_ENTRY");
        uint8_t *entry = client->auxv + client->auxv_size;
        uint_to_bytes(entry, word, arch->big_endian, type);
        uint_to_bytes(entry + word, word, arch->big_endian, state->auxv[i].value);
        client->auxv_size += type ? 2 * word : 0;
    }
    return true;
}

bool client_load(struct source *source, const struct client_state *state, struct error *error)
{
    struct client *client = client_of(source);
    bool loaded = true;
    for (size_t i = 0; loaded && i < state->register_count; i++)
        loaded = load_register(client, &state->registers[i]);
    loaded = loaded && load_alias(client, "pc", source->arch->pc) &&
             load_alias(client, "sp", source->arch->sp);
    for (size_t i = 0; loaded && i < state->memory_count; i++) {
        struct span memory = state->memory[i], mark = {(const uint8_t *)"", 1, memory.address};
        client->held_size += memory.size;
        loaded = memory.size ? excerpt_add_memory(&client->held, memory)
                             : excerpt_add_memory(&client->refused, mark);
    }
    return loaded ? load_auxv(client, state, error) : error_no_memory(error);
}

void client_follow_list(struct source *source, bool is_following)
{
    client_of(source)->follows_list = is_following;
}

const struct address_range *client_needs(const struct source *source, size_t *count)
{
    const struct client *client = (const struct client *)source;
    *count = client->need_count;
    return client->needs;
}
