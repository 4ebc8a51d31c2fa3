#include "server/source/source.h"

#include "arch/registry.h"
#include "server/source/physical.h"
#include "server/source/recording.h"

#include <inttypes.h>
#include <string.h>

void source_init(struct source *source, const struct source_methods *methods, const char *name)
{
    source->methods = methods;
    source->name = name;
    source->stop.state = TARGET_DISCONNECTED;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    policy_free(&source->policy);
    warnings_clear(&source->warnings);
    warnings_clear(&source->lasting_warnings);
    source->methods->free(source);
}

bool source_fetch(struct source *source, struct error *error)
{
    if (task_cancelled())
        return error_cancelled(error);
    return !source->methods->fetch || source->methods->fetch(source, error);
}

static bool is_in_kernel(const struct source *source, uint64_t address)
{
    return source->map.lowest && address >= source->map.lowest;
}

/* No read can harm a process, and a kernel's map leads only to RAM. */
static struct clearance judge(const struct source *source, uint64_t address, size_t size,
                              enum memory_use use)
{
    if (size == 0 || source->traits.is_process || is_in_kernel(source, address))
        return (struct clearance){.fence = NO_FENCE, .is_known = true};
    return policy_judge(&source->policy, source->arch, address, size, use);
}

const char *source_refusal(const struct source *source, uint64_t address, size_t size,
                           enum memory_use use)
{
    return judge(source, address, size, use).refusal;
}

enum presence source_peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    if (is_in_kernel(source, address))
        return physical_peek_kernel(source, address, bytes, size, false);
    struct clearance verdict = judge(source, address, size, use);
    if (verdict.refusal)
        return ABSENT;
    bool ahead = use == MEMORY_STACK && verdict.is_known;
    enum presence presence =
        source->methods->peek_memory(source, address, bytes, size, verdict.fence, ahead);
    if (presence == PRESENT && source->recording)
        recording_note_memory(source->recording, (struct span){bytes, size, address});
    return presence;
}

enum presence source_peek_whole_register(struct source *source, int64_t thread, const char *names,
                                         struct span *held)
{
    enum presence presence = source->methods->peek_register(source, thread, names, held);
    if (presence == PRESENT && source->recording)
        recording_note_register(source->recording, thread, names, *held);
    return presence;
}

/* The order that a thread runs in, where the processor can change it. */
static enum presence peek_byte_order(struct source *source, int64_t thread, bool *big_endian)
{
    const struct arch *arch = source->arch;
    struct span held;
    if (!arch->order_register || source->traits.is_process)
        return ABSENT;
    enum presence presence =
        source_peek_whole_register(source, thread, arch->order_register, &held);
    if (presence == PRESENT)
        *big_endian = !(held.bytes[0] & 1);
    return presence;
}

bool source_anticipate_memory(struct source *source, struct address_range range,
                              enum memory_use use)
{
    uint8_t bytes[4096];
    uint64_t size = range.end - range.start;
    return size > 0 && size <= sizeof bytes && !source_refusal(source, range.start, size, use) &&
           source->methods->peek_memory(source, range.start, bytes, size,
                                        (struct fence){range.start, range.end - 1},
                                        false) == MISSING;
}

void source_anticipate_registers(struct source *source, int64_t thread)
{
    if (source->methods->anticipate_registers)
        source->methods->anticipate_registers(source, thread);
}

void source_view_as(struct source *source, int64_t thread)
{
    if (source->methods->view_as)
        source->methods->view_as(source, thread);
}

enum presence source_peek_auxv(struct source *source, struct span *auxv)
{
    return source->methods->peek_auxv ? source->methods->peek_auxv(source, auxv) : ABSENT;
}

enum presence source_peek_executable(struct source *source, const char **path)
{
    return source->methods->peek_executable ? source->methods->peek_executable(source, path)
                                            : ABSENT;
}

enum presence source_peek_libraries(struct source *source, const struct source_library **libraries,
                                    size_t *count)
{
    const struct source_methods *methods = source->methods;
    if (source->recording && source->recording->hides_libraries)
        return ABSENT;
    return methods->peek_libraries ? methods->peek_libraries(source, libraries, count) : ABSENT;
}

enum lost_code source_lost_code_at(struct source *source, uint64_t address)
{
    const struct source_methods *methods = source->methods;
    return methods->lost_code_at ? methods->lost_code_at(source, address) : LOST_NOTHING;
}

enum presence source_peek_register(struct source *source, int64_t thread, const char *names,
                                   size_t size, uint64_t *value)
{
    struct span held;
    enum presence presence = source_peek_whole_register(source, thread, names, &held);
    if (presence != PRESENT)
        return presence;
    bool big_endian = source->arch->big_endian;
    if (peek_byte_order(source, thread, &big_endian) == MISSING)
        return MISSING;
    if (size > held.size)
        size = held.size;
    *value = bytes_to_uint(held.bytes + (big_endian ? held.size - size : 0), size, big_endian);
    if (word_list_has(names, source->arch->registers[source->arch->pc].name))
        policy_note_code(&source->policy, *value);
    return PRESENT;
}

enum reading source_read_for(struct source *source, uint64_t address, void *bytes, size_t size,
                             enum memory_use use, struct error *error)
{
    enum presence presence;
    while ((presence = source_peek_memory(source, address, bytes, size, use)) == MISSING) {
        if (!source_fetch(source, error))
            return READ_FAILED;
    }
    return presence == PRESENT ? READ_OK : READ_ABSENT;
}

enum reading source_read(struct source *source, uint64_t address, void *bytes, size_t size,
                         struct error *error)
{
    return source_read_for(source, address, bytes, size, MEMORY_OTHER, error);
}

