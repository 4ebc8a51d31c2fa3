/* What is relied on is the same in QEMU 7.2 and 10:
 *
 *     cpus_queue ──▶ CPU ──▶ class ──▶ type { name, class size, object size }
 *         ▲          { next, back }──▶ the next CPU
 *         └─────────────────┘
 *                    { opaque } ──▶ TaskState { tid, ..., info, bprm, fault, signals }
 *
 * `info` and `bprm` point to variables of main(). */
#include "server/held/cpus.h"

#include <stdlib.h>
#include <string.h>

enum {
    DATA_LIMIT = 16 << 20,
    OBJECT_SIZE_LIMIT = 4 << 20,
    TASK_LINK_RANGE = 512, /* from the list's links */
    IMAGE_LINK_RANGE = 1024,
    CPU_LIMIT = 1 << 16,
};

bool cpus_refuse(struct error *error, const char *what_is_missing)
{
    return error_set(error, ERROR_UNSUPPORTED, "cannot find %s in this QEMU's memory",
                     what_is_missing);
}

static bool is_writable(const struct memory *memory, uint64_t address)
{
    const struct mapping *mapping = memory_mapping_at(memory, address);
    return mapping && mapping->writable && address % HOST_WORD == 0;
}

/* Notes its model and size, if it is one. */
static bool is_cpu(struct cpus *cpus, struct memory *memory, uint64_t object)
{
    static const char suffix[] = "-cpu";
    uint64_t type = memory_word(memory, memory_word(memory, object));
    uint64_t size = type ? memory_word(memory, type + 2 * (uint64_t)HOST_WORD) : 0;
    if (size == 0 || size > OBJECT_SIZE_LIMIT ||
        !memory_read(memory, memory_word(memory, type), cpus->model, sizeof cpus->model))
        return false;
    cpus->object_size = (size_t)size;
    size_t length = strnlen(cpus->model, sizeof cpus->model);
    return length < sizeof cpus->model && length > strlen(suffix) &&
           strcmp(cpus->model + length - strlen(suffix), suffix) == 0;
}

/* The offset of an object's link to the next, if `head` holds the first; otherwise 0. */
static size_t find_link(struct cpus *cpus, struct memory *memory, uint64_t head)
{
    uint64_t object = memory_word(memory, head);
    if (!is_writable(memory, object) || *memory_mapping_at(memory, object)->name == '/' ||
        !is_cpu(cpus, memory, object))
        return 0;
    for (size_t at = HOST_WORD; at + HOST_WORD < cpus->object_size; at += HOST_WORD) {
        if (memory_word(memory, object + at + HOST_WORD) == head)
            return at;
    }
    return 0;
}

/* The list's head is a zeroed variable, so it may lie in the mapping after the file's last. */
static bool is_emulator_data(const struct memory *memory, size_t index, const char *emulator)
{
    const struct mapping *mapping = &memory->mappings[index];
    return mapping->writable && (strcmp(mapping->name, emulator) == 0 ||
                                 (index > 0 && mapping[-1].end == mapping->start &&
                                  mapping[-1].writable && strcmp(mapping[-1].name, emulator) == 0));
}

static size_t find_head(struct cpus *cpus, struct memory *memory, const char *emulator,
                        uint64_t *head)
{
    for (size_t i = memory->count; i-- > 0;) {
        const struct mapping *data = &memory->mappings[i];
        if (!is_emulator_data(memory, i, emulator))
            continue;
        for (*head = data->start; *head < data->end && *head - data->start < DATA_LIMIT;
             *head += HOST_WORD) {
            size_t link = find_link(cpus, memory, *head);
            if (link)
                return link;
        }
    }
    return 0;
}

static bool points_to_stack(struct memory *memory, uint64_t address)
{
    const struct mapping *mapping = memory_mapping_at(memory, memory_word(memory, address));
    return mapping && strcmp(mapping->name, "[stack]") == 0;
}

static bool find_task_links(struct memory *memory, uint64_t object, size_t link,
                            struct task_links *links)
{
    size_t first = link + 2 * (size_t)HOST_WORD;
    for (links->task = first; links->task < first + TASK_LINK_RANGE; links->task += HOST_WORD) {
        uint64_t task = memory_word(memory, object + links->task);
        /* An empty list points into its own object. */
        if (!is_writable(memory, task) || task - object < first + TASK_LINK_RANGE)
            continue;
        for (links->image = 0; links->image < IMAGE_LINK_RANGE; links->image += HOST_WORD) {
            if (points_to_stack(memory, task + links->image) &&
                points_to_stack(memory, task + links->image + HOST_WORD))
                return true;
        }
    }
    return false;
}

static bool add_cpu(struct cpus *cpus, struct memory *memory, uint64_t object,
                    const struct task_links *links)
{
    struct cpu *list = array_with_room(cpus->list, cpus->count, &cpus->capacity, sizeof *list);
    if (!list)
        return false;
    cpus->list = list;
    struct cpu *cpu = &list[cpus->count++];
    uint64_t task = memory_word(memory, object + links->task);
    *cpu = (struct cpu){.object = object,
                        .task = task,
                        .image = memory_word(memory, task + links->image),
                        .signals = task + links->image + 2 * (uint64_t)HOST_WORD};
    memory_read(memory, task, &cpu->thread, sizeof cpu->thread);
    return true;
}

bool cpus_list(struct cpus *cpus, struct memory *memory, struct error *error)
{
    uint64_t object = memory_word(memory, cpus->head), class = memory_word(memory, object);
    for (cpus->count = 0; object; object = memory_word(memory, object + cpus->link)) {
        if (memory_word(memory, object) != class || cpus->count == CPU_LIMIT)
            return cpus_refuse(error, "the end of the list of threads");
        if (!add_cpu(cpus, memory, object, &cpus->links))
            return error_no_memory(error);
    }
    return true;
}

bool cpus_find(struct cpus *cpus, struct memory *memory, const char *emulator, struct error *error)
{
    *cpus = (struct cpus){0};
    cpus->link = find_head(cpus, memory, emulator, &cpus->head);
    if (!cpus->link ||
        !find_task_links(memory, memory_word(memory, cpus->head), cpus->link, &cpus->links))
        return cpus_refuse(error, "the list of threads");
    return cpus_list(cpus, memory, error);
}

const struct cpu *cpus_of_thread(const struct cpus *cpus, pid_t own_id)
{
    for (size_t i = 0; i < cpus->count; i++) {
        if (cpus->list[i].thread == own_id)
            return &cpus->list[i];
    }
    return NULL;
}
