/* The parts of kallsyms, in their two orders:
 *
 *   until Linux 6.3   offsets, base, count, names, markers, [order by name], tokens, token index
 *   from Linux 6.4    count, names, markers, tokens, token index, offsets, [base]
 *
 * A name is a length and so many tokens. There is a marker for every 256th name. */
#include "server/os/linux/kallsyms.h"

#include <stdlib.h>

enum { FEWEST = 512, MOST = 1 << 20, TOKEN_COUNT = 256, NAMES_PER_MARKER = 256 };
enum { READ_AHEAD = 16 << 10, TOKENS_SIZE_LIMIT = 4096, NAME_SIZE_LIMIT = 512 };
enum { NAMES_SIZE_LIMIT = 32 << 20, LARGEST_IMAGE = 256 << 20 };

struct tables {
    struct guest_reader *reader;
    uint64_t offsets, names, markers;
    uint32_t count;
    uint8_t *packed; /* the names */
    size_t packed_size, packed_held;
    uint64_t tokens_start, tokens_end; /* with their index */
    uint8_t token_bytes[TOKENS_SIZE_LIMIT];
    const char *tokens[TOKEN_COUNT];
};

static uint64_t aligned(uint64_t address, uint64_t size)
{
    return (address + size - 1) & -size;
}

static uint64_t number_at(const struct tables *tables, const uint8_t *bytes, size_t size)
{
    return bytes_to_uint(bytes, size, tables->reader->source->arch->big_endian);
}

/* The last word, in the direction of `way`, up to which the offsets stay in order. */
static uint64_t follow_run(const struct tables *tables, uint64_t at, int way, bool falls)
{
    enum { ENTRY = 4, LARGEST_STEP = 64 << 20 };
    uint8_t block[READ_AHEAD];
    uint64_t held = 0, last = guest_int(tables->reader, at);
    for (size_t i = 0; i < MOST; i++) {
        uint64_t next = at + (uint64_t)(way * ENTRY), start = next & -(uint64_t)READ_AHEAD;
        if (start != held && !guest_bytes(tables->reader, held = start, block, sizeof block))
            break;
        uint64_t value = number_at(tables, block + (next - start), ENTRY);
        int64_t step = sign_extend(value - last, 32) * way * (falls ? -1 : 1);
        if (step < -ENTRY || step > LARGEST_STEP)
            break;
        at = next;
        last = value;
    }
    return at;
}

/* Padding may come before the index, and a shifted one would scramble every name. */
static bool take_tokens(struct tables *tables, uint64_t digits, uint64_t index)
{
    uint8_t entries[2 * TOKEN_COUNT];
    if (!guest_bytes(tables->reader, index, entries, sizeof entries))
        return false;
    uint64_t start = digits - number_at(tables, entries + 2 * (size_t)'0', 2), size = index - start;
    if (size >= sizeof tables->token_bytes ||
        !guest_bytes(tables->reader, start, tables->token_bytes, size))
        return false;
    tables->token_bytes[size] = '\0';
    for (size_t i = 0, at = 0; i < TOKEN_COUNT; i++) {
        if (at >= size || number_at(tables, entries + 2 * i, 2) != at)
            return false;
        tables->tokens[i] = (const char *)tables->token_bytes + at;
        at += strlen(tables->tokens[i]) + 1;
    }
    tables->tokens_start = start;
    tables->tokens_end = index + sizeof entries;
    return true;
}

/* Each digit is its own token. */
static bool find_tokens(struct tables *tables, uint64_t start, size_t size)
{
    static const char digits[] = "0\0001\0002\0003\0004\0005\0006\0007\0008\0009";
    uint8_t bytes[READ_AHEAD];
    if (!guest_bytes(tables->reader, start, bytes, size))
        return false;
    for (size_t at = 0; at + sizeof digits <= size; at++) {
        if (memcmp(bytes + at, digits, sizeof digits) != 0)
            continue;
        size_t end = at;
        for (size_t left = TOKEN_COUNT - '0'; left > 0 && end < size; end++)
            left -= bytes[end] == '\0';
        for (size_t padding = 0; padding < sizeof(uint64_t); padding++) {
            if (take_tokens(tables, start + at, start + end + padding))
                return true;
        }
    }
    return false;
}

