#include "server/source/core.h"

#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "unwind/array.h"
#include "unwind/core_layout.h"
#include "unwind/signal_cause.h"
#include "unwind/value_abi.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static struct core *core_of(struct source *source)
{
    return (struct core *)source;
}

static void free_core(struct source *source)
{
    struct core *core = core_of(source);
    core_file_close(&core->file);
    for (size_t i = 0; i < core->thread_count; i++) {
        free(core->threads[i].status.bytes);
        free(core->threads[i].floats.bytes);
        for (size_t j = 0; j < COUNT_OF(core->threads[i].banks); j++)
            free(core->threads[i].banks[j].bytes);
        free(core->threads[i].signal_info.bytes);
    }
    for (size_t i = 0; i < core->own_note_count; i++)
        free(core->own_notes[i].bytes);
    free(core->segments);
    free(core->threads);
    free(core->listed);
    free(core->auxv.bytes);
    free(core->mappings.bytes);
    free(core->own_notes);
    free(core->libraries);
    free(core);
}

static uint64_t segment_start(const void *segments, size_t index)
{
    return ((const struct core_segment *)segments)[index].address;
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    size_t count = count_starting_by(core->segments, core->segment_count, address, segment_start);
    const struct core_segment *segment = count ? &core->segments[count - 1] : NULL;
    return segment && address - segment->address < segment->size ? segment : NULL;
}

bool core_read(struct core *core, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t at = address + done;
        const struct core_segment *segment = at < address ? NULL : core_segment_at(core, at);
        if (!segment || at - segment->address >= segment->held)
            return false;
        uint64_t within = at - segment->address, left = segment->held - within;
        size_t count = left < size - done ? (size_t)left : size - done;
        if (!core_file_read(&core->file, segment->offset + within, (uint8_t *)bytes + done, count))
            return false;
        done += count;
    }
    return true;
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    (void)fence, (void)reads_ahead;
    return core_read(core_of(source), address, bytes, size) ? PRESENT : ABSENT;
}

static uint64_t thread_id(const void *threads, size_t index)
{
    return (uint64_t)((const struct core_thread *)threads)[index].id;
}

static const struct core_thread *find_thread(const struct core *core, int64_t id)
{
    size_t count = count_starting_by(core->threads, core->thread_count, (uint64_t)id, thread_id);
    return count && core->threads[count - 1].id == id ? &core->threads[count - 1] : NULL;
}

/* `cells` is the offset in the note from which the runs count. */
static bool find_cell(const struct arch *arch, const struct saved_run *runs, const char *names,
                      const struct core_note *note, size_t cells, size_t cell_size,
                      struct span *value)
{
    for (const struct saved_run *run = runs; run && run->count; run++) {
        for (size_t i = 0; i < run->count; i++) {
            size_t at = cells + (run->cell + i * run->step) * cell_size;
            if (at + cell_size <= note->size &&
                word_list_has(names, arch->registers[run->slot + i].name)) {
                *value = (struct span){.bytes = note->bytes + at, .size = cell_size};
                return true;
            }
        }
    }
    return false;
}

static bool find_in_banks(const struct arch *arch, const struct core_thread *thread,
                          const char *names, struct span *value)
{
    const struct core_note notes[] = {thread->status, thread->floats, thread->banks[0],
                                      thread->banks[1]};
    unsigned index;
    const struct register_bank *bank = bank_of_names(arch, names, &index);
    size_t at = bank ? bank->note_offset + index * bank->size : 0;
    for (size_t i = 0; bank && i < COUNT_OF(notes); i++) {
        if (notes[i].type == bank->note && at + bank->size <= notes[i].size) {
            *value = (struct span){.bytes = notes[i].bytes + at, .size = bank->size};
            return true;
        }
    }
    return false;
}

static enum presence peek_register(struct source *source, int64_t id, const char *names,
                                   struct span *value)
{
    const struct arch *arch = source->arch;
    const struct core_thread *thread = find_thread(core_of(source), id);
    bool found = thread && (find_cell(arch, arch->core->status, names, &thread->status,
                                      status_registers_at(arch), arch->word_size, value) ||
                            find_cell(arch, arch->core->floats, names, &thread->floats, 0,
                                      FLOAT_CELL_SIZE, value) ||
                            find_in_banks(arch, thread, names, value));
    return found ? PRESENT : ABSENT;
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    *threads = core_of(source)->listed;
    *count = core_of(source)->thread_count;
    return PRESENT;
}

