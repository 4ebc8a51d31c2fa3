#include "server/os/linux/log.h"

#include "server/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

enum { RECORD_LIMIT = 128, LINES_BEFORE = 4, LINE_SIZE = 1024 };
/* In a struct printk_info. */
enum { TIME_AT = 8, LENGTH_AT = 16, FACILITY_AT = 18, LEAST_INFO = 88, LARGEST_INFO = 256 };

/* What the kernel says as the trouble begins or ends, on any processor. */
static const char *const signs[] = {
    "Kernel panic", "Oops",           "Internal error:",          "Unable to handle kernel",
    "BUG: ",        "kernel BUG at ", "general protection fault", "Unhandled fault:",
};

struct ring {
    uint64_t count_bits, descriptors, infos, head; /* as they lie in its struct */
    uint64_t size_bits, text;
    uint64_t info_size;
};

/* The ring of text follows that of the descriptors, and has room for 32 bytes a record. */
static bool read_ring(struct guest_reader *reader, uint64_t address, struct ring *ring)
{
    enum { AVERAGE_BITS = 5, LEAST_BITS = 4, MOST_BITS = 26 };
    uint64_t word = reader->word;
    *ring = (struct ring){guest_int(reader, address), guest_pointer(reader, address + word),
                          guest_pointer(reader, address + 2 * word),
                          .head = guest_word(reader, address + 3 * word)};
    if (ring->count_bits < LEAST_BITS || ring->count_bits > MOST_BITS || !ring->descriptors ||
        !ring->infos)
        return false;
    for (uint64_t at = address + 5 * word; at <= address + 6 * word && !ring->text; at += word) {
        ring->size_bits = guest_int(reader, at);
        if (ring->size_bits == ring->count_bits + AVERAGE_BITS)
            ring->text = guest_word(reader, at + word);
    }
    return ring->text != 0;
}

/* Records are numbered in a row. */
static bool find_info_size(struct guest_reader *reader, struct ring *ring)
{
    uint64_t first = guest_number(reader, ring->infos, 8);
    for (ring->info_size = LEAST_INFO; ring->info_size <= LARGEST_INFO; ring->info_size += 8) {
        if (guest_number(reader, ring->infos + ring->info_size, 8) == first + 1 ||
            guest_number(reader, ring->infos + 2 * ring->info_size, 8) ==
                guest_number(reader, ring->infos + ring->info_size, 8) + 1)
            return true;
    }
    return false;
}

/* The kernel may move to a larger ring as it boots, so it is the pointer that is kept. */
static bool find_ring(struct kernel *kernel, struct guest_reader *reader, struct ring *ring)
{
    struct candidates found = {0};
    if (!kernel->log_ring)
        kernel_find_variable(kernel, reader, "prb", "devkmsg_poll kmsg_dump_rewind", &found);
    for (size_t i = 0; i < found.count && !kernel->log_ring; i++) {
        if (read_ring(reader, guest_pointer(reader, found.addresses[i]), ring))
            kernel->log_ring = found.addresses[i];
    }
    return kernel->log_ring && read_ring(reader, guest_word(reader, kernel->log_ring), ring) &&
           find_info_size(reader, ring);
}

struct record {
    uint64_t info, text, length;
};

/* A descriptor is its id with its state in the top two bits, and where its text begins and ends. It
 * is peeked at, so that all share their round trips. */
static bool find_record(struct guest_reader *reader, const struct ring *ring, uint64_t id,
                        struct record *record)
{
    enum { COMMITTED = 1, FINAL = 2 };
    uint64_t word = reader->word, id_bits = 8 * word - 2, size = UINT64_C(1) << ring->size_bits;
    uint64_t index = id & ((UINT64_C(1) << ring->count_bits) - 1);
    uint64_t descriptor = ring->descriptors + 3 * word * index;
    record->info = ring->infos + ring->info_size * index;
    bool has_descriptor = guest_wish(reader, descriptor, 3 * word);
    if (!guest_wish(reader, record->info, FACILITY_AT + 1) || !has_descriptor)
        return false;
    uint64_t state = guest_word(reader, descriptor), begin = guest_word(reader, descriptor + word);
    uint64_t next = guest_word(reader, descriptor + 2 * word);
    /* A block that would wrap lies at the ring's start. It begins with its id. */
    bool wraps = begin >> ring->size_bits != (next - 1) >> ring->size_bits;
    record->text = ring->text + (wraps ? 0 : begin % size) + word;
    record->length = guest_number(reader, record->info + LENGTH_AT, 2);
    record->length = record->length < LINE_SIZE ? record->length : LINE_SIZE - 1;
    return (state >> id_bits == COMMITTED || state >> id_bits == FINAL) &&
           (state ^ id) << (64 - id_bits) == 0 && !(begin & 1) &&
           guest_wish(reader, record->text, record->length);
}

static bool tells_of_trouble(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *sign = strstr(text, signs[i]);
        if (sign == text || (sign && strncmp(text, "---[ end ", 9) == 0))
            return true;
    }
    return false;
}

void log_read_trouble(struct kernel *kernel, struct guest_reader *reader, struct census *census)
{
    struct ring ring;
    struct record records[RECORD_LIMIT];
    size_t count, first = RECORD_LIMIT;
    if (!find_ring(kernel, reader, &ring))
        return;
    do {
        count = 0;
        for (uint64_t back = RECORD_LIMIT; back-- > 0;)
            count += find_record(reader, &ring, ring.head - back, &records[count]);
    } while (guest_fetch(reader));
    const char **lines = arena_array(&census->arena, count + 1, sizeof *lines);
    for (size_t i = 0; lines && i < count; i++) {
        char line[LINE_SIZE + 32] = "";
        uint64_t microseconds = guest_number(reader, records[i].info + TIME_AT, 8) / 1000;
        char *text = line + snprintf(line, sizeof line, "[%5" PRIu64 ".%06" PRIu64 "] ",
                                     microseconds / 1000000, microseconds % 1000000);
        guest_bytes(reader, records[i].text, text, records[i].length);
        /* A process may write anything to the log, but not in the kernel's name. */
        if (first == RECORD_LIMIT && guest_number(reader, records[i].info + FACILITY_AT, 1) == 0 &&
            tells_of_trouble(text))
            first = i > LINES_BEFORE ? i - LINES_BEFORE : 0;
        lines[i] = arena_text(&census->arena, line);
    }
    if (lines && first < count && guest_check_memory(reader, !census->arena.failed))
        census->log = (struct log_lines){lines + first, count - first};
}