/* `expected` is what the names are likely to take in all. */
static bool hold_names(struct tables *tables, size_t size, size_t expected)
{
    if (size <= tables->packed_held)
        return true;
    size = aligned(size > expected ? size : expected, READ_AHEAD / 4);
    uint8_t *more = size <= NAMES_SIZE_LIMIT ? realloc(tables->packed, size) : NULL;
    if (size > NAMES_SIZE_LIMIT || !guest_check_memory(tables->reader, more))
        return false;
    size_t held = tables->packed_held;
    tables->packed = more;
    tables->packed_held = size;
    return guest_bytes(tables->reader, tables->names + held, more + held, size - held);
}

/* The second byte came with Linux 6.1; no name was that long before. */
static size_t take_length(const uint8_t *packed, size_t *at)
{
    size_t length = packed[(*at)++];
    return length < 0x80 ? length : (length & 0x7f) | (size_t)packed[(*at)++] << 7;
}

static bool read_names(struct tables *tables, uint64_t start)
{
    size_t at = 0;
    tables->names = start;
    tables->packed_held = 0;
    for (size_t i = 0; i < tables->count; i++) {
        /* A false start is given up before much is read. */
        size_t expected = i < NAMES_PER_MARKER ? 0 : at + at / i * (tables->count - i) * 7 / 8;
        if (!hold_names(tables, at + 2, expected) ||
            (tables->markers && i % NAMES_PER_MARKER == 0 &&
             guest_int(tables->reader, tables->markers + 4 * (i / NAMES_PER_MARKER)) != at))
            return false;
        size_t length = take_length(tables->packed, &at);
        if (length == 0 || length > NAME_SIZE_LIMIT || !hold_names(tables, at += length, expected))
            return false;
    }
    tables->packed_size = at;
    return true;
}

static uint64_t marker_count(uint64_t count)
{
    return (count + NAMES_PER_MARKER - 1) / NAMES_PER_MARKER;
}

static bool read_later_order(struct tables *tables, uint64_t first)
{
    enum { LAST_NAMES_SIZE = 12 << 10, MARKER = 4 };
    struct guest_reader *reader = tables->reader;
    /* Variables of each processor may come first, with offsets of another kind. */
    if (!find_tokens(tables, first - READ_AHEAD / 2, READ_AHEAD / 2 + 512))
        return false;
    tables->offsets = tables->tokens_end;
    uint64_t last = tables->tokens_start - MARKER, at;
    last -= guest_int(reader, last) == 0 ? MARKER : 0;
    for (at = last; last - at < MARKER * marker_count(MOST) && guest_int(reader, at) != 0;)
        at -= MARKER;
    tables->markers = at;
    uint64_t latest = (at - guest_int(reader, last)) & -(uint64_t)MARKER;
    for (at = latest; latest - at < LAST_NAMES_SIZE && !reader->failed; at -= MARKER) {
        tables->count = guest_int(reader, at);
        if (marker_count(tables->count) == (last - tables->markers) / MARKER + 1 &&
            (read_names(tables, at + MARKER) || read_names(tables, at + reader->word)))
            return true;
    }
    return false;
}

static bool is_base(const struct tables *tables, uint64_t base, uint64_t table)
{
    return base >= tables->reader->source->map.lowest && table - base < LARGEST_IMAGE;
}

