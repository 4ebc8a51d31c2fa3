/* A snapshot as a source. Its memory is the core's, and the rest comes from our notes. */
#include "server/source/snapshot.h"

#include "server/base/warnings.h"
#include "server/source/core.h"
#include "unwind/signal_cause.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A damaged file could make each look-up, and so the loading, slow. */
enum { THREAD_REGISTER_LIMIT = 1024, NAMES_LIMIT = 256 };

/* Texts and build ids lie in the core's notes. Each list has room for all notes of its type. */
struct snapshot {
    struct source source;
    struct core *core;
    uint64_t flags;
    const char *executable, *sysroot;
    bool has_signal;
    struct signal_info signal;
    struct excerpt registers;
    struct excerpt physical;
    struct source_thread *threads;
    int64_t *flushed; /* the threads whose register windows are on their stacks */
    struct snapshot_module *modules;
    struct elf_operand *operands;
    struct source_library *libraries;
    struct address_range *ram;
    size_t thread_count, flushed_count, module_count, operand_count, library_count, ram_count;
};

static struct snapshot *snapshot_of(struct source *source)
{
    return (struct snapshot *)source;
}

static void free_snapshot(struct source *source)
{
    struct snapshot *snapshot = snapshot_of(source);
    source_free(&snapshot->core->source);
    excerpt_free(&snapshot->registers);
    excerpt_free(&snapshot->physical);
    free(snapshot->threads);
    free(snapshot->flushed);
    free(snapshot->modules);
    free(snapshot->operands);
    free(snapshot->libraries);
    free(snapshot->ram);
    free(snapshot);
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    (void)fence, (void)reads_ahead;
    return core_read(snapshot_of(source)->core, address, bytes, size) ? PRESENT : ABSENT;
}

static enum presence peek_physical(struct source *source, uint64_t address, void *bytes,
                                   size_t size, bool exactly)
{
    (void)exactly;
    return excerpt_read(&snapshot_of(source)->physical, address, bytes, size) == size ? PRESENT
                                                                                      : ABSENT;
}

static bool dumped_ram_at(struct source *source, size_t index, struct address_range *ram)
{
    const struct excerpt *physical = &snapshot_of(source)->physical;
    if (index >= physical->pieces.count)
        return false;
    const struct span *piece = excerpt_piece(physical, index);
    *ram = (struct address_range){piece->address, piece->address + piece->size};
    return true;
}

static enum presence peek_register(struct source *source, int64_t thread, const char *names,
                                   struct span *value)
{
    return excerpt_peek_register(&snapshot_of(source)->registers, thread, names, value);
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    *threads = snapshot_of(source)->threads;
    *count = snapshot_of(source)->thread_count;
    return PRESENT;
}

static enum presence peek_auxv(struct source *source, struct span *auxv)
{
    return source_peek_auxv(&snapshot_of(source)->core->source, auxv);
}

static enum presence peek_executable(struct source *source, const char **path)
{
    *path = snapshot_of(source)->executable;
    return **path ? PRESENT : ABSENT;
}

static enum presence peek_libraries(struct source *source, const struct source_library **libraries,
                                    size_t *count)
{
    *libraries = snapshot_of(source)->libraries;
    *count = snapshot_of(source)->library_count;
    return *count ? PRESENT : ABSENT;
}

static enum presence peek_signal(struct source *source, int64_t thread, struct signal_info *info)
{
    *info = snapshot_of(source)->signal;
    return snapshot_of(source)->has_signal && thread == source->stopped_thread ? PRESENT : ABSENT;
}

static bool has_flushed_windows(struct source *source, int64_t thread)
{
    const struct snapshot *snapshot = snapshot_of(source);
    for (size_t i = 0; i < snapshot->flushed_count; i++) {
        if (snapshot->flushed[i] == thread)
            return true;
    }
    return false;
}

static bool had_other_build(struct source *source, uint64_t start, struct span build_id)
{
    const struct snapshot *snapshot = snapshot_of(source);
    bool had_other = false;
    for (size_t i = 0; i < snapshot->module_count; i++) {
        struct span held = snapshot->modules[i].build_id;
        if (snapshot->modules[i].start != start || held.size == 0)
            continue;
        if (held.size == build_id.size && memcmp(held.bytes, build_id.bytes, held.size) == 0)
            return false;
        had_other = true;
    }
    return had_other;
}

static const struct source_methods methods = {
    .free = free_snapshot,
    .peek_memory = peek_memory,
    .peek_register = peek_register,
    .peek_physical = peek_physical,
    .dumped_ram_at = dumped_ram_at,
    .peek_threads = peek_threads,
    .peek_auxv = peek_auxv,
    .peek_executable = peek_executable,
    .peek_libraries = peek_libraries,
    .peek_signal = peek_signal,
    .has_flushed_windows = has_flushed_windows,
    .had_other_build = had_other_build,
};

static uint64_t take_number(struct cursor *fields)
{
    return cursor_uint(fields, SNAPSHOT_NUMBER_SIZE);
}