enum reading source_read_words(struct source *source, uint64_t address, uint64_t *words,
                               size_t count, struct error *error)
{
    size_t word = source->arch->word_size;
    uint8_t *bytes = (uint8_t *)words;
    enum reading reading = source_read(source, address, bytes, count * word, error);
    /* From the last, so that widening in place overwrites nothing that is still needed. */
    for (size_t i = count; reading == READ_OK && i-- > 0;)
        words[i] = bytes_to_uint(bytes + i * word, word, source->arch->big_endian);
    return reading;
}

enum reading source_read_string(struct source *source, uint64_t address, char *text,
                                size_t capacity, struct error *error)
{
    /* Aligned pieces cannot run off the string's page. */
    enum { PIECE = 64 };
    for (size_t length = 0; length + PIECE <= capacity;) {
        size_t size = PIECE - (address + length) % PIECE;
        enum reading reading = source_read(source, address + length, text + length, size, error);
        if (reading != READ_OK || memchr(text + length, '\0', size))
            return reading;
        length += size;
    }
    return READ_ABSENT;
}

enum reading source_read_named_register(struct source *source, int64_t thread, const char *names,
                                        size_t size, uint64_t *value, struct error *error)
{
    enum presence presence;
    while ((presence = source_peek_register(source, thread, names, size, value)) == MISSING) {
        if (!source_fetch(source, error))
            return READ_FAILED;
    }
    return presence == PRESENT ? READ_OK : READ_ABSENT;
}

enum reading source_read_register(struct source *source, int64_t thread, uint8_t slot,
                                  uint64_t *value, struct error *error)
{
    return source_read_named_register(source, thread, arch_register_names(source->arch, slot),
                                      arch_register_size(source->arch, slot), value, error);
}

enum reading source_read_whole_auxv(struct source *source, struct span *auxv, struct error *error)
{
    enum presence presence;
    while ((presence = source_peek_auxv(source, auxv)) == MISSING) {
        if (!source_fetch(source, error))
            return READ_FAILED;
    }
    return presence == PRESENT ? READ_OK : READ_ABSENT;
}

enum reading source_read_auxv(struct source *source, uint64_t type, uint64_t *value,
                              struct error *error)
{
    struct span auxv;
    enum reading reading = source_read_whole_auxv(source, &auxv, error);
    if (reading != READ_OK)
        return reading;
    struct cursor entries = cursor_over(auxv.bytes, auxv.size, source->arch->big_endian);
    for (;;) {
        uint64_t found = cursor_uint(&entries, source->arch->word_size);
        *value = cursor_uint(&entries, source->arch->word_size);
        if (entries.failed || found == 0)
            return READ_ABSENT;
        if (found == type)
            return READ_OK;
    }
}

bool source_write_register(struct source *source, int64_t thread, const char *names, uint64_t value,
                           struct error *error)
{
    uint8_t bytes[sizeof value];
    struct span word = {.bytes = bytes, .size = source->arch->word_size};
    uint_to_bytes(bytes, word.size, source->arch->big_endian, value);
    return source->methods->write_register(source, thread, names, word, error);
}

enum presence source_peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    *threads = source->presumed.list;
    *count = source->presumed.count;
    return *threads ? PRESENT : source->methods->peek_threads(source, threads, count);
}

bool source_read_threads(struct source *source, const struct source_thread **threads, size_t *count,
                         struct error *error)
{
    while (source_peek_threads(source, threads, count) == MISSING) {
        if (!source_fetch(source, error))
            return false;
    }
    return true;
}

bool source_check_thread(struct source *source, int64_t thread, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(source, &threads, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (threads[i].id == thread)
            return true;
    }
    return error_set(error, ERROR_NO_THREAD,
                     "there is no thread %" PRId64 "; the target has %zu, such as %" PRId64, thread,
                     count, threads[0].id);
}

bool source_follow_byte_order(struct source *source, struct error *error)
{
    const struct arch *arch = source->arch;
    bool big_endian = arch->big_endian;
    while (source->arch_is_inferred &&
           peek_byte_order(source, source->stopped_thread, &big_endian) == MISSING) {
        if (!source_fetch(source, error))
            return false;
    }
    if (big_endian != arch->big_endian)
        source->arch = arch_by_elf(arch->elf_machine, arch->elf_flags, arch->word_size, big_endian);
    return true;
}

bool source_is_in_user_mode(struct source *source, int64_t thread, bool *in_user_mode,
                            struct error *error)
{
    const struct register_test *test = &source->arch->user_mode;
    uint64_t status;
    enum reading reading =
        test->name ? source_read_named_register(source, thread, test->name, 4, &status, error)
                   : READ_ABSENT;
    *in_user_mode = reading == READ_OK && (status & test->mask) == test->value;
    return reading != READ_FAILED;
}

bool source_offer_reader(struct source *source, int64_t thread, bool *chosen, struct error *error)
{
    bool in_user_mode;
    if (!source_is_in_user_mode(source, thread, &in_user_mode, error))
        return false;
    *chosen = !in_user_mode;
    return in_user_mode || !source->methods->read_through ||
           source->methods->read_through(source, thread) || error_no_memory(error);
}

bool source_choose_reader(struct source *source, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (source->traits.is_process || !source->arch->user_mode.name)
        return true;
    if (!source_read_threads(source, &threads, &count, error))
        return false;
    bool chosen = count == 1;
    for (size_t i = 0; !chosen && i < count; i++) {
        if (!source_offer_reader(source, threads[i].id, &chosen, error))
            return false;
    }
    return true;
}
