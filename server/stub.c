#include "server/stub.h"

#include "server/loop/task.h"

#include <string.h>

bool stub_fail(const struct stub *stub, const struct rsp_error *failure, struct error *error)
{
    static const struct {
        enum error_kind kind;
        const char *remedy;
    } meanings[] = {
        [RSP_DISCONNECTED] = {ERROR_DISCONNECTED, "; restart the stub and attach again"},
        [RSP_TIMEOUT] = {ERROR_TIMEOUT, "; check that a GDB stub listens there and that no other "
                                        "debugger is connected to it"},
        [RSP_PROTOCOL] = {ERROR_PROTOCOL, "; check that this is a GDB stub (--verbose shows the "
                                          "packets)"},
        [RSP_UNSUPPORTED] = {ERROR_UNSUPPORTED, ""},
        [RSP_REFUSED] = {ERROR_PROTOCOL, ""},
        [RSP_NO_TARGET] = {ERROR_CONNECT_FAILED, "; check the board's power and the debug cable"},
        [RSP_LIMIT] = {ERROR_LIMIT, ""},
        [RSP_NO_MEMORY] = {ERROR_INTERNAL, ""},
    };
    if (stub->baud && failure->kind == RSP_TIMEOUT)
        return error_set(error, ERROR_TIMEOUT,
                         "%s: %s at %u baud; check the rate (--baud) and the wiring, and that the "
                         "stub listens (kgdb does after SysRq-g)",
                         stub->name, failure->message, stub->baud);
    return error_set(error, meanings[failure->kind].kind, "%s: %s%s", stub->name, failure->message,
                     meanings[failure->kind].remedy);
}

bool stub_fetch(struct stub *stub, struct error *error)
{
    struct rsp_error failure;
    if (task_cancelled())
        return error_cancelled(error);
    return rsp_fetch(stub->rsp, &failure) || stub_fail(stub, &failure, error);
}

static enum presence presence_of(enum rsp_datum datum)
{
    if (datum == RSP_PRESENT)
        return PRESENT;
    return datum == RSP_MISSING ? MISSING : ABSENT;
}

/* No read can harm a process. */
static struct verdict judge(const struct stub *stub, uint64_t address, size_t size,
                            enum memory_use use)
{
    if (size == 0 || rsp_traits(stub->rsp)->is_process)
        return (struct verdict){.fence = RSP_NO_FENCE, .is_known = true};
    return policy_judge(&stub->policy, stub->arch, address, size, use);
}

const char *stub_refusal(const struct stub *stub, uint64_t address, size_t size,
                         enum memory_use use)
{
    return judge(stub, address, size, use).refusal;
}

enum presence stub_peek_memory(struct stub *stub, uint64_t address, void *bytes, size_t size,
                               enum memory_use use)
{
    struct verdict verdict = judge(stub, address, size, use);
    if (verdict.refusal)
        return ABSENT;
    bool ahead = use == MEMORY_STACK && verdict.is_known;
    return presence_of(rsp_peek_memory(stub->rsp, address, bytes, size,
                                       ahead ? RSP_ACCESS_STACK : RSP_ACCESS_DATA, verdict.fence));
}

enum presence stub_peek_byte_order(struct stub *stub, int64_t thread, bool *big_endian)
{
    const struct arch *arch = stub->arch;
    struct rsp_bytes held;
    if (!arch->order_register || rsp_traits(stub->rsp)->is_process)
        return ABSENT;
    enum presence presence =
        presence_of(rsp_peek_register(stub->rsp, thread, arch->order_register, &held));
    if (presence == PRESENT)
        *big_endian = !(held.bytes[0] & 1);
    return presence;
}

void stub_anticipate_stack(struct stub *stub, struct address_range range)
{
    uint8_t bytes[4096];
    uint64_t size = range.end - range.start;
    if (size > 0 && size <= sizeof bytes && !stub_refusal(stub, range.start, size, MEMORY_STACK))
        rsp_peek_memory(stub->rsp, range.start, bytes, size, RSP_ACCESS_DATA,
                        (struct rsp_fence){range.start, range.end - 1});
}

enum presence stub_peek_register(struct stub *stub, int64_t thread, const char *names, size_t size,
                                 uint64_t *value)
{
    struct rsp_bytes held;
    enum presence presence = presence_of(rsp_peek_register(stub->rsp, thread, names, &held));
    if (presence != PRESENT)
        return presence;
    bool big_endian = stub->arch->big_endian;
    if (stub_peek_byte_order(stub, thread, &big_endian) == MISSING)
        return MISSING;
    if (size > held.size)
        size = held.size;
    *value = bytes_to_uint(held.bytes + (big_endian ? held.size - size : 0), size, big_endian);
    if (word_list_has(names, stub->arch->registers[stub->arch->pc].name))
        policy_note_code(&stub->policy, *value);
    return PRESENT;
}