static struct span take_counted(struct cursor *fields)
{
    uint64_t size = take_number(fields);
    const uint8_t *bytes = fields->bytes + fields->offset;
    return (struct span){.bytes = bytes, .size = cursor_skip(fields, size) ? (size_t)size : 0};
}

static struct cursor fields_of(const struct core *core, const struct core_note *note)
{
    return cursor_over(note->bytes, note->size, core->arch->big_endian);
}

static bool refuse_damaged(const struct source *source, const char *part, struct error *error)
{
    return error_set(error, ERROR_BAD_FILE,
                     "the snapshot %s is cut or damaged, and has lost its %s; copy it again",
                     source->name, part);
}

static bool read_header(struct snapshot *snapshot, struct error *error)
{
    struct source *source = &snapshot->source;
    const struct core_note *note = snapshot->core->own_notes;
    struct cursor fields = fields_of(snapshot->core, note);
    uint64_t version = take_number(&fields);
    const char *writer = cursor_string(&fields);
    if (note->type == NOTE_HEADER && version > SNAPSHOT_VERSION)
        return error_set(error, ERROR_BAD_FILE,
                         "%s is a snapshot of a later version (%" PRIu64
                         ", by farstack %.32s), and "
                         "this farstack reads up to version %d; upgrade farstack",
                         source->name, version, writer, SNAPSHOT_VERSION);
    uint64_t flags = snapshot->flags = take_number(&fields);
    source->traits = (struct source_traits){.is_process = flags & HEADER_PROCESS,
                                            .emulates_kernel = flags & HEADER_EMULATED_KERNEL,
                                            .stops_one_thread = flags & HEADER_ONE_THREAD_STOPPED,
                                            .is_excerpt = true};
    source->stopped_thread = (int64_t)take_number(&fields);
    source->stop = (struct stop){.state = TARGET_STOPPED,
                                 .reason = stop_reason_named(cursor_string(&fields)),
                                 .count = 1,
                                 .thread = source->stopped_thread};
    if (source->stop.reason == STOP_NONE)
        source->stop.reason = STOP_INTERRUPT;
    snprintf(source->stop.signal, sizeof source->stop.signal, "%s", cursor_string(&fields));
    snapshot->executable = cursor_string(&fields);
    return (note->type == NOTE_HEADER && version > 0 && !fields.failed) ||
           refuse_damaged(source, "header", error);
}

static void read_thread(struct snapshot *snapshot, struct cursor *fields)
{
    int64_t id = (int64_t)take_number(fields);
    uint64_t flags = take_number(fields);
    const char *name = cursor_string(fields);
    if (fields->failed)
        return;
    snapshot->threads[snapshot->thread_count++] =
        (struct source_thread){.id = id, .name = flags & THREAD_NAMED ? name : NULL};
    if (flags & THREAD_WINDOWS_FLUSHED)
        snapshot->flushed[snapshot->flushed_count++] = id;
}

/* False when out of memory. */
static bool read_register(struct snapshot *snapshot, struct cursor *fields)
{
    const struct excerpt *held = &snapshot->registers;
    size_t count = held->registers.count;
    int64_t thread = (int64_t)take_number(fields);
    const char *names = cursor_string(fields);
    struct span value = take_counted(fields);
    fields->failed |=
        value.size == 0 || strlen(names) > NAMES_LIMIT ||
        (count > 0 && (uint64_t)thread < (uint64_t)excerpt_register(held, count - 1)->thread) ||
        (count >= THREAD_REGISTER_LIMIT &&
         excerpt_register(held, count - THREAD_REGISTER_LIMIT)->thread == thread);
    return fields->failed || excerpt_add_register(&snapshot->registers, thread, names, value);
}

static void read_module(struct snapshot *snapshot, struct cursor *fields)
{
    struct snapshot_module *module = &snapshot->modules[snapshot->module_count];
    module->bias = take_number(fields);
    module->start = take_number(fields);
    module->end = take_number(fields);
    module->path = cursor_string(fields);
    module->build_id = take_counted(fields);
    snapshot->module_count += !fields->failed;
}

static void read_operand(struct snapshot *snapshot, struct cursor *fields)
{
    struct elf_operand *operand = &snapshot->operands[snapshot->operand_count];
    operand->has_bias = take_number(fields) & OPERAND_BIASED;
    operand->bias = take_number(fields);
    operand->path = cursor_string(fields);
    snapshot->operand_count += !fields->failed;
}

static void read_library(struct snapshot *snapshot, struct cursor *fields)
{
    struct source_library *library = &snapshot->libraries[snapshot->library_count];
    library->bias = take_number(fields);
    library->dynamic_address = take_number(fields);
    library->path = cursor_string(fields);
    snapshot->library_count += !fields->failed;
}

static void read_ram(struct snapshot *snapshot, struct cursor *fields)
{
    struct address_range *range = &snapshot->ram[snapshot->ram_count];
    range->start = take_number(fields);
    range->end = take_number(fields);
    fields->failed |= range->end <= range->start;
    snapshot->ram_count += !fields->failed;
}

