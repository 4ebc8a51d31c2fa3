/* Reads of a kernel's memory that wait. What cannot be read is zero, which leads nowhere. A failure
 * of the source is sticky, and is checked once at the end. */
#ifndef SERVER_OS_LINUX_READER_H
#define SERVER_OS_LINUX_READER_H

#include "server/modules/list.h"

struct guest_reader {
    struct source *source;
    struct error *error;
    uint64_t word; /* its size */
    bool failed;
    bool has_missed; /* a wish, since the last fetch */
};

static inline struct guest_reader guest_reader_of(struct source *source, struct error *error)
{
    return (struct guest_reader){.source = source, .error = error, .word = source->arch->word_size};
}

/* Fails for lack of memory, unless `is_there`. Gives that. */
static inline bool guest_check_memory(struct guest_reader *reader, bool is_there)
{
    if (!is_there && !reader->failed)
        reader->failed = !error_no_memory(reader->error);
    return is_there;
}

/* For a loop of wishes, which share their round trips: do { ... } while (guest_fetch(reader)).
 * A wish tells whether the bytes are at hand. */
bool guest_wish(struct guest_reader *reader, uint64_t address, size_t size);
bool guest_fetch(struct guest_reader *reader);
/* Waits for a peek: while (guest_awaits(reader, presence = ...)). */
bool guest_awaits(struct guest_reader *reader, enum presence presence);

bool guest_bytes(struct guest_reader *reader, uint64_t address, void *bytes, size_t size);
uint64_t guest_number(struct guest_reader *reader, uint64_t address, size_t size);
uint64_t guest_word(struct guest_reader *reader, uint64_t address);
uint32_t guest_int(struct guest_reader *reader, uint64_t address);
/* False unless it ends within `capacity`. */
bool guest_text(struct guest_reader *reader, uint64_t address, char *text, size_t capacity);

/* Whether the value may point at a struct in the kernel. */
bool guest_is_pointer(const struct guest_reader *reader, uint64_t value);
/* The word there if it may, and otherwise 0. */
uint64_t guest_pointer(struct guest_reader *reader, uint64_t address);

/* For calls into the unwinder: do { ... } while (probe_retries(&probe)). It must not move. */
struct probe {
    struct attempt attempt;
    struct view view;
    struct guest_reader *reader;
    const struct target_module *kernel; /* may be NULL */
    int64_t thread;
};

void probe_init(struct probe *probe, struct guest_reader *reader,
                const struct target_module *kernel);
/* Its view has physical memory, and a processor's registers. */
void probe_init_physical(struct probe *probe, struct guest_reader *reader, int64_t thread);
bool probe_retries(struct probe *probe);

#endif
