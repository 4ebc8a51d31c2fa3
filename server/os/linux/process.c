#include "server/os/linux/process.h"

#include "server/source/physical.h"

#include <elf.h>
#include <stdlib.h>

enum { KEPT_LIMIT = 256, SMALLEST_PAGE = 4096, LARGEST_PAGE = 1 << 18 };

static void free_process(struct process *process)
{
    space_close(&process->space);
    free(process);
}

static void forget_files(struct kernel *kernel)
{
    struct target_module **files = kernel->files.items;
    for (; kernel->files.count > 0; kernel->files.count--)
        module_release(files[kernel->files.count - 1]);
}

void processes_free(struct kernel *kernel)
{
    struct process **processes = kernel->processes.items;
    for (size_t i = 0; i < kernel->processes.count; i++)
        free_process(processes[i]);
    forget_files(kernel);
    free(processes);
    free(kernel->files.items);
    json_decref(kernel->process_index);
    kernel->processes = kernel->files = (struct array){0};
    kernel->process_index = NULL;
}

void processes_begin_stop(struct kernel *kernel, bool is_sampled)
{
    kernel->is_sampled = is_sampled;
    forget_files(kernel);
    /* Nothing tells of a process that has ended, so they pile up. */
    if (kernel->processes.count > KEPT_LIMIT + 2 * kernel->processes_seen)
        processes_free(kernel);
    kernel->processes_seen = 0;
}

/* Each start of a program puts these three in a row. */
static bool read_start(struct guest_reader *reader, uint64_t mm, struct start_facts *start)
{
    enum { EARLIER = 12, LATER = 24 };
    uint64_t pair = 2 * reader->word, at = mm;
    while (at < mm + MM_SIZE &&
           (guest_word(reader, at) != AT_PAGESZ || guest_word(reader, at + pair) != AT_CLKTCK ||
            guest_word(reader, at + 2 * pair) != AT_PHDR))
        at += reader->word;
    *start = (struct start_facts){0};
    if (at >= mm + MM_SIZE)
        return false;
    for (uint64_t entry = at - EARLIER * pair; entry < at + LATER * pair; entry += pair) {
        uint64_t type = guest_word(reader, entry), value = guest_word(reader, entry + reader->word);
        if (type == AT_NULL && entry > at)
            break;
        if (type == AT_SYSINFO_EHDR && value % SMALLEST_PAGE == 0)
            start->vdso = value;
        else if (type == AT_ENTRY && entry > at)
            start->entry = value;
        else if (type == AT_EXECFN && entry > at)
            start->path = value;
    }
    start->page_size = guest_word(reader, at + reader->word);
    start->headers = guest_word(reader, at + 2 * pair + reader->word);
    return start->page_size >= SMALLEST_PAGE && start->page_size <= LARGEST_PAGE;
}

static bool find_root(struct guest_reader *reader, uint64_t pointer, uint64_t *root)
{
    struct stretch rest = {0};
    enum presence presence = ABSENT;
    while (pointer &&
           guest_awaits(reader, presence = physical_locate(reader->source, pointer, &rest)))
        continue;
    *root = rest.physical;
    return presence == PRESENT;
}

/* The program's path ends its stack, but for a null pointer. */
static bool shows_path(struct guest_reader *reader, const struct page_table *table,
                       const struct start_facts *start)
{
    uint8_t end[2 + sizeof(uint64_t)], zeros[sizeof end] = {0};
    uint64_t top = (start->path | (start->page_size - 1)) + 1, size = 2 + reader->word;
    enum presence presence;
    while (guest_awaits(
        reader, presence = physical_peek_through(reader->source, table, top - size, end, size)))
        continue;
    return presence == PRESENT && end[0] > ' ' && memcmp(end + 1, zeros, size - 1) == 0;
}

static bool settle_tables(struct kernel *kernel, struct guest_reader *reader, uint64_t mm,
                          const struct start_facts *start)
{
    enum { ROOT_WITHIN = 320, LEAST_ALIGNMENT = 32 };
    const struct kernel_map *map = &reader->source->map;
    uint64_t *pgd = &kernel->layout.at[MM_PGD];
    if (!layout_knows(&kernel->layout, MM_PGD))
        kernel->process_format.level_count = 0;
    for (uint64_t at = 0; !kernel->process_format.level_count && at < ROOT_WITHIN;
         at += reader->word) {
        uint64_t offset = layout_knows(&kernel->layout, MM_PGD) ? *pgd : at;
        uint64_t pointer = guest_pointer(reader, mm + offset);
        struct page_table table;
        if (pointer % LEAST_ALIGNMENT != 0 || !find_root(reader, pointer, &table.root))
            continue;
        for (size_t i = 0; i < map->format_count && !kernel->process_format.level_count; i++) {
            table.format = map->formats[i];
            if (!shows_path(reader, &table, start))
                continue;
            kernel->process_format = table.format;
            *pgd = offset;
        }
    }
    return kernel->process_format.level_count > 0;
}

