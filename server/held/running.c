/* An emulator that runs on, as a source. It shows one thread, as the last glimpse caught it. */
#include "server/held/internal.h"

#include <string.h>
#include <unistd.h>

enum { STATE_SIZE = 16 << 10, FIRST_DEPTH = 32 << 10 };
/* A thread that is ending is refused too. */
enum { REFUSAL_LIMIT = 8 };

/* QEMU's CPUState begins with a device, and then:
 *
 *     { [class,] [cores = 1,] threads = 1, thread, thread id, running }
 *
 * The class is there from 7.1 on, and the cores are before 10. */
static bool find_running_flag(struct twin *twin, struct cpu_layout *layout)
{
    for (size_t i = 2; (i + 3) * HOST_WORD < twin->state_at; i++) {
        int counts[2];
        memcpy(counts, &twin->words[i], sizeof counts);
        if (counts[0] != 1 || (counts[1] != 1 && twin->words[i - 1] != twin->words[0]))
            continue;
        size_t size = counts[1] == 1 ? sizeof counts : HOST_WORD;
        layout->running_at = i * HOST_WORD + size + HOST_WORD + sizeof(int);
        return ((const uint8_t *)twin->words)[layout->running_at] == 0;
    }
    return false;
}

/* Where registers come in windows, QEMU keeps a pointer to the present one. */
static bool find_window(const struct twin *twin, struct cpu_layout *layout)
{
    enum { WINDOW_WORDS = 16 };
    for (size_t i = twin->state_at / HOST_WORD; i < layout->size / HOST_WORD; i++) {
        uint64_t distance = twin->object + layout->sp_at - twin->own[i];
        if (distance < WINDOW_WORDS * layout->word_size) {
            layout->window_at = i * HOST_WORD;
            layout->sp_at = (size_t)distance;
            return true;
        }
    }
    return false;
}

bool held_follow(struct held *held, struct glimpser glimpser, struct error *error)
{
    struct twin *twin = &held->twin;
    const struct arch *arch = held->guest.arch;
    struct cpu_layout layout = {.word_size = arch->word_size, .base = held->guest.base};
    if (!twin_locate(twin, arch->sp, &layout.sp_at, error))
        return false;
    /* What a walk needs comes first. The twin keeps its own state for the rest. */
    if (twin->size > twin->state_at + STATE_SIZE)
        twin->size = twin->state_at + STATE_SIZE;
    layout.size = twin->size;
    if (layout.size > GLIMPSE_OBJECT_LIMIT || !find_running_flag(twin, &layout) ||
        (arch->windows && !find_window(twin, &layout)))
        return cpus_refuse(error, "the state of a running thread");
    glimpser.glimpse->layout = layout;
    glimpser.glimpse->depth = FIRST_DEPTH;
    held->glimpser = glimpser;
    held->source.stop = (struct stop){.state = TARGET_RUNNING};
    return true;
}

pid_t held_process(const struct held *held)
{
    return held->process;
}

bool held_remap(struct held *held, pid_t thread)
{
    struct error ignored;
    bool is_due = held->glimpser.glimpse && !held->has_fresh_map;
    held->has_fresh_map = true;
    return is_due && memory_map(&held->memory, thread, &ignored);
}

void held_note_stack_read(struct held *held, uint64_t address)
{
    struct glimpse *glimpse = held->glimpser.glimpse;
    while (glimpse && address - glimpse->stack_at < GLIMPSE_STACK_LIMIT &&
           address - glimpse->stack_at >= glimpse->depth)
        glimpse->depth *= 2;
}

/* NULL for a thread of QEMU's own, and for one that is just starting or ending. */
static const struct cpu *find_cpu(struct held *held, pid_t thread)
{
    struct error ignored;
    const struct cpu *cpu = cpus_of_thread(&held->cpus, thread);
    if (cpu)
        return cpu;
    held_remap(held, thread);
    cpus_list(&held->cpus, &held->memory, &ignored);
    return cpus_of_thread(&held->cpus, thread);
}

/* Our descriptor stays with the memory that it was opened on. */
static bool has_called_exec(const struct held *held, pid_t thread)
{
    char byte, path[PATH_MAX];
    if (pread(held->memory.fd, &byte, 1, (off_t)held->cpus.head) != 0)
        return false;
    proc_is_emulator(thread, path);
    return *path != '\0';
}

static void show(struct held *held, const struct glimpse *glimpse)
{
    held->memory.copies[0] = (struct span){
        .bytes = glimpse->object, .size = glimpse->layout.size, .address = glimpse->cpu.object};
    held->memory.copies[1] = (struct span){
        .bytes = glimpse->stack, .size = glimpse->stack_size, .address = glimpse->stack_at};
    held->threads[0] = (struct held_thread){.id = glimpse->cpu.thread, .cpu = &glimpse->cpu};
    held->listed[0] = (struct source_thread){.id = glimpse->cpu.thread};
    held->thread_count = 1;
    held->source.stopped_thread = glimpse->cpu.thread;
    held->adopted = NULL;
    arena_free(&held->registers);
    held->registers = (struct arena){0};
}

bool held_glance(struct held *held, pid_t thread, bool *is_seen, double *halted_seconds,
                 struct error *error)
{
    struct glimpse *glimpse = held->glimpser.glimpse;
    *is_seen = false;
    *halted_seconds = 0;
    if (has_called_exec(held, thread))
        return error_set(error, ERROR_DISCONNECTED, "the program has called exec");
    held->has_fresh_map = false;
    memory_forget(&held->memory);
    const struct cpu *cpu = find_cpu(held, thread);
    if (!cpu)
        return true;
    glimpse->cpu = *cpu;
    glimpse->is_taken = false;
    glimpse->failure = 0;
    glimpse->halted_seconds = 0;
    if (!held->glimpser.ask(held->glimpser.context, error))
        return false;
    held->refusals = glimpse->halted_seconds > 0 ? 0 : held->refusals + (glimpse->failure != 0);
    if (held->refusals > REFUSAL_LIMIT)
        return held_refuse_stop(glimpse->failure, error);
    *halted_seconds = glimpse->halted_seconds;
    if ((*is_seen = glimpse->is_taken))
        show(held, glimpse);
    return true;
}
