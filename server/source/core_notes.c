/* A core's notes, and the threads and the signal that they tell of. */
#include "server/source/core.h"
#include "unwind/array.h"
#include "unwind/core_layout.h"
#include "unwind/signal_cause.h"
#include "unwind/value_abi.h"

#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOTE_HEADER_SIZE = 12, NOTE_SIZE_LIMIT = 64 << 20, THREAD_NOTE_LIMIT = 1024 };

/* A note that has not been read yet. */
struct place {
    uint32_t type;
    uint64_t offset;
    size_t size;
};

static bool load(struct core *core, struct place place, struct core_note *note, struct error *error)
{
    if (note->bytes)
        return true;
    if (place.size > NOTE_SIZE_LIMIT) {
        core_note_damage(core, "notes");
        return true;
    }
    uint8_t *bytes = malloc(place.size + 1);
    if (!bytes)
        return error_no_memory(error);
    if (core_file_read(&core->file, place.offset, bytes, place.size))
        *note = (struct core_note){place.type, bytes, place.size};
    else
        free(bytes);
    return true;
}

/* A GDB for several processors may cut the registers to the size of its host's. A word follows
 * them. */
static bool holds_slot(const struct arch *arch, size_t size, uint8_t slot)
{
    const struct saved_run *run = arch->core->status;
    while (slot < run->slot || slot >= run->slot + run->count)
        run++;
    size_t cell = run->cell + (size_t)(slot - run->slot) * run->step;
    return status_registers_at(arch) + (cell + 2) * arch->word_size <= size;
}

static bool add_thread(struct core *core, struct place place, struct error *error)
{
    enum { PADDING = 40 };
    const struct arch *arch = core->arch;
    if (place.size && place.size == arch->core->padded_status_size)
        place = (struct place){place.type, place.offset + PADDING, arch->core->status_size};
    if (place.size > arch->core->status_size || !holds_slot(arch, place.size, arch->pc) ||
        !holds_slot(arch, place.size, arch->sp)) {
        core_note_damage(core, "notes");
        return true;
    }
    struct core_thread *threads =
        array_with_room(core->threads, core->thread_count, &core->thread_capacity, sizeof *threads);
    if (!threads)
        return error_no_memory(error);
    core->threads = threads;
    struct core_thread thread = {0};
    if (!load(core, place, &thread.status, error))
        return false;
    const uint8_t *status = thread.status.bytes;
    if (status) {
        thread.status.size -= arch->word_size;
        thread.id = (int64_t)bytes_to_uint(status + status_thread_at(arch), 4, arch->big_endian);
        thread.signal = (unsigned)bytes_to_uint(status + STATUS_SIGNAL_AT, 2, arch->big_endian);
        threads[core->thread_count++] = thread;
    }
    return true;
}

static bool add_own_note(struct core *core, struct place place, struct error *error)
{
    struct core_note *notes = array_with_room(core->own_notes, core->own_note_count,
                                              &core->own_note_capacity, sizeof *notes);
    if (!notes)
        return error_no_memory(error);
    core->own_notes = notes;
    struct core_note note = {0};
    if (!load(core, place, &note, error))
        return false;
    if (note.bytes)
        notes[core->own_note_count++] = note;
    return true;
}

static bool take_bank(struct core *core, struct place place, struct error *error)
{
    const struct register_bank *bank = core->arch->values->banks;
    while (bank->count && (!bank->note || bank->note != place.type))
        bank++;
    if (!bank->count || core->thread_count == 0 || place.size > THREAD_NOTE_LIMIT)
        return true;
    struct core_note *notes = core->threads[core->thread_count - 1].banks;
    return load(core, place, notes[0].bytes ? &notes[1] : &notes[0], error);
}

/* What follows a thread's status belongs to that thread. */
static bool take_note(struct core *core, struct place place, struct error *error)
{
    switch (place.type) {
    case NT_PRSTATUS:
        return add_thread(core, place, error);
    case NT_FPREGSET:
        return core->thread_count == 0 || place.size > THREAD_NOTE_LIMIT ||
               load(core, place, &core->threads[core->thread_count - 1].floats, error);
    case NT_SIGINFO:
        return core->thread_count == 0 || place.size > THREAD_NOTE_LIMIT ||
               load(core, place, &core->threads[core->thread_count - 1].signal_info, error);
    case NT_PRPSINFO:
        core->source.traits.is_process = true;
        return true;
    case NT_AUXV:
        core->source.traits.is_process = true;
        return load(core, place, &core->auxv, error);
    case NT_FILE:
        return load(core, place, &core->mappings, error);
    default:
        return true;
    }
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}