static void read_signal(struct snapshot *snapshot, struct cursor *fields)
{
    snapshot->signal.code = (int32_t)take_number(fields);
    snapshot->signal.address = take_number(fields);
    snapshot->has_signal = !fields->failed;
}

/* False when out of memory. */
static bool read_physical(struct snapshot *snapshot, struct cursor *fields)
{
    uint64_t address = take_number(fields);
    struct span memory = take_counted(fields);
    memory.address = address;
    snapshot->source.traits.reads_physically = true;
    return fields->failed || excerpt_add_memory(&snapshot->physical, memory);
}

/* Types that are not known, and bytes after the known fields, are a later release's. */
static bool read_note(struct snapshot *snapshot, const struct core_note *note)
{
    struct cursor fields = fields_of(snapshot->core, note);
    switch (note->type) {
    case NOTE_THREAD:
        read_thread(snapshot, &fields);
        break;
    case NOTE_REGISTER:
        if (!read_register(snapshot, &fields))
            return false;
        break;
    case NOTE_MODULE:
        read_module(snapshot, &fields);
        break;
    case NOTE_OPERAND:
        read_operand(snapshot, &fields);
        break;
    case NOTE_LIBRARY:
        read_library(snapshot, &fields);
        break;
    case NOTE_RAM:
        read_ram(snapshot, &fields);
        break;
    case NOTE_PHYSICAL:
        if (!read_physical(snapshot, &fields))
            return false;
        break;
    case NOTE_SIGNAL:
        read_signal(snapshot, &fields);
        break;
    case NOTE_SYSROOT:
        snapshot->sysroot = cursor_string(&fields);
        break;
    default:
        break;
    }
    if (fields.failed)
        core_note_damage(snapshot->core, "notes");
    return true;
}

static void *room_for(const struct core *core, uint32_t type, size_t item_size)
{
    size_t count = 1;
    for (size_t i = 0; i < core->own_note_count; i++)
        count += core->own_notes[i].type == type;
    return calloc(count, item_size);
}

static int by_id(const void *left, const void *right)
{
    const struct source_thread *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* There must be some, and no id twice. */
static bool check_threads(struct snapshot *snapshot, struct error *error)
{
    size_t count = snapshot->thread_count, next = 1;
    struct source_thread *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return error_no_memory(error);
    qsort(memcpy(sorted, snapshot->threads, count * sizeof *sorted), count, sizeof *sorted, by_id);
    while (next < count && sorted[next].id != sorted[next - 1].id)
        next++;
    free(sorted);
    return next == count || refuse_damaged(&snapshot->source, "threads", error);
}

static bool read_notes(struct snapshot *snapshot, struct error *error)
{
    const struct core *core = snapshot->core;
    bool read = (snapshot->threads = room_for(core, NOTE_THREAD, sizeof *snapshot->threads)) &&
                (snapshot->flushed = room_for(core, NOTE_THREAD, sizeof *snapshot->flushed)) &&
                (snapshot->modules = room_for(core, NOTE_MODULE, sizeof *snapshot->modules)) &&
                (snapshot->operands = room_for(core, NOTE_OPERAND, sizeof *snapshot->operands)) &&
                (snapshot->libraries = room_for(core, NOTE_LIBRARY, sizeof *snapshot->libraries)) &&
                (snapshot->ram = room_for(core, NOTE_RAM, sizeof *snapshot->ram));
    for (size_t i = 1; read && i < core->own_note_count; i++)
        read = read_note(snapshot, &core->own_notes[i]);
    if (!read)
        return error_no_memory(error);
    warnings_append(&snapshot->source.lasting_warnings, &core->source.lasting_warnings);
    return check_threads(snapshot, error);
}

struct source *snapshot_open(struct core *core, struct error *error)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot) {
        source_free(&core->source);
        error_no_memory(error);
        return NULL;
    }
    snapshot->core = core;
    source_init(&snapshot->source, &methods, core->source.name);
    if (read_header(snapshot, error) && read_notes(snapshot, error))
        return &snapshot->source;
    source_free(&snapshot->source);
    return NULL;
}

const struct elf_operand *snapshot_operands(const struct source *source, size_t *count)
{
    const struct snapshot *snapshot = (const struct snapshot *)source;
    *count = snapshot->operand_count;
    return snapshot->operands;
}

const char *snapshot_sysroot(const struct source *source)
{
    return ((const struct snapshot *)source)->sysroot;
}

bool snapshot_settle(struct source *source, const struct arch *expected, bool is_microcontroller,
                     const char *origin, struct error *error)
{
    struct snapshot *snapshot = snapshot_of(source);
    struct core *core = snapshot->core;
    core->source.traits = source->traits;
    is_microcontroller |= (snapshot->flags & HEADER_MICROCONTROLLER) != 0;
    if (!core_agree_on_arch(core, expected, is_microcontroller, origin, error))
        return false;
    source->arch = core->source.arch;
    return source->policy.ram_count > 0 ||
           policy_declare_ram(&source->policy, snapshot->ram, snapshot->ram_count) ||
           error_no_memory(error);
}