static enum presence peek_auxv(struct source *source, struct span *auxv)
{
    const struct core_note *note = &core_of(source)->auxv;
    *auxv = (struct span){.bytes = note->bytes, .size = note->size};
    return note->bytes ? PRESENT : ABSENT;
}

static enum presence peek_executable(struct source *source, const char **path)
{
    *path = core_of(source)->executable;
    return *path ? PRESENT : ABSENT;
}

static enum presence peek_libraries(struct source *source, const struct source_library **libraries,
                                    size_t *count)
{
    *libraries = core_of(source)->libraries;
    *count = core_of(source)->library_count;
    return *count ? PRESENT : ABSENT;
}

static enum presence peek_signal(struct source *source, int64_t id, struct signal_info *info)
{
    const struct core_thread *thread = find_thread(core_of(source), id);
    if (!thread)
        return ABSENT;
    struct span bytes = {.bytes = thread->signal_info.bytes, .size = thread->signal_info.size};
    return bytes.bytes && signal_info_parse(source->arch, bytes, info) ? PRESENT : ABSENT;
}

static enum lost_code lost_code_at(struct source *source, uint64_t address)
{
    const struct core_segment *segment = core_segment_at(core_of(source), address);
    if (!segment || !segment->is_executable || address - segment->address < segment->held)
        return LOST_NOTHING;
    uint64_t vdso;
    struct error ignored;
    return source_read_auxv(source, AT_SYSINFO_EHDR, &vdso, &ignored) == READ_OK &&
                   vdso == segment->address
               ? LOST_VDSO
               : LOST_CODE;
}

const struct source_methods core_methods = {
    .free = free_core,
    .peek_memory = peek_memory,
    .peek_register = peek_register,
    .peek_threads = peek_threads,
    .peek_physical = core_peek_physical,
    .dumped_ram_at = core_dumped_ram_at,
    .peek_auxv = peek_auxv,
    .peek_executable = peek_executable,
    .peek_libraries = peek_libraries,
    .peek_signal = peek_signal,
    .lost_code_at = lost_code_at,
};

void core_note_damage(struct core *core, const char *part)
{
    warn(&core->source.lasting_warnings, "badFile",
         "%s has damage in its %s, so threads or frames may be missing", core->source.name, part);
}

struct parsing {
    struct core *core;
    struct error *error;
    bool done;
};

static void parse(void *argument)
{
    struct parsing *job = argument;
    job->done = core_read_headers(job->core, job->error) &&
                core_list_threads(job->core, job->error) && core_list_files(job->core, job->error);
}

struct core *core_open(const char *path, struct error *error)
{
    struct core *core = calloc(1, sizeof *core);
    if (!core) {
        error_no_memory(error);
        return NULL;
    }
    core->file.fd = -1;
    struct source *source = &core->source;
    struct parsing job = {.core = core, .error = error};
    source_init(source, &core_methods, path);
    if (core_file_open(&core->file, path, &source->lasting_warnings, error))
        pool_run(parse, &job);
    if (!job.done) {
        source_free(source);
        return NULL;
    }
    if (!source->traits.is_process && core->own_note_count == 0)
        core_settle_machine(core);
    source->stop.state = TARGET_STOPPED;
    source->stop.reason = STOP_ATTACH;
    source->stop.count = 1;
    return core;
}

bool core_agree_on_arch(struct core *core, const struct arch *expected, bool is_microcontroller,
                        const char *origin, struct error *error)
{
    struct source *source = &core->source;
    if (expected && strcmp(expected->name, core->arch->name) != 0)
        return error_set(error, ERROR_ARCH_MISMATCH,
                         "%s is for %s, but %s is a core of %s; give the target's own file", origin,
                         expected->name, source->name, core->arch->name);
    source->arch = expected ? expected : core->arch;
    if (is_microcontroller && !source->traits.is_process && source->arch->microcontroller)
        source->arch = source->arch->microcontroller;
    return true;
}