/* The top of one process's stack may be swapped out. */
static bool settle_tables_by_any(struct kernel *kernel, struct guest_reader *reader, uint64_t mm,
                                 const struct start_facts *start)
{
    struct start_facts first;
    if (settle_tables(kernel, reader, mm, start))
        return true;
    mm = guest_pointer(reader, kernel->layout.first_task + kernel->layout.at[TASK_MM]);
    return read_start(reader, mm, &first) && settle_tables(kernel, reader, mm, &first);
}

static struct process *known_process(const struct kernel *kernel, uint64_t mm)
{
    const json_t *index = json_object_getn(kernel->process_index, (const char *)&mm, sizeof mm);
    return index ? ((struct process **)kernel->processes.items)[json_integer_value(index)] : NULL;
}

static struct process *add_process(struct kernel *kernel, struct guest_reader *reader, uint64_t mm)
{
    struct process *process = calloc(1, sizeof *process);
    if (!kernel->process_index)
        kernel->process_index = json_object();
    if (!guest_check_memory(reader,
                            process && array_push(&kernel->processes, &process, sizeof(void *)))) {
        free(process);
        return NULL;
    }
    space_init(&process->space, reader->source, kernel->list, process_system_of);
    process->kernel = kernel;
    process->mm = mm;
    json_t *index = json_integer((json_int_t)kernel->processes.count - 1);
    return guest_check_memory(reader,
                              json_object_setn_new_nocheck(kernel->process_index, (const char *)&mm,
                                                           sizeof mm, index) == 0)
               ? process
               : NULL;
}

static struct process *find_process(struct kernel *kernel, struct guest_reader *reader, uint64_t mm,
                                    uint32_t id)
{
    const double presumed_seconds = 1;
    struct process *process = known_process(kernel, mm);
    struct start_facts start;
    struct page_table table;
    if (process && process->seen_at == kernel->list->stop + 1)
        return process;
    if (!read_start(reader, mm, &start) || !settle_tables_by_any(kernel, reader, mm, &start) ||
        !find_root(reader, guest_pointer(reader, mm + kernel->layout.at[MM_PGD]), &table.root))
        return NULL;
    /* The kernel gives the same struct to one process after another. */
    if (!process || process->id != id || memcmp(&start, &process->start, sizeof start) != 0)
        process = add_process(kernel, reader, mm);
    if (!process)
        return NULL;
    table.format = kernel->process_format;
    process->space.table = table;
    process->start = start;
    process->id = id;
    process->seen_at = kernel->list->stop + 1;
    kernel->processes_seen++;
    modules_forget_stop(&process->space.modules);
    if (kernel->is_sampled && task_now() < process->listed_when + presumed_seconds)
        modules_presume_unchanged(&process->space.modules);
    return process;
}

static uint64_t mm_of(const struct kernel *kernel, struct guest_reader *reader,
                      const struct os_task *task)
{
    return task->is_wanted && !task->space
               ? guest_pointer(reader, task->address + kernel->layout.at[TASK_MM])
               : 0;
}

void processes_give_spaces(struct kernel *kernel, struct guest_reader *reader,
                           struct census *census)
{
    if (!layout_knows(&kernel->layout, TASK_MM))
        return;
    do {
        for (size_t i = 0; i < census->count; i++) {
            uint64_t mm = mm_of(kernel, reader, &census->tasks[i]);
            if (mm)
                guest_wish(reader, mm, MM_SIZE / 4);
        }
    } while (guest_fetch(reader));
    for (size_t at = 0; at < census->count; at++) {
        struct os_task *task = &census->tasks[at];
        uint64_t mm = mm_of(kernel, reader, task);
        struct process *process =
            mm ? find_process(kernel, reader, mm, (uint32_t)task->facts.process.value) : NULL;
        if (process)
            task->space = &process->space;
    }
}
