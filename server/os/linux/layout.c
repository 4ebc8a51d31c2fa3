/* The layout of a task, inferred from three whose contents are known: the first idle task, the task
 * with the id 1, and kthreadd. A rule counts only if exactly one offset meets it. */
#include "server/os/linux/kernel.h"

#include <stdio.h>

enum { LARGEST_TASK = 12 << 10, PARENTS_WITHIN = 1024, CONTEXT_WITHIN = 4096 };
enum { SMALLEST_PAGE = 4096, LARGEST_STACK = 128 << 10, TASKS_ASKED = 24 };

struct inference {
    struct kernel *kernel;
    struct guest_reader *reader;
    struct kernel_layout *layout;
    uint64_t *at;
    uint64_t word;
};

typedef bool rule(const struct inference *inference, uint64_t offset);

static bool infer(const struct inference *inference, enum member member, rule *holds, uint64_t step,
                  uint64_t end)
{
    uint64_t found = UNKNOWN_OFFSET;
    if (layout_knows(inference->layout, member))
        return true;
    for (uint64_t offset = 0; offset < end && !inference->reader->failed; offset += step) {
        if (!holds(inference, offset))
            continue;
        if (found != UNKNOWN_OFFSET)
            return false;
        found = offset;
    }
    inference->at[member] = inference->reader->failed ? UNKNOWN_OFFSET : found;
    return layout_knows(inference->layout, member);
}

static bool is_named(struct guest_reader *reader, uint64_t address, const char *names)
{
    char name[TASK_NAME_SIZE];
    return guest_text(reader, address, name, sizeof name) && word_list_has(names, name);
}

static uint64_t next_task(const struct inference *inference, uint64_t task, uint64_t links)
{
    return guest_pointer(inference->reader, task + links) - links;
}

/* It is its own parent, twice over, and its own leader. */
static uint64_t task_named_at(const struct inference *inference, uint64_t name)
{
    enum { TIMES = 3 };
    for (uint64_t at = (name - PARENTS_WITHIN) & -inference->word; at < name;
         at += inference->word) {
        uint64_t task = guest_pointer(inference->reader, at), times = 0;
        for (uint64_t later = at; at - task < LARGEST_TASK && later < name;
             later += inference->word)
            times += guest_word(inference->reader, later) == task;
        if (times >= TIMES)
            return task;
    }
    return 0;
}

static bool find_init_task(const struct inference *inference)
{
    struct kernel_layout *layout = inference->layout;
    struct candidates found;
    if (layout->init_task)
        return true;
    kernel_find_variable(inference->kernel, inference->reader, "init_task",
                         "show_state_filter current_is_single_threaded", &found);
    if (found.count == 1 && layout_knows(layout, TASK_COMM))
        layout->init_task = found.addresses[0];
    /* The nearest first, since a false one leads far. */
    for (uint64_t offset = 0; offset < LARGEST_TASK && !layout->init_task; offset += 4) {
        for (size_t i = 0; i < found.count && !layout->init_task; i++) {
            uint64_t name = found.addresses[i] + offset;
            if (guest_is_pointer(inference->reader, found.addresses[i]) &&
                is_named(inference->reader, name, "swapper/0 swapper") &&
                (layout->init_task = task_named_at(inference, name)))
                inference->at[TASK_COMM] = name - layout->init_task;
        }
    }
    return layout->init_task != 0;
}

static bool links_tasks(const struct inference *inference, uint64_t offset)
{
    uint64_t idle = inference->layout->init_task, first = next_task(inference, idle, offset);
    return first != idle && guest_pointer(inference->reader, idle + offset + inference->word) &&
           guest_word(inference->reader, first + offset + inference->word) == idle + offset &&
           is_named(inference->reader,
                    next_task(inference, first, offset) + inference->at[TASK_COMM], "kthreadd");
}

static bool holds_ids(const struct inference *inference, uint64_t offset)
{
    const struct kernel_layout *layout = inference->layout;
    const uint64_t tasks[] = {layout->init_task, layout->first_task, layout->thread_maker};
    for (uint32_t id = 0; id < COUNT_OF(tasks); id++) {
        if (guest_int(inference->reader, tasks[id] + offset) != id ||
            guest_int(inference->reader, tasks[id] + offset + 4) != id)
            return false;
    }
    return true;
}

