#include "server/os/linux/processors.h"

#include <stdio.h>

enum { QUEUE_SIZE = 6 << 10, CURRENT_WITHIN = 3 };

struct queues {
    uint64_t variable;
    uint64_t offsets; /* the table of each processor's distance from it; 0 with one processor */
    uint64_t idle;    /* the offset of the pointer to the idle task */
};

static uint64_t queue_of(const struct kernel *kernel, struct guest_reader *reader,
                         const struct queues *queues, size_t processor)
{
    uint64_t distance =
        queues->offsets ? guest_word(reader, queues->offsets + processor * reader->word) : 0;
    return arch_wrap(kernel->arch, queues->variable + distance);
}

static bool has_idle_task(const struct kernel *kernel, struct guest_reader *reader,
                          const struct queues *queues, size_t processor)
{
    char name[TASK_NAME_SIZE], expected[32];
    uint64_t task =
        guest_pointer(reader, queue_of(kernel, reader, queues, processor) + queues->idle);
    snprintf(expected, sizeof expected, "swapper/%zu", processor);
    return processor == 0
               ? task == kernel->layout.init_task
               : guest_text(reader, task + kernel->layout.at[TASK_COMM], name, sizeof name) &&
                     strcmp(name, expected) == 0;
}

/* While the processor idles, the pointer to its running task reads the same. That comes first. */
static bool find_idle(const struct kernel *kernel, struct guest_reader *reader,
                      struct queues *queues)
{
    uint64_t queue = queue_of(kernel, reader, queues, 0);
    bool is_found = false;
    for (uint64_t at = 0; guest_is_pointer(reader, queue) && at < QUEUE_SIZE; at += reader->word) {
        if (is_found && at - queues->idle > CURRENT_WITHIN * reader->word)
            break;
        /* The first idle task itself holds such pointers, and so may what follows it. */
        if (queue + at - kernel->layout.init_task < kernel->layout.at[TASK_COMM])
            return false;
        if (guest_word(reader, queue + at) == kernel->layout.init_task) {
            queues->idle = at;
            is_found = true;
        }
    }
    return is_found;
}

static bool is_task(const struct kernel *kernel, struct guest_reader *reader, uint64_t task)
{
    const uint64_t *at = kernel->layout.at;
    uint64_t leader = task ? guest_pointer(reader, task + at[TASK_GROUP_LEADER]) : 0;
    return leader && guest_word(reader, leader + at[TASK_GROUP_LEADER]) == leader &&
           guest_int(reader, leader + at[TASK_PID]) == guest_int(reader, task + at[TASK_PID] + 4);
}

/* Gives how far before the pointer to the idle task that to the running one lies, or 0. */
static uint64_t find_current(const struct kernel *kernel, struct guest_reader *reader,
                             const struct queues *queues)
{
    uint64_t idle = queue_of(kernel, reader, queues, 0) + queues->idle;
    for (uint64_t back = reader->word; back <= CURRENT_WITHIN * reader->word;
         back += reader->word) {
        if (is_task(kernel, reader, guest_pointer(reader, idle - back)))
            return back;
    }
    return 0;
}

/* Gives the offset of the pointer to the running task, or UNKNOWN_OFFSET. */
static uint64_t search(const struct kernel *kernel, struct guest_reader *reader,
                       struct queues *queues)
{
    struct candidates variables, tables = {.count = 1};
    kernel_find_variable(kernel, reader, "runqueues", "idle_task", &variables);
    if (kernel_symbol(kernel, "smp_call_function"))
        kernel_find_variable(kernel, reader, "__per_cpu_offset", "idle_task", &tables);
    for (size_t i = 0; i < tables.count * variables.count && !reader->failed; i++) {
        *queues = (struct queues){.variable = variables.addresses[i % variables.count],
                                  .offsets = tables.addresses[i / variables.count]};
        /* With one processor, the function forms the address of the very pointer. */
        if (!queues->offsets)
            queues->variable -= CURRENT_WITHIN * reader->word;
        bool is_possible = queues->variable != queues->offsets &&
                           (!queues->offsets || guest_word(reader, queues->offsets));
        uint64_t back = is_possible && find_idle(kernel, reader, queues)
                            ? find_current(kernel, reader, queues)
                            : 0;
        if (back)
            return queues->idle - back;
    }
    return UNKNOWN_OFFSET;
}

bool processors_find_queues(struct kernel *kernel, struct guest_reader *reader, size_t count)
{
    struct queues queues;
    if (kernel->queues.count >= count)
        return true;
    uint64_t current = search(kernel, reader, &queues);
    kernel->queues.count = 0;
    for (size_t i = 0; current != UNKNOWN_OFFSET && i < count; i++) {
        uint64_t place = (i == 0 || queues.offsets) && has_idle_task(kernel, reader, &queues, i)
                             ? queue_of(kernel, reader, &queues, i) + current
                             : 0;
        guest_check_memory(reader, array_push(&kernel->queues, &place, sizeof place));
    }
    kernel->queues.count = reader->failed ? 0 : kernel->queues.count;
    return kernel->queues.count > 0;
}
