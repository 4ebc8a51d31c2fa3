/* The tasks of a Linux guest. Each is checked before it is shown. */
#include "server/base/utf8.h"
#include "server/os/linux/linux.h"
#include "server/os/linux/log.h"
#include "server/os/linux/process.h"
#include "server/os/linux/processors.h"
#include "server/os/linux/waits.h"

#include <inttypes.h>

enum { TASK_LIMIT = 1 << 18, SMALLEST_PAGE = 4096 };
/* A thread's id ends in its task's. Each processor has an idle task with the id 0. */
enum { FIRST_THREAD = 10000000, FIRST_IDLE_THREAD = 20000000 };

enum { INTERRUPTIBLE = 1, UNINTERRUPTIBLE = 2, PARKED = 0x40, DEAD = 0x80, NO_LOAD = 0x400 };

/* The first that fits counts. */
static const struct state {
    uint32_t bits;
    const char *name;
    bool is_rest; /* for a kernel thread */
} states[] = {
    {DEAD, "zombie", false},
    {4, "stopped", false},
    {8, "traced", false},
    {PARKED, "parked", true},
    {0x8000, "frozen", false},
    {UNINTERRUPTIBLE | NO_LOAD, "idle", true},
    {UNINTERRUPTIBLE, "uninterruptible", false},
    {INTERRUPTIBLE, "sleeping", true},
    {0, "ready", false},
};

struct listing {
    struct census *census;
    struct kernel *kernel;
    struct guest_reader reader;
    const uint64_t *at;
    json_t *seen; /* by address */
    size_t damaged;
    uint64_t first_damaged;
};

static void wish_for_task(struct listing *listing, uint64_t task)
{
    static const enum member members[] = {TASK_COMM,  TASK_TASKS,       TASK_PID,   TASK_STACK,
                                          TASK_STATE, TASK_THREAD_NODE, TASK_SIGNAL};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        guest_wish(&listing->reader, task + listing->at[members[i]], TASK_NAME_SIZE);
}

static uint64_t member_of(struct listing *listing, uint64_t task, enum member member)
{
    return guest_word(&listing->reader, task + listing->at[member]);
}

/* A process that exits gives up its memory first, and may hang after that. */
static bool is_kernel_thread(struct listing *listing, uint64_t task)
{
    if (!layout_knows(&listing->kernel->layout, TASK_FLAGS))
        return member_of(listing, task, TASK_MM) == 0;
    return guest_int(&listing->reader, task + listing->at[TASK_FLAGS]) & KERNEL_THREAD;
}

static void describe(struct listing *listing, struct os_task *task, uint32_t id, uint32_t process)
{
    const struct state *state = states;
    uint32_t bits = guest_int(&listing->reader, task->address + listing->at[TASK_STATE]);
    while ((bits & state->bits) != state->bits)
        state++;
    bool is_kernels = id != 1 && !(bits & DEAD) && is_kernel_thread(listing, task->address);
    task->facts.state = state->name;
    task->facts.id = known_number(id);
    task->facts.is_idle = is_kernels && state->is_rest;
    if (!is_kernels)
        task->facts.process = known_number(process);
    task->preferred_thread = FIRST_THREAD + (int32_t)id;
    task->stack.start = member_of(listing, task->address, TASK_STACK);
    task->stack.end =
        task->stack.start ? task->stack.start + listing->kernel->layout.stack_size : 0;
    if (bits & DEAD || !task->stack.start)
        task->no_context = "the task has exited, and its parent has not waited for it";
}

/* NULL unless it holds up. */
static struct os_task *add_task(struct listing *listing, uint64_t address)
{
    struct guest_reader *reader = &listing->reader;
    char name[TASK_NAME_SIZE];
    do
        wish_for_task(listing, address);
    while (guest_fetch(reader));
    uint32_t id = guest_int(reader, address + listing->at[TASK_PID]);
    uint32_t process = guest_int(reader, address + listing->at[TASK_PID] + 4);
    uint64_t stack = member_of(listing, address, TASK_STACK);
    uint64_t leader = member_of(listing, address, TASK_GROUP_LEADER);
    if (!guest_text(reader, address + listing->at[TASK_COMM], name, sizeof name) ||
        id > PID_LIMIT || stack % SMALLEST_PAGE != 0 || !guest_is_pointer(reader, leader) ||
        (stack && !guest_is_pointer(reader, stack)) ||
        guest_int(reader, leader + listing->at[TASK_PID]) != process ||
        (leader == address) != (id == process)) {
        if (listing->damaged++ == 0)
            listing->first_damaged = address;
        return NULL;
    }
    /* A profile is of programs, whatever their threads are called. */
    if (listing->census->scope == TASKS_SAMPLED && leader != address)
        guest_text(reader, leader + listing->at[TASK_COMM], name, sizeof name);
    struct os_task *task = census_add(listing->census, address);
    if (!guest_check_memory(reader, task))
        return NULL;
    task->facts.name = arena_text(&listing->census->arena, name);
    describe(listing, task, id, process);
    return task;
}