/* A marker lies at its low end, or above a thread_info there. */
static bool is_stack(const struct inference *inference, uint64_t stack)
{
    enum { END_MARKER = 0x57ac6e9d, MARKER_WITHIN = 2048 };
    for (uint64_t at = 0; stack && stack % SMALLEST_PAGE == 0 && at < MARKER_WITHIN;
         at += inference->word) {
        if (guest_word(inference->reader, stack + at) == END_MARKER)
            return true;
    }
    return false;
}

/* One task alone may have such a pointer among its saved registers. */
static bool points_at_stack(const struct inference *inference, uint64_t offset)
{
    uint64_t first = guest_pointer(inference->reader, inference->layout->first_task + offset);
    uint64_t second = guest_pointer(inference->reader, inference->layout->thread_maker + offset);
    return first && first != second && is_stack(inference, second) && is_stack(inference, first);
}

/* Its neighbour is padding, or a saved state. Some of the first tasks sleep, in various ways. */
static bool holds_state(const struct inference *inference, uint64_t offset)
{
    enum { INTERRUPTIBLE = 1, STATE_LIMIT = 1 << 17 };
    uint64_t task = inference->layout->init_task, sleepers = 0;
    if (offset + 8 < inference->at[TASK_STACK] || guest_int(inference->reader, task + offset) != 0)
        return false;
    for (size_t i = 0; i < TASKS_ASKED && sleepers < 2; i++) {
        task = next_task(inference, task, inference->at[TASK_TASKS]);
        uint32_t state = guest_int(inference->reader, task + offset);
        if (state >= STATE_LIMIT)
            return false;
        /* A process may have left anything in the word before, such as a processor's number. */
        sleepers += task != inference->layout->first_task && state & INTERRUPTIBLE;
    }
    return sleepers > 0;
}

/* Only a count of its users lies between. */
static bool holds_flags(const struct inference *inference, uint64_t offset)
{
    const struct kernel_layout *layout = inference->layout;
    return offset == inference->at[TASK_STACK] + inference->word + 4 &&
           guest_int(inference->reader, layout->init_task + offset) & KERNEL_THREAD &&
           guest_int(inference->reader, layout->thread_maker + offset) & KERNEL_THREAD;
}

static bool points_at_leader(const struct inference *inference, uint64_t offset)
{
    const struct kernel_layout *layout = inference->layout;
    return offset > inference->at[TASK_PID] && offset + PARENTS_WITHIN > inference->at[TASK_COMM] &&
           guest_word(inference->reader, layout->init_task + offset) == layout->init_task &&
           guest_word(inference->reader, layout->thread_maker + offset) == layout->thread_maker;
}

/* The head of the threads follows three or four ints. Gives where the task points at those. */
static uint64_t find_signal(const struct inference *inference, uint64_t node)
{
    uint64_t task = inference->layout->thread_maker,
             head = guest_pointer(inference->reader, task + node);
    if (!head || head == task + node ||
        head != guest_word(inference->reader, task + node + inference->word))
        return 0;
    for (uint64_t at = inference->at[TASK_COMM]; at < inference->at[TASK_COMM] + PARENTS_WITHIN;
         at += 4) {
        uint64_t distance = head - guest_pointer(inference->reader, task + at);
        if (at % inference->word == 0 && (distance == 12 || distance == 16))
            return at;
    }
    return 0;
}

static bool links_threads(const struct inference *inference, uint64_t offset)
{
    return offset > inference->at[TASK_GROUP_LEADER] && find_signal(inference, offset);
}

static bool find_threads(const struct inference *inference)
{
    uint64_t *at = inference->at, task = inference->layout->thread_maker;
    if (!infer(inference, TASK_THREAD_NODE, links_threads, inference->word, at[TASK_COMM]))
        return false;
    if (layout_knows(inference->layout, TASK_SIGNAL))
        return true;
    uint64_t signal = find_signal(inference, at[TASK_THREAD_NODE]);
    at[SIGNAL_THREAD_HEAD] = guest_word(inference->reader, task + at[TASK_THREAD_NODE]) -
                             guest_word(inference->reader, task + signal);
    at[TASK_SIGNAL] = signal && !inference->reader->failed ? signal : UNKNOWN_OFFSET;
    return layout_knows(inference->layout, TASK_SIGNAL);
}