enum reading stub_read_for(struct stub *stub, uint64_t address, void *bytes, size_t size,
                           enum memory_use use, struct error *error)
{
    enum presence presence;
    while ((presence = stub_peek_memory(stub, address, bytes, size, use)) == MISSING) {
        if (!stub_fetch(stub, error))
            return READ_FAILED;
    }
    return presence == PRESENT ? READ_OK : READ_ABSENT;
}

enum reading stub_read(struct stub *stub, uint64_t address, void *bytes, size_t size,
                       struct error *error)
{
    return stub_read_for(stub, address, bytes, size, MEMORY_OTHER, error);
}

enum reading stub_read_words(struct stub *stub, uint64_t address, uint64_t *words, size_t count,
                             struct error *error)
{
    size_t word = stub->arch->word_size;
    uint8_t *bytes = (uint8_t *)words;
    enum reading reading = stub_read(stub, address, bytes, count * word, error);
    /* From the last, so that widening in place overwrites nothing that is still needed. */
    for (size_t i = count; reading == READ_OK && i-- > 0;)
        words[i] = bytes_to_uint(bytes + i * word, word, stub->arch->big_endian);
    return reading;
}

enum reading stub_read_string(struct stub *stub, uint64_t address, char *text, size_t capacity,
                              struct error *error)
{
    /* Aligned pieces cannot run off the string's page. */
    enum { PIECE = 64 };
    for (size_t length = 0; length + PIECE <= capacity;) {
        size_t size = PIECE - (address + length) % PIECE;
        enum reading reading = stub_read(stub, address + length, text + length, size, error);
        if (reading != READ_OK || memchr(text + length, '\0', size))
            return reading;
        length += size;
    }
    return READ_ABSENT;
}

enum reading stub_read_named_register(struct stub *stub, int64_t thread, const char *names,
                                      size_t size, uint64_t *value, struct error *error)
{
    enum presence presence;
    while ((presence = stub_peek_register(stub, thread, names, size, value)) == MISSING) {
        if (!stub_fetch(stub, error))
            return READ_FAILED;
    }
    return presence == PRESENT ? READ_OK : READ_ABSENT;
}

enum reading stub_read_register(struct stub *stub, int64_t thread, uint8_t slot, uint64_t *value,
                                struct error *error)
{
    const struct register_info *info = &stub->arch->registers[slot];
    return stub_read_named_register(stub, thread, info->stub_names ? info->stub_names : info->name,
                                    arch_register_size(stub->arch, slot), value, error);
}

enum reading stub_read_auxv(struct stub *stub, uint64_t type, uint64_t *value, struct error *error)
{
    struct rsp_bytes auxv;
    enum rsp_datum datum;
    while ((datum = rsp_peek_auxv(stub->rsp, &auxv)) == RSP_MISSING) {
        if (!stub_fetch(stub, error))
            return READ_FAILED;
    }
    if (datum != RSP_PRESENT)
        return READ_ABSENT;
    struct cursor entries = cursor_over(auxv.bytes, auxv.size, stub->arch->big_endian);
    for (;;) {
        uint64_t found = cursor_uint(&entries, stub->arch->word_size);
        *value = cursor_uint(&entries, stub->arch->word_size);
        if (entries.failed || found == 0)
            return READ_ABSENT;
        if (found == type)
            return READ_OK;
    }
}

bool stub_read_threads(struct stub *stub, const struct rsp_thread **threads, size_t *count,
                       struct error *error)
{
    while (rsp_peek_threads(stub->rsp, threads, count) == RSP_MISSING) {
        if (!stub_fetch(stub, error))
            return false;
    }
    return true;
}

bool stub_is_in_user_mode(struct stub *stub, int64_t thread, bool *in_user_mode,
                          struct error *error)
{
    const struct register_test *test = &stub->arch->user_mode;
    uint64_t status;
    enum reading reading =
        test->name ? stub_read_named_register(stub, thread, test->name, 4, &status, error)
                   : READ_ABSENT;
    *in_user_mode = reading == READ_OK && (status & test->mask) == test->value;
    return reading != READ_FAILED;
}

bool stub_offer_reader(struct stub *stub, int64_t thread, bool *chosen, struct error *error)
{
    bool in_user_mode;
    if (!stub_is_in_user_mode(stub, thread, &in_user_mode, error))
        return false;
    *chosen = !in_user_mode;
    return in_user_mode || rsp_read_through(stub->rsp, thread) || error_no_memory(error);
}

bool stub_choose_reader(struct stub *stub, struct error *error)
{
    const struct rsp_thread *threads;
    size_t count;
    if (rsp_traits(stub->rsp)->is_process || !stub->arch->user_mode.name)
        return true;
    if (!stub_read_threads(stub, &threads, &count, error))
        return false;
    bool chosen = count == 1;
    for (size_t i = 0; !chosen && i < count; i++) {
        if (!stub_offer_reader(stub, threads[i].id, &chosen, error))
            return false;
    }
    return true;
}