bool core_read_notes(struct core *core, uint64_t offset, uint64_t size, uint64_t *budget,
                     struct error *error)
{
    uint8_t header[NOTE_HEADER_SIZE];
    for (uint64_t at = 0;
         at < size && core_file_read(&core->file, offset + at, header, sizeof header);) {
        struct cursor fields = cursor_over(header, sizeof header, core->arch->big_endian);
        uint32_t owner_size = cursor_u32(&fields), note_size = cursor_u32(&fields);
        uint64_t lead = sizeof header + padded(owner_size), whole = lead + note_size;
        if (owner_size == 0 || whole > size - at || whole > *budget) {
            core_note_damage(core, "notes");
            break;
        }
        struct place place = {cursor_u32(&fields), offset + at + lead, note_size};
        char owner[sizeof CORE_OWN_NOTES + 1] = "";
        if (owner_size < sizeof owner)
            core_file_read(&core->file, offset + at + sizeof header, owner, owner_size);
        if ((strcmp(owner, "CORE") == 0 && !take_note(core, place, error)) ||
            (strcmp(owner, "LINUX") == 0 && !take_bank(core, place, error)) ||
            (strcmp(owner, CORE_OWN_NOTES) == 0 && !add_own_note(core, place, error)))
            return false;
        *budget -= whole;
        at += padded(whole);
    }
    return true;
}

static int by_id(const void *left, const void *right)
{
    const struct core_thread *one = left, *other = right;
    return (one->id > other->id) - (one->id < other->id);
}

static bool sort_threads(struct core *core)
{
    qsort(core->threads, core->thread_count, sizeof *core->threads, by_id);
    for (size_t i = 0; i < core->thread_count; i++) {
        int64_t id = core->threads[i].id;
        if (id == 0 || id > INT32_MAX || (i > 0 && id == core->threads[i - 1].id))
            return false;
    }
    return true;
}

/* A machine's processors may all have the id 0. */
static bool number_threads(struct core *core, struct error *error)
{
    size_t size = core->thread_count * sizeof *core->threads;
    struct core_thread *in_order = malloc(size);
    if (!in_order)
        return error_no_memory(error);
    memcpy(in_order, core->threads, size);
    bool has_ids = sort_threads(core);
    if (!has_ids && core->source.traits.is_process)
        core_note_damage(core, "thread ids");
    for (size_t i = 0; i < core->thread_count; i++) {
        if (!has_ids) {
            in_order[i].id = (int64_t)i + 1;
            core->threads[i] = in_order[i];
        }
        core->listed[i].id = in_order[i].id;
    }
    free(in_order);
    return true;
}

/* The kernel gives every thread the signal, and puts the one that got it first. QEMU 10 keeps the
 * threads in their order, and gives only that one the signal. */
static size_t find_crashed(const struct core *core)
{
    for (size_t i = 0; i < core->thread_count; i++) {
        if (core->threads[i].signal)
            return i;
    }
    return 0;
}

/* gcore gives SIGSTOP for a process that it has stopped itself. */
static void set_signal(struct stop *stop, const struct arch *arch, unsigned number)
{
    static const struct {
        const char *name;
        int on_host;
    } dumping[] = {{"SIGQUIT", SIGQUIT}, {"SIGILL", SIGILL},   {"SIGTRAP", SIGTRAP},
                   {"SIGABRT", SIGABRT}, {"SIGBUS", SIGBUS},   {"SIGFPE", SIGFPE},
                   {"SIGSEGV", SIGSEGV}, {"SIGXCPU", SIGXCPU}, {"SIGXFSZ", SIGXFSZ},
                   {"SIGSYS", SIGSYS}};
    struct cause cause;
    if (!signal_name(arch->signals, number, &cause) || strcmp(cause.name, "SIGSTOP") == 0)
        return;
    snprintf(stop->signal, sizeof stop->signal, "%.15s", cause.name);
    for (size_t i = 0; i < COUNT_OF(dumping); i++) {
        if (strcmp(dumping[i].name, cause.name) == 0)
            stop->host_signal = dumping[i].on_host;
    }
}

bool core_list_threads(struct core *core, struct error *error)
{
    struct source *source = &core->source;
    if (core->thread_count == 0)
        return core->own_note_count > 0 ||
               error_set(error, ERROR_BAD_FILE,
                         "%s holds no thread's registers; it is damaged, or not a core of Linux "
                         "on %s",
                         source->name, core->arch->name);
    if (!(core->listed = calloc(core->thread_count, sizeof *core->listed)))
        return error_no_memory(error);
    size_t crashed = find_crashed(core);
    unsigned signal = core->threads[crashed].signal;
    if (!number_threads(core, error))
        return false;
    source->stop.thread = source->stopped_thread = core->listed[crashed].id;
    /* The kernel's order is that in which they have stopped, which means nothing to a reader. */
    for (size_t i = 0; i < core->thread_count; i++)
        core->listed[i].id = core->threads[i].id;
    if (signal && source->traits.is_process)
        set_signal(&source->stop, core->arch, signal);
    return true;
}