static bool is_new(struct listing *listing, uint64_t address)
{
    const char *key = (const char *)&address;
    return !json_object_getn(listing->seen, key, sizeof address) &&
           json_object_size(listing->seen) < TASK_LIMIT &&
           guest_check_memory(
               &listing->reader,
               json_object_setn_new_nocheck(listing->seen, key, sizeof address, json_true()) == 0);
}

typedef bool visitor(struct listing *listing, uint64_t task);

/* A task that is damaged elsewhere may still be linked both ways. */
static bool pass_node(struct listing *listing, uint64_t node, uint64_t way, enum member links,
                      visitor *visit)
{
    struct guest_reader *reader = &listing->reader;
    size_t damaged = listing->damaged;
    if (visit(listing, node - listing->at[links]))
        return true;
    uint64_t next = listing->damaged > damaged ? guest_pointer(reader, node + way) : 0;
    return next && guest_pointer(reader, next + reader->word - way) == node;
}

/* The way forward is whole even in the middle of an update. Past a break, the way back serves. */
static void walk_ring(struct listing *listing, uint64_t head, enum member links, visitor *visit)
{
    struct guest_reader *reader = &listing->reader;
    for (uint64_t way = 0; way <= reader->word; way += reader->word) {
        uint64_t node = guest_pointer(reader, head + way);
        while (node && node != head && pass_node(listing, node, way, links, visit))
            node = guest_pointer(reader, node + way);
        if (node == head)
            return;
    }
    if (listing->damaged == 0)
        listing->first_damaged = head;
    listing->damaged += listing->damaged == 0;
}

/* The leader has been added already. */
static bool visit_thread(struct listing *listing, uint64_t task)
{
    if (member_of(listing, task, TASK_GROUP_LEADER) == task)
        return is_new(listing, task + listing->at[TASK_THREAD_NODE]);
    return is_new(listing, task) && add_task(listing, task);
}

static bool visit_leader(struct listing *listing, uint64_t task)
{
    if (!is_new(listing, task) || !add_task(listing, task))
        return false;
    uint64_t head = member_of(listing, task, TASK_SIGNAL) + listing->at[SIGNAL_THREAD_HEAD];
    uint64_t node = task + listing->at[TASK_THREAD_NODE];
    if (guest_word(&listing->reader, node) != head ||
        guest_word(&listing->reader, node + listing->reader.word) != head)
        walk_ring(listing, head, TASK_THREAD_NODE, visit_thread);
    return true;
}

/* In the middle of a switch the queue names the next task, while the stack is the last one's. */
static struct os_task *task_on_stack(struct listing *listing, int64_t thread)
{
    struct source *source = listing->reader.source;
    uint64_t sp;
    enum reading reading =
        source_read_register(source, thread, source->arch->sp, &sp, listing->reader.error);
    listing->reader.failed |= reading == READ_FAILED;
    for (size_t i = 0; reading == READ_OK && i < listing->census->count; i++) {
        struct os_task *task = &listing->census->tasks[i];
        if (sp > task->stack.start && sp <= task->stack.end && !task->is_running)
            return task;
    }
    return NULL;
}

static void mark_running(struct listing *listing, const struct source_thread *threads, size_t count)
{
    struct guest_reader *reader = &listing->reader;
    const uint64_t *queues = listing->kernel->queues.items;
    count = count < listing->kernel->queues.count ? count : listing->kernel->queues.count;
    do {
        for (size_t i = 0; i < count; i++) {
            if (guest_wish(reader, queues[i], reader->word))
                wish_for_task(listing, guest_word(reader, queues[i]));
        }
    } while (guest_fetch(reader));
    for (size_t i = 0; i < count && !reader->failed; i++) {
        uint64_t address = guest_pointer(reader, queues[i]);
        struct os_task *task =
            listing->census->lists_all ? task_on_stack(listing, threads[i].id) : NULL;
        if (!task && address && !(task = census_find(listing->census, address)))
            task = add_task(listing, address);
        if (!task || task->is_running)
            continue;
        task->is_running = true;
        task->processor = (unsigned)i;
        task->facts.state = "running";
        task->facts.is_idle = false;
        if (task->facts.id.value == 0)
            task->preferred_thread = FIRST_IDLE_THREAD + (int32_t)i;
    }
}

