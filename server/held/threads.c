/* Pairs the emulator's threads with its CPUs. */
#include "server/base/path.h"
#include "server/held/internal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int by_id(const void *left, const void *right)
{
    const struct held_thread *one = left, *other = right;
    return (one->id > other->id) - (one->id < other->id);
}

struct held_thread *held_find_thread(const struct held *held, int64_t id)
{
    struct held_thread key = {.id = (pid_t)id};
    return key.id == id ? bsearch(&key, held->threads, held->thread_count, sizeof key, by_id)
                        : NULL;
}

/* In a child of fork(), QEMU 7 leaves the parent's id in the one CPU, which stays the first. */
static void adopt_first_cpu(struct held *held, pid_t process)
{
    struct proc_status status;
    for (size_t i = 0; i < held->thread_count; i++) {
        if (held->threads[i].cpu == held->cpus.list || held->threads[i].id == process)
            return;
    }
    if (held->thread_count == held->cpus.count || !proc_status(process, &status))
        return;
    struct held_thread *thread = &held->threads[held->thread_count++];
    *thread = (struct held_thread){.id = process, .cpu = held->cpus.list};
    memcpy(thread->name, status.name, sizeof thread->name);
}

/* QEMU's own threads have no CPU. */
static bool pair_threads(struct held *held, pid_t process, struct error *error)
{
    struct array ids = {0};
    bool listed = proc_threads(process, &ids) ||
                  (errno == ENOMEM ? error_no_memory(error) : cpus_refuse(error, "the threads"));
    for (size_t i = 0; listed && i < ids.count && held->thread_count < held->cpus.count; i++) {
        struct proc_status status;
        struct held_thread *thread = &held->threads[held->thread_count];
        thread->id = ((pid_t *)ids.items)[i];
        if (proc_status(thread->id, &status) &&
            (thread->cpu = cpus_of_thread(&held->cpus, status.own_id))) {
            memcpy(thread->name, status.name, sizeof thread->name);
            held->thread_count++;
        }
    }
    free(ids.items);
    adopt_first_cpu(held, process);
    return listed;
}

/* A thread that has not named itself has the emulator's name, where it would have the program's. */
static void mend_name(struct held_thread *thread, const char *emulator, const char *program)
{
    if (*program && strncmp(thread->name, path_base_name(emulator), strlen("qemu-")) == 0)
        snprintf(thread->name, sizeof thread->name, "%.15s", path_base_name(program));
}

static int by_creation(const void *left, const void *right)
{
    const struct held_thread *one = left, *other = right;
    return (one->cpu > other->cpu) - (one->cpu < other->cpu);
}

bool held_list_threads(struct held *held, const struct hold *hold, const char *emulator,
                       struct error *error)
{
    if (!(held->threads = calloc(held->cpus.count, sizeof *held->threads)) ||
        !(held->listed = calloc(held->cpus.count, sizeof *held->listed)))
        return error_no_memory(error);
    if (!pair_threads(held, hold->process, error))
        return false;
    size_t count = held->thread_count;
    qsort(held->threads, count, sizeof *held->threads, by_creation);
    for (size_t i = 0; i < count; i++) {
        held->listed[i].id = held->threads[i].id;
        mend_name(&held->threads[i], emulator, held->guest.path);
    }
    qsort(held->threads, count, sizeof *held->threads, by_id);
    for (size_t i = 0; i < count; i++)
        held->listed[i].name = held_find_thread(held, held->listed[i].id)->name;
    if (count == 0 || (hold->signal && !held_find_thread(held, hold->thread)))
        return cpus_refuse(error, "the thread");
    held->source.stopped_thread = hold->signal ? hold->thread : held->listed[0].id;
    return true;
}