static bool read_context_at(const struct kernel *kernel, struct probe *probe, uint64_t place,
                            struct registers *registers)
{
    const struct arch *arch = kernel->arch;
    uint64_t pc, sp;
    if (!arch->kernel->read_context(&probe->attempt, place, registers) ||
        !registers_get(&probe->attempt, registers, arch->pc, &pc) ||
        !registers_get(&probe->attempt, registers, arch->sp, &sp))
        return false;
    registers_set(registers, arch->pc, pc);
    registers_set(registers, arch->sp, sp);
    return true;
}

bool layout_read_context(const struct kernel *kernel, struct probe *probe, uint64_t task,
                         uint64_t stack, struct registers *registers)
{
    const struct kernel_layout *layout = &kernel->layout;
    uint64_t place = (layout->context_is_on_stack ? stack : task) + layout->at[TASK_CONTEXT];
    return read_context_at(kernel, probe, place, registers) &&
           registers->values[kernel->arch->sp] - stack < layout->stack_size &&
           module_holds(kernel->module, registers->values[kernel->arch->pc] & ~UINT64_C(1));
}

/* Gives how far above the low end of kthreadd's stack it was switched out, or 0. */
static uint64_t depth_by_context(const struct inference *inference, uint64_t offset)
{
    const struct kernel *kernel = inference->kernel;
    uint64_t task = inference->layout->thread_maker;
    uint64_t stack = guest_word(inference->reader, task + inference->at[TASK_STACK]);
    uint64_t place = (inference->layout->context_is_on_stack ? stack : task) + offset;
    uint64_t depth =
        guest_word(inference->reader, place + kernel->arch->kernel->context_sp_at) - stack;
    struct probe probe;
    struct registers registers;
    bool is_read;
    if (depth < SMALLEST_PAGE || depth > LARGEST_STACK)
        return 0;
    probe_init(&probe, inference->reader, kernel->module);
    do {
        registers = (struct registers){0};
        is_read = read_context_at(kernel, &probe, place, &registers);
    } while (probe_retries(&probe));
    const char *function =
        is_read ? kernel_function_at(kernel, registers.values[kernel->arch->pc]) : "";
    return strncmp(function, "__schedule", 10) == 0 || strncmp(function, "__switch_to", 11) == 0
               ? depth
               : 0;
}

/* The task's size is not known, and another task follows it. So the first that fits counts. */
static uint64_t search_context(const struct inference *inference, uint64_t end)
{
    for (uint64_t offset = 0; offset < end; offset += inference->word) {
        uint64_t depth = depth_by_context(inference, offset);
        if (depth == 0)
            continue;
        inference->at[TASK_CONTEXT] = offset;
        return depth;
    }
    return 0;
}

/* kthreadd needs little of its stack, whose size is a power of two. */
static bool find_context(const struct inference *inference)
{
    enum { THREAD_INFO_SIZE = 256, KTHREADD_NEEDS = 4096 };
    struct kernel_layout *layout = inference->layout;
    layout->context_is_on_stack = false;
    uint64_t depth = layout_knows(layout, TASK_CONTEXT)
                         ? depth_by_context(inference, inference->at[TASK_CONTEXT])
                         : 0;
    if (depth == 0)
        depth = search_context(inference, inference->at[TASK_COMM] + CONTEXT_WITHIN);
    if (depth == 0) {
        layout->context_is_on_stack = true;
        depth = search_context(inference, THREAD_INFO_SIZE);
    }
    uint64_t size = depth ? UINT64_C(2) << (63 - __builtin_clzll(depth)) : 0;
    layout->stack_size = size - depth < KTHREADD_NEEDS && !inference->reader->failed ? size : 0;
    return layout->stack_size != 0;
}

static struct inference inference_of(struct kernel *kernel, struct guest_reader *reader)
{
    return (struct inference){kernel, reader, &kernel->layout, kernel->layout.at, reader->word};
}