static void list_tasks(struct listing *listing)
{
    struct census *census = listing->census;
    struct kernel *kernel = listing->kernel;
    struct guest_reader *reader = &listing->reader;
    const struct source_thread *threads;
    size_t count;
    char problem[160] = "cannot find which task each CPU runs; the kernel's vmlinux may help";
    if (!source_read_threads(census->source, &threads, &count, reader->error)) {
        reader->failed = true;
        return;
    }
    if (census->lists_all)
        layout_ask_file(kernel, reader);
    /* A task that runs has stale registers saved, so none is shown unless those are known. */
    if (!layout_settle(kernel, reader, problem) ||
        !processors_find_queues(kernel, reader,
                                count < PROCESSOR_LIMIT ? count : PROCESSOR_LIMIT)) {
        if (census->lists_all)
            warn(&census->warnings, "noTasks", "Linux runs, but its tasks are not shown: %s",
                 problem);
        return;
    }
    layout_settle_mm(kernel, reader);
    if (census->lists_all)
        walk_ring(listing, kernel->layout.init_task + listing->at[TASK_TASKS], TASK_TASKS,
                  visit_leader);
    mark_running(listing, threads, count);
    if (listing->damaged)
        warn(&census->warnings, "badTask",
             "the kernel's list of tasks is damaged at 0x%" PRIx64 ", so some may be missing",
             listing->first_damaged);
}

static bool list(struct census *census, struct error *error)
{
    struct kernel *kernel = kernel_of(census->modules);
    struct listing listing = {census, kernel, guest_reader_of(census->source, error),
                              kernel->layout.at, .seen = json_object()};
    census->switch_code = kernel->switch_code;
    processes_begin_stop(kernel, census->scope == TASKS_SAMPLED);
    list_tasks(&listing);
    json_decref(listing.seen);
    if (census->scope == TASKS_SAMPLED)
        census->constants = &kernel->constants;
    else
        log_read_trouble(kernel, &listing.reader, census);
    return !listing.reader.failed;
}

static void restore_contexts(struct census *census, struct guest_reader *reader)
{
    const struct kernel *kernel = kernel_of(census->modules);
    struct probe probe;
    bool has_missed;
    probe_init(&probe, reader, kernel->module);
    do {
        has_missed = false;
        for (size_t at = 0; at < census->count; at++) {
            struct os_task *task = &census->tasks[at];
            if (!task->is_wanted || task->is_running || task->context || task->no_context)
                continue;
            struct registers registers = {0}, *kept;
            probe.attempt.missed = false;
            bool is_read =
                layout_read_context(kernel, &probe, task->address, task->stack.start, &registers);
            has_missed |= probe.attempt.missed;
            if (!probe.attempt.missed && !is_read)
                task->no_context = "the task has yet to run, or its saved registers are damaged";
            else if (is_read &&
                     (task->context = kept = arena_array(&census->arena, 1, sizeof *kept)))
                *kept = registers;
        }
    } while (guest_awaits(reader, has_missed ? MISSING : PRESENT));
}

static bool restore(struct census *census, struct error *error)
{
    struct guest_reader reader = guest_reader_of(census->source, error);
    restore_contexts(census, &reader);
    processes_give_spaces(kernel_of(census->modules), &reader, census);
    return !reader.failed;
}

/* While a task loads a program, its registers are still the old one's, and its memory may be the
 * new one's. */
static void cut_at_exec(const struct kernel *kernel, struct walk *walk)
{
    bool is_loading = false;
    for (size_t i = 0; i < walk->count; i++) {
        const struct frame *frame = &walk->frames[i];
        if (frame->pc >= kernel->code.text.start) {
            const char *name = kernel_function_at(kernel, frame_lookup_address(frame));
            is_loading |= strcmp(name, "load_elf_binary") == 0;
        } else if (is_loading && frame[-1].kind == FRAME_EXCEPTION) {
            ending_set(walk_cut(walk, i), END_UNREADABLE,
                       "the kernel was entered from a program that exec is replacing");
        }
    }
}

static bool review(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                   struct error *error)
{
    cut_at_exec(kernel_of(census->modules), walk);
    return waits_review(census, task, walk, is_saved, error);
}

static bool recognise(struct census *census, bool *found, struct error *error)
{
    bool is_known = kernels_update(census->modules, census->source, error);
    *found = is_known && kernel_of(census->modules);
    return is_known;
}

const struct scheduler linux_scheduler = {
    .name = "Linux",
    .longest_name = TASK_NAME_SIZE - 1,
    .has_many_tasks = true,
    .recognise = recognise,
    .list = list,
    .restore = restore,
    .review = review,
};
