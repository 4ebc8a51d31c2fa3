#include "server/os/linux/reader.h"

#include "server/source/physical.h"

bool guest_wish(struct guest_reader *reader, uint64_t address, size_t size)
{
    uint8_t bytes[4096];
    bool is_at_hand = true;
    for (size_t done = 0; done < size; done += sizeof bytes) {
        size_t part = size - done < sizeof bytes ? size - done : sizeof bytes;
        enum presence presence =
            physical_peek_kernel(reader->source, address + done, bytes, part, false);
        reader->has_missed |= presence == MISSING;
        is_at_hand &= presence == PRESENT;
    }
    return is_at_hand;
}

bool guest_fetch(struct guest_reader *reader)
{
    bool has_missed = reader->has_missed;
    reader->has_missed = false;
    if (has_missed && !reader->failed)
        reader->failed = !source_fetch(reader->source, reader->error);
    return has_missed && !reader->failed;
}

bool guest_awaits(struct guest_reader *reader, enum presence presence)
{
    if (presence == MISSING && !reader->failed)
        reader->failed = !source_fetch(reader->source, reader->error);
    return presence == MISSING && !reader->failed;
}

bool guest_bytes(struct guest_reader *reader, uint64_t address, void *bytes, size_t size)
{
    enum presence presence = ABSENT;
    while (!reader->failed &&
           guest_awaits(reader, presence = physical_peek_kernel(reader->source, address, bytes,
                                                                size, false)))
        continue;
    return presence == PRESENT;
}

uint64_t guest_number(struct guest_reader *reader, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    return guest_bytes(reader, address, bytes, size)
               ? bytes_to_uint(bytes, size, reader->source->arch->big_endian)
               : 0;
}

uint64_t guest_word(struct guest_reader *reader, uint64_t address)
{
    return guest_number(reader, address, reader->word);
}

uint32_t guest_int(struct guest_reader *reader, uint64_t address)
{
    return (uint32_t)guest_number(reader, address, sizeof(uint32_t));
}

bool guest_text(struct guest_reader *reader, uint64_t address, char *text, size_t capacity)
{
    /* Aligned pieces cannot run off the string's page. */
    enum { PIECE = 64 };
    for (size_t length = 0, size; length < capacity; length += size) {
        size = PIECE - (address + length) % PIECE;
        size = size < capacity - length ? size : capacity - length;
        if (!guest_bytes(reader, address + length, text + length, size))
            break;
        if (memchr(text + length, '\0', size))
            return true;
    }
    *text = '\0';
    return false;
}

bool guest_is_pointer(const struct guest_reader *reader, uint64_t value)
{
    enum { ERROR_CODES = 4096 };
    return value >= reader->source->map.lowest && value % reader->word == 0 &&
           value < arch_wrap(reader->source->arch, -(uint64_t)ERROR_CODES);
}

uint64_t guest_pointer(struct guest_reader *reader, uint64_t address)
{
    uint64_t value = guest_word(reader, address);
    return guest_is_pointer(reader, value) ? value : 0;
}

static enum presence read_kernel(void *context, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    const struct probe *probe = context;
    (void)use;
    return physical_peek_kernel(probe->reader->source, address, bytes, size, false);
}

static enum presence read_physical(void *context, uint64_t address, void *bytes, size_t size,
                                   enum memory_use use)
{
    const struct probe *probe = context;
    return physical_read(probe->reader->source, address, bytes, size, use);
}

static enum presence read_register(void *context, const char *names, size_t size, uint64_t *value)
{
    const struct probe *probe = context;
    return probe->thread
               ? source_peek_register(probe->reader->source, probe->thread, names, size, value)
               : ABSENT;
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    const struct probe *probe = context;
    if (!probe->kernel || !module_holds(probe->kernel, address))
        return ABSENT;
    *module = &probe->kernel->place;
    return PRESENT;
}

/* The kernel's symbols are ready from the start, and no table is asked for. */
static void want_parts(void *context, const struct module *module, unsigned parts)
{
    const struct probe *probe = context;
    (void)module, (void)parts;
    guest_check_memory(probe->reader, false);
}

void probe_init(struct probe *probe, struct guest_reader *reader,
                const struct target_module *kernel)
{
    *probe = (struct probe){.attempt = {.arch = reader->source->arch, .view = &probe->view},
                            .view = {.context = probe,
                                     .read = read_kernel,
                                     .read_register = read_register,
                                     .find_module = find_module,
                                     .want_parts = want_parts},
                            .reader = reader,
                            .kernel = kernel};
}

void probe_init_physical(struct probe *probe, struct guest_reader *reader, int64_t thread)
{
    probe_init(probe, reader, NULL);
    probe->view.read = read_physical;
    probe->thread = thread;
}

bool probe_retries(struct probe *probe)
{
    bool has_missed = probe->attempt.missed;
    probe->attempt.missed = false;
    return guest_awaits(probe->reader, has_missed ? MISSING : PRESENT);
}