/* Gives what was not found, or NULL. */
static const char *infer_task(const struct inference *inference)
{
    struct kernel_layout *layout = inference->layout;
    uint64_t *at = layout->at, word = inference->word;
    if (!find_init_task(inference))
        return "init_task";
    if (!infer(inference, TASK_TASKS, links_tasks, word, at[TASK_COMM]) ||
        !links_tasks(inference, at[TASK_TASKS]))
        return "the first two tasks, which a kernel in its early boot has yet to make";
    layout->first_task = next_task(inference, layout->init_task, at[TASK_TASKS]);
    layout->thread_maker = next_task(inference, layout->first_task, at[TASK_TASKS]);
    if (!infer(inference, TASK_PID, holds_ids, 4, at[TASK_COMM]) ||
        !holds_ids(inference, at[TASK_PID]))
        return "a task's id";
    if (!infer(inference, TASK_STACK, points_at_stack, word, at[TASK_TASKS]))
        return "a task's stack";
    if (!infer(inference, TASK_STATE, holds_state, 4, at[TASK_STACK]))
        return "a task's state";
    infer(inference, TASK_FLAGS, holds_flags, 4, at[TASK_TASKS]);
    if (!infer(inference, TASK_GROUP_LEADER, points_at_leader, word, at[TASK_COMM]) ||
        !find_threads(inference))
        return "the threads of a process";
    return find_context(inference) ? NULL : "a task's saved registers";
}

bool layout_settle(struct kernel *kernel, struct guest_reader *reader, char problem[160])
{
    struct inference inference = inference_of(kernel, reader);
    if (kernel->layout.stack_size)
        return true;
    const char *lacking = infer_task(&inference);
    if (lacking && layout_ask_file(kernel, reader))
        lacking = infer_task(&inference);
    if (lacking)
        snprintf(problem, 160, "cannot find %s%s", lacking,
                 kernel->has_file ? "" : "; the kernel's vmlinux may help");
    return !lacking;
}

/* Kernel threads have none, and the next member is the same in a process. */
static bool points_at_mm(const struct inference *inference, uint64_t offset)
{
    const struct kernel_layout *layout = inference->layout;
    uint64_t mm = guest_pointer(inference->reader, layout->first_task + offset);
    return offset > inference->at[TASK_TASKS] && mm &&
           mm == guest_word(inference->reader, layout->first_task + offset + inference->word) &&
           guest_word(inference->reader, layout->init_task + offset) == 0 &&
           guest_word(inference->reader, layout->thread_maker + offset) == 0;
}

/* Until Linux 6.1 a cache of mappings follows, whose entries may be equal too. */
bool layout_settle_mm(struct kernel *kernel, struct guest_reader *reader)
{
    struct inference inference = inference_of(kernel, reader);
    for (uint64_t offset = 0;
         !layout_knows(&kernel->layout, TASK_MM) && offset < inference.at[TASK_PID];
         offset += reader->word) {
        if (points_at_mm(&inference, offset) && !reader->failed)
            inference.at[TASK_MM] = offset;
    }
    return layout_knows(&kernel->layout, TASK_MM);
}

/* An id is followed by its namespace. Gives where in a struct pid that is, or 0. */
static uint64_t find_numbers(const struct inference *inference, uint64_t offset)
{
    enum { LARGEST_PID = 384 };
    struct guest_reader *reader = inference->reader;
    uint64_t first = guest_pointer(reader, inference->layout->first_task + offset);
    uint64_t second = guest_pointer(reader, inference->layout->thread_maker + offset);
    if (!first || !second || guest_int(reader, first + PID_LEVEL_AT) != 0)
        return 0;
    for (uint64_t at = 8; at < LARGEST_PID; at += reader->word) {
        uint64_t namespace = guest_pointer(reader, first + at + reader->word);
        if (guest_int(reader, first + at) == 1 && guest_int(reader, second + at) == 2 &&
            namespace && namespace == guest_word(reader, second + at + reader->word))
            return at;
    }
    return 0;
}

/* Four links follow it, then perhaps another, and then that of the threads. */
static bool points_at_pid(const struct inference *inference, uint64_t offset)
{
    uint64_t words = (inference->at[TASK_THREAD_NODE] - offset) / inference->word;
    return (words == 9 || words == 11) && find_numbers(inference, offset);
}

bool layout_settle_pid(struct kernel *kernel, struct guest_reader *reader)
{
    struct inference inference = inference_of(kernel, reader);
    uint64_t *at = inference.at;
    if (!layout_knows(&kernel->layout, PID_NUMBERS) &&
        infer(&inference, TASK_THREAD_PID, points_at_pid, reader->word, at[TASK_THREAD_NODE])) {
        uint64_t numbers = find_numbers(&inference, at[TASK_THREAD_PID]);
        at[PID_NUMBERS] = numbers ? numbers : UNKNOWN_OFFSET;
    }
    return layout_knows(&kernel->layout, PID_NUMBERS);
}