static bool read_earlier_order(struct tables *tables, uint64_t last)
{
    enum { ORDER_ENTRY = 3 };
    struct guest_reader *reader = tables->reader;
    uint64_t word = reader->word;
    tables->markers = 0;
    for (uint64_t base = (last - 2 * word) & -word; base <= last + 2 * word; base += word) {
        uint64_t count = tables->count = guest_int(reader, base + word);
        if (!is_base(tables, guest_word(reader, base), base) || count < FEWEST || count > MOST ||
            !read_names(tables, base + 2 * word))
            continue;
        tables->offsets = base - aligned(4 * count, word);
        uint64_t next =
            aligned(tables->names + tables->packed_size, word) + 4 * marker_count(count);
        return find_tokens(tables, next, TOKENS_SIZE_LIMIT) ||
               find_tokens(tables, next + ORDER_ENTRY * count, TOKENS_SIZE_LIMIT);
    }
    return false;
}

static bool read_addresses(const struct tables *tables, struct kernel_symbol *symbols)
{
    struct guest_reader *reader = tables->reader;
    uint64_t size = 4 * (uint64_t)tables->count;
    uint8_t *bytes = malloc(size);
    if (!guest_check_memory(reader, bytes) || !guest_bytes(reader, tables->offsets, bytes, size)) {
        free(bytes);
        return false;
    }
    uint64_t base = guest_word(reader, aligned(tables->offsets + size, reader->word));
    uint64_t middle = number_at(tables, bytes + 4 * (size_t)(tables->count / 8), 4);
    bool is_plain = is_base(tables, middle, tables->offsets);
    bool has_base = is_base(tables, base, tables->offsets);
    bool has_absolutes = sign_extend(middle, 32) < 0; /* and the others count down */
    for (size_t i = 0; i < tables->count; i++) {
        uint64_t entry = number_at(tables, bytes + 4 * i, 4);
        uint64_t offset = (uint64_t)sign_extend(entry, 32);
        uint64_t address = is_plain         ? entry
                           : !has_base      ? tables->offsets + 4 * i + offset
                           : !has_absolutes ? base + entry
                           : offset >> 63   ? base - 1 - offset
                                            : entry;
        symbols[i].address = arch_wrap(reader->source->arch, address);
    }
    free(bytes);
    return true;
}

/* Gives the size of the names, and writes them unless `found` is NULL. */
static size_t expand_names(const struct tables *tables, struct kallsyms *found)
{
    size_t sizes[TOKEN_COUNT], size = 0;
    for (size_t i = 0; i < TOKEN_COUNT; i++)
        sizes[i] = strlen(tables->tokens[i]);
    for (size_t i = 0, at = 0; i < tables->count && size <= NAMES_SIZE_LIMIT; i++) {
        size_t start = size;
        for (size_t left = take_length(tables->packed, &at); left > 0; left--) {
            uint8_t token = tables->packed[at++];
            if (found)
                memcpy(found->names + size, tables->tokens[token], sizes[token]);
            size += sizes[token];
        }
        /* Each has at least its type, and an end. */
        size += size == start ? 2 : 1;
        if (found)
            found->symbols[i].name = (uint32_t)start + 1;
    }
    return size;
}

static bool take_symbols(const struct tables *tables, struct kallsyms *found)
{
    size_t size = expand_names(tables, NULL);
    if (tables->count < FEWEST || size > NAMES_SIZE_LIMIT)
        return false;
    *found = (struct kallsyms){.symbols = calloc(tables->count + 1, sizeof *found->symbols),
                               .count = tables->count,
                               .names = calloc(size, 1),
                               .place = tables->offsets};
    if (!guest_check_memory(tables->reader, found->symbols && found->names) ||
        !read_addresses(tables, found->symbols))
        return false;
    found->symbols[found->count].name = (uint32_t)expand_names(tables, found) + 1;
    const struct kernel_symbol *text = kallsyms_named(found, "_stext");
    return text && is_base(tables, text->address, tables->offsets);
}

bool kallsyms_read(struct guest_reader *reader, uint64_t within, bool falls, struct kallsyms *found)
{
    struct tables tables = {.reader = reader};
    bool is_read = (read_later_order(&tables, follow_run(&tables, within, -1, falls)) ||
                    read_earlier_order(&tables, follow_run(&tables, within, 1, falls))) &&
                   take_symbols(&tables, found);
    free(tables.packed);
    if (!is_read)
        kallsyms_free(found);
    return is_read;
}
