#include "server/held/filter.h"
#include "server/held/internal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void free_held(struct source *source)
{
    struct held *held = held_of(source);
    twin_close(&held->twin);
    memory_close(&held->memory);
    arena_free(&held->registers);
    free(held->cpus.list);
    free(held->threads);
    free(held->listed);
    free(held);
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    (void)fence;
    struct held *held = held_of(source);
    uint64_t last = address + size - (size > 0), place = held->guest.base + address;
    if (last < address || last != arch_wrap(source->arch, last) || place < address)
        return ABSENT;
    if (reads_ahead)
        held_note_stack_read(held, place);
    return memory_read(&held->memory, place, bytes, size) ||
                   (held_remap(held, (pid_t)source->stopped_thread) &&
                    memory_read(&held->memory, place, bytes, size))
               ? PRESENT
               : ABSENT;
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    *threads = held_of(source)->listed;
    *count = held_of(source)->thread_count;
    return PRESENT;
}

static enum presence peek_auxv(struct source *source, struct span *auxv)
{
    const struct guest *guest = &held_of(source)->guest;
    *auxv = (struct span){.bytes = guest->auxv, .size = guest->auxv_size};
    return PRESENT;
}

static enum presence peek_executable(struct source *source, const char **path)
{
    *path = held_of(source)->guest.path;
    return **path ? PRESENT : ABSENT;
}

static enum presence peek_signal(struct source *source, int64_t id, struct signal_info *info)
{
    struct held *held = held_of(source);
    return id == source->stopped_thread && *source->stop.signal &&
                   guest_find_fault(&held->guest, &held->memory, held_find_thread(held, id)->cpu,
                                    source->stop.signal, info)
               ? PRESENT
               : ABSENT;
}

/* The program may have been rebuilt while it ran. Whoever asks compares the file with memory. */
static bool read_file(struct source *source, struct source_file *file, struct error *error)
{
    const struct held *held = held_of(source);
    struct stat status;
    bool wanted;
    if (strcmp(file->path, held->guest.path) != 0 || fstat(held->program_file, &status) != 0 ||
        (uint64_t)status.st_size > file->size_limit)
        return true;
    file->stated_size = (uint64_t)status.st_size;
    file->modified = (uint64_t)status.st_mtime;
    if (!file->is_wanted(file, &wanted, error))
        return false;
    if (!wanted)
        return true;
    file->size = (size_t)status.st_size;
    uint8_t *bytes = malloc(file->size + 1);
    if (!bytes)
        return error_no_memory(error);
    if (pread(held->program_file, bytes, file->size, 0) == status.st_size)
        file->bytes = bytes;
    else
        free(bytes);
    return true;
}

static const struct source_methods held_methods = {
    .free = free_held,
    .peek_memory = peek_memory,
    .peek_register = held_peek_register,
    .peek_threads = peek_threads,
    .fetch = held_fetch,
    .peek_auxv = peek_auxv,
    .peek_executable = peek_executable,
    .peek_signal = peek_signal,
    .read_file = read_file,
    .write_register = held_write_register,
};

static void describe_stop(struct source *source, const struct hold *hold)
{
    source->traits = (struct source_traits){.is_process = true, .emulates_kernel = true};
    source->stop = (struct stop){.state = TARGET_STOPPED,
                                 .reason = hold->signal ? STOP_SIGNAL : STOP_TIMEOUT,
                                 .count = 1,
                                 .thread = source->stopped_thread,
                                 .host_signal = hold->signal};
    if (hold->signal)
        snprintf(source->stop.signal, sizeof source->stop.signal, "%s",
                 filter_signal_name(hold->signal));
    if (hold->unsettled)
        warn(&source->lasting_warnings, "timeout",
             "%u of the threads did not stop in time, so their stacks may be wrong",
             hold->unsettled);
}

bool held_refuse_stop(int failure, struct error *error)
{
    if (failure == ENOMEM)
        return error_no_memory(error);
    return error_set(error, ERROR_UNSUPPORTED, "cannot stop the emulator's threads: %s%s",
                     strerror(failure),
                     failure == EPERM ? ", as under a tracer or where ptrace is barred" : "");
}

struct held *held_open(const struct hold *hold, int program_file, struct error *error)
{
    char emulator[PATH_MAX];
    if (hold->failure) {
        held_refuse_stop(hold->failure, error);
        return NULL;
    }
    struct held *held = calloc(1, sizeof *held);
    if (!held) {
        error_no_memory(error);
        return NULL;
    }
    snprintf(held->name, sizeof held->name, "/proc/%d", hold->process);
    held->process = hold->process;
    held->program_file = program_file;
    source_init(&held->source, &held_methods, held->name);
    if (!memory_open(&held->memory, hold->thread, false, error) ||
        !(proc_is_emulator(hold->thread, emulator) || cpus_refuse(error, "the program")) ||
        !cpus_find(&held->cpus, &held->memory, emulator, error) ||
        !guest_find(&held->guest, &held->memory, held->cpus.list, emulator, error) ||
        !held_list_threads(held, hold, emulator, error)) {
        source_free(&held->source);
        return NULL;
    }
    held->source.arch = held->guest.arch;
    describe_stop(&held->source, hold);
    return held;
}

struct source *held_source(struct held *held)
{
    return &held->source;
}

const struct guest *held_guest(const struct held *held)
{
    return &held->guest;
}

bool held_pair(struct held *held, struct stub *twin, pid_t process, struct error *error)
{
    return twin_open(&held->twin, twin, process, &held->cpus, error);
}
