#include "server/held/twin.h"

#include <stdlib.h>
#include <string.h>

/* The first register may be a fixed zero. QEMU begins its state with the general ones, and puts at
 * most two of them before this one. */
enum { PROBE_SLOT = 1, WORDS_BEFORE_PROBE = 2 };

static const uint64_t mark = 0x5a17c0de7e57ab1e;

static uint64_t guest_word_at(const struct twin *twin, size_t offset)
{
    return bytes_to_uint((const uint8_t *)twin->words + offset,
                         stub_source(twin->stub)->arch->word_size,
                         __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static bool read_slot(struct source *source, uint8_t slot, uint64_t *value, struct error *error)
{
    enum reading reading = source_read_register(source, source->stopped_thread, slot, value, error);
    return reading == READ_OK || (reading == READ_ABSENT && cpus_refuse(error, "the registers"));
}

/* False unless just one word has that value. */
static bool find_word(const struct twin *twin, uint64_t value, size_t *place, struct error *error)
{
    const struct arch *arch = stub_source(twin->stub)->arch;
    size_t matches = 0, first = WORDS_BEFORE_PROBE * (size_t)arch->word_size;
    for (size_t at = first; at + arch->word_size <= twin->size; at += arch->word_size) {
        if (guest_word_at(twin, at) == arch_wrap(arch, value)) {
            *place = at;
            matches++;
        }
    }
    return matches == 1 || cpus_refuse(error, "the registers");
}

static bool find_probe(struct twin *twin, struct error *error)
{
    size_t before = WORDS_BEFORE_PROBE * (size_t)stub_source(twin->stub)->arch->word_size;
    if (!find_word(twin, mark, &twin->probe_at, error))
        return false;
    twin->state_at = (twin->probe_at - before) / HOST_WORD * HOST_WORD;
    return true;
}

/* A register of a guest that has yet to start may look like a pointer, but only to its own code or
 * stack. */
static bool find_own_pointers(struct twin *twin, struct error *error)
{
    enum { NEAR = 1 << 20 };
    struct source *source = stub_source(twin->stub);
    uint64_t pc, sp;
    if (!read_slot(source, source->arch->pc, &pc, error) ||
        !read_slot(source, source->arch->sp, &sp, error))
        return false;
    for (size_t i = 0; i < twin->size / HOST_WORD; i++) {
        uint64_t word = twin->words[i];
        if (word - pc + NEAR > 2 * (uint64_t)NEAR && word - sp + NEAR > 2 * (uint64_t)NEAR &&
            memory_mapping_at(&twin->memory, word))
            twin->own[i] = twin->words[i];
    }
    return true;
}

static bool find_object(struct twin *twin, pid_t process, const struct cpus *original,
                        struct error *error)
{
    char path[PATH_MAX];
    struct cpus cpus = {0};
    proc_is_emulator(process, path);
    bool found = memory_open(&twin->memory, process, true, error) &&
                 cpus_find(&cpus, &twin->memory, path, error);
    twin->object = found ? cpus.list[0].object : 0;
    twin->size = cpus.object_size / HOST_WORD * HOST_WORD;
    free(cpus.list);
    if (found && (strcmp(cpus.model, original->model) != 0))
        return error_set(error, ERROR_UNSUPPORTED, "cannot start a second QEMU with a %s",
                         original->model);
    return found;
}

static bool calibrate(struct twin *twin, pid_t process, const struct cpus *original,
                      struct error *error)
{
    struct source *source = stub_source(twin->stub);
    if (!source_write_register(source, source->stopped_thread,
                               arch_register_names(source->arch, PROBE_SLOT), mark, error) ||
        !find_object(twin, process, original, error))
        return false;
    if (!(twin->own = calloc(twin->size, 1)) || !(twin->words = malloc(twin->size)))
        return error_no_memory(error);
    if (!memory_read(&twin->memory, twin->object, twin->words, twin->size))
        return cpus_refuse(error, "the registers");
    return find_probe(twin, error) && find_own_pointers(twin, error);
}

bool twin_open(struct twin *twin, struct stub *stub, pid_t process, const struct cpus *original,
               struct error *error)
{
    *twin = (struct twin){.stub = stub, .memory.fd = -1};
    if (!stub_hold(stub, error))
        return false;
    bool calibrated = calibrate(twin, process, original, error);
    stub_let_go(stub);
    return calibrated;
}

void twin_close(struct twin *twin)
{
    if (!twin->stub)
        return;
    memory_close(&twin->memory);
    free(twin->own);
    free(twin->words);
    *twin = (struct twin){0};
}

bool twin_locate(struct twin *twin, uint8_t slot, size_t *at, struct error *error)
{
    const uint64_t aligned_mark = mark << 4;
    struct source *source = stub_source(twin->stub);
    if (!stub_hold(twin->stub, error))
        return false;
    bool written =
        source_write_register(source, source->stopped_thread,
                              arch_register_names(source->arch, slot), aligned_mark, error);
    stub_let_go(twin->stub);
    memory_forget(&twin->memory);
    return written &&
           (memory_read(&twin->memory, twin->object, twin->words, twin->size) ||
            cpus_refuse(error, "the registers")) &&
           find_word(twin, aligned_mark, at, error);
}

bool twin_adopt(struct twin *twin, struct memory *memory, uint64_t object, struct error *error)
{
    if (!memory_read(memory, object, twin->words, twin->size))
        return cpus_refuse(error, "the registers");
    uint64_t expected = guest_word_at(twin, twin->probe_at), shown;
    /* A pointer into the object itself, as to the current register window, is part of the state. */
    for (size_t i = 0; i < twin->size / HOST_WORD; i++) {
        uint64_t offset = twin->words[i] - object;
        if (twin->own[i])
            twin->words[i] =
                offset < twin->size ? (uintptr_t)(twin->object + offset) : twin->own[i];
    }
    if (!memory_write(&twin->memory, twin->object + twin->state_at,
                      (const uint8_t *)twin->words + twin->state_at, twin->size - twin->state_at))
        return error_set(error, ERROR_UNREADABLE, "cannot write to the second QEMU");
    stub_forget_registers(twin->stub);
    return read_slot(stub_source(twin->stub), PROBE_SLOT, &shown, error) &&
           (shown == expected || cpus_refuse(error, "the registers"));
}
