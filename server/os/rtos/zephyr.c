/* Zephyr. Its threads are chained only on request, and a wait queue does not say whose it is. */
#include "server/os/rtos/stacks.h"

#include "unwind/array.h"

/* clang-format off */
#define SECTION(type) "_" type "_list_start", "_" type "_list_end"
enum { THREAD_ENTRY, KERNEL, OFFSETS, OLD_OFFSETS, SECTIONS };
static const char *const symbols[] = {
    "z_thread_entry", "_kernel", "_kernel_thread_info_offsets", "_kernel_openocd_offsets",
    SECTION("k_mutex"), SECTION("k_sem"), SECTION("k_msgq"), SECTION("k_queue"), SECTION("k_fifo"),
    SECTION("k_event"), SECTION("k_condvar"), SECTION("k_mem_slab"), SECTION("k_stack"),
    SECTION("k_timer"), NULL};

static const char mutex[] = "mutex";

/* In the order of those sections, which hold the objects that macros define. */
static const char *const kinds_by_section[] = {
    mutex, "semaphore", "message queue", "queue", "queue", "event", "condition", "memory slab",
    "stack", "timer"};

/* Any other is told by the function that waits, unless that has left by a tail call. */
static const char waiters[] =
    "z_impl_k_mutex_lock z_impl_k_sem_take z_impl_k_msgq_get z_impl_k_msgq_put z_impl_k_queue_get "
    "k_event_wait_internal z_impl_k_condvar_wait k_mem_slab_alloc z_impl_k_stack_pop "
    "z_impl_k_timer_status_sync z_impl_k_thread_join z_impl_k_poll";
static const char *const kinds_by_waiter[] = {
    mutex, "semaphore", "message queue", "message queue", "queue", "event", "condition",
    "memory slab", "stack", "timer", "thread", "poll"};

#define THREAD(path) {"k_thread", path}
enum { CPUS, THREADS, CHOSEN, CPU, CURRENT, BLOCK, NEXT, STATE, PRIORITY, PENDED_ON, TIMEOUT, NAME,
       STACK, STACK_SIZE, SP, PSP, OWNER };
static const struct member members[] = {
    {"z_kernel", "cpus"}, {"z_kernel", "threads"}, {"z_kernel", "ready_q.cache"}, {"_cpu", ""},
    {"_cpu", "current"}, THREAD(""), THREAD("next_thread"), THREAD("base.thread_state"),
    THREAD("base.prio"), THREAD("base.pended_on"), THREAD("base.timeout.node.next"), THREAD("name"),
    THREAD("stack_info.start"), THREAD("stack_info.size"), THREAD("callee_saved.sp"),
    THREAD("callee_saved.psp"), {"k_mutex", "owner"}, {0}};
/* clang-format on */

/* The third is "not started" up to version 4.0, and "sleeping" from then on. */
enum { DUMMY = 1, PENDING = 2, ASLEEP = 4, DEAD = 8, SUSPENDED = 16 };
enum { CPU_LIMIT = 32 };

static const char sleeping[] = "sleeping", suspended[] = "suspended", wait_queue[] = "wait queue";

static const char starters[] = "z_thread_entry z_thread_entry_wrapper z_riscv_thread_start";

/* The table that CONFIG_DEBUG_THREAD_INFO adds for debuggers. */
static bool read_offsets(struct inquiry *inquiry)
{
    enum {
        AT_CURRENT = 1,
        AT_THREADS,
        AT_NEXT = 4,
        AT_STATE,
        AT_OPTIONS,
        AT_PRIORITY,
        AT_SP,
        AT_NAME,
        AT_ARCH,
        ENTRIES
    };
    enum { NAME_SIZE = 32, OFFSET_LIMIT = 8192 };
    const struct object *table =
        symbol_of(inquiry, symbol_of(inquiry, OFFSETS)->name ? OFFSETS : OLD_OFFSETS);
    uint64_t word = word_size_of(inquiry), at[ENTRIES];
    for (size_t i = 0; i < ENTRIES; i++)
        at[i] = inquire_word(inquiry, table->address + i * word);
    if (table->size < ENTRIES * word || inquiry->attempt.missed || at[0] != 1 ||
        at[AT_ARCH] > OFFSET_LIMIT)
        return false;
    set_member(inquiry, CURRENT, at[AT_CURRENT], word);
    set_member(inquiry, THREADS, at[AT_THREADS], word);
    set_member(inquiry, NEXT, at[AT_NEXT], word);
    set_member(inquiry, STATE, at[AT_STATE], 1);
    set_member(inquiry, PRIORITY, at[AT_PRIORITY], 1);
    set_member(inquiry, NAME, at[AT_NAME], NAME_SIZE);
    set_member(inquiry, BLOCK, 0, at[AT_ARCH] + word);
    if (at[AT_SP] < OFFSET_LIMIT)
        set_member(inquiry, SP, at[AT_SP], word);
    /* It lies between a node of two links and the options. */
    if (at[AT_OPTIONS] == 3 * word)
        set_member(inquiry, PENDED_ON, 2 * word, word);
    return true;
}

static void set_wait_kind(struct inquiry *inquiry, struct os_task *task, const char *kind)
{
    struct wait_facts *wait = &task->facts.waits_on;
    uint64_t to_owner =
        has_member(inquiry, OWNER) ? offset_of(inquiry, OWNER) : 2 * word_size_of(inquiry);
    uint64_t holder = kind == mutex ? inquire_word(inquiry, wait->address + to_owner) : 0;
    if (kind == mutex && inquiry->attempt.missed)
        return;
    wait->kind = kind;
    task->holder = holder;
}

static void read_wait(struct inquiry *inquiry, struct os_task *task, bool times_out)
{
    uint64_t queue = inquire_member(inquiry, task->address, PENDED_ON);
    task->facts.waits_on =
        (struct wait_facts){.kind = wait_queue, .address = queue, .times_out = times_out};
    for (unsigned i = 0; i < COUNT_OF(kinds_by_section); i++) {
        const struct object *edges = symbol_of(inquiry, SECTIONS + 2 * i);
        if (edges->name &&
            range_holds((struct address_range){edges[0].address, edges[1].address}, queue))
            set_wait_kind(inquiry, task, kinds_by_section[i]);
    }
}

/* Older versions suspend a thread that sleeps. */
static const char *name_state(uint64_t bits, bool times_out)
{
    if (bits & DEAD)
        return "dead";
    if (bits & SUSPENDED)
        return times_out && !(bits & (PENDING | ASLEEP)) ? sleeping : suspended;
    return bits & PENDING ? "blocked" : bits & ASLEEP ? sleeping : "ready";
}

static struct os_task *add_thread(struct inquiry *inquiry, uint64_t address)
{
    struct os_task *task = rtos_add(inquiry, address);
    if (!task)
        return NULL;
    struct rtos_task *own = rtos_task_of(task);
    uint64_t bits = inquire_member(inquiry, address, STATE),
             name = address + offset_of(inquiry, NAME);
    uint64_t size = inquire_member(inquiry, address, STACK_SIZE);
    bool times_out = inquire_member(inquiry, address, TIMEOUT) != 0;
    own->block_size = size_of(inquiry, BLOCK);
    task->stack.start = inquire_member(inquiry, address, STACK);
    if (has_member(inquiry, STACK) &&
        (!size || !task->stack.start || !inquiry_may_read(inquiry, task->stack.start, size))) {
        rtos_note_smashed(inquiry, task);
        return task;
    }
    if (size)
        stacks_set_size(task, size);
    own->saved_sp = inquire_member(inquiry, address, has_member(inquiry, PSP) ? PSP : SP);
    own->name = (struct address_range){name, name + size_of(inquiry, NAME)};
    task->facts.name = inquire_name(inquiry, name, size_of(inquiry, NAME));
    task->facts.state = name_state(bits, times_out);
    task->has_ended = bits & DEAD;
    task->facts.priority = known_number(sign_extend(inquire_member(inquiry, address, PRIORITY), 8));
    if ((bits & (PENDING | DEAD)) == PENDING && inquiry->census->lists_all)
        read_wait(inquiry, task, times_out);
    return task;
}

static bool may_be_thread(const struct inquiry *inquiry, uint64_t address)
{
    return address && address % word_size_of(inquiry) == 0 &&
           inquiry_may_read(inquiry, address, size_of(inquiry, BLOCK));
}

static void read_chain(struct inquiry *inquiry)
{
    if (!has_member(inquiry, THREADS)) {
        rtos_warn(inquiry, "noTasks",
                  "Zephyr was built without its list of threads, so only the running one is shown; "
                  "set CONFIG_THREAD_MONITOR=y");
        return;
    }
    for (uint64_t at = inquire_member(inquiry, symbol_of(inquiry, KERNEL)->address, THREADS); at;
         at = inquire_member(inquiry, at, NEXT)) {
        if (!may_be_thread(inquiry, at) || census_find(inquiry->census, at)) {
            rtos_warn(inquiry, "damagedTasks",
                      "Zephyr's list of threads is broken, so some may be missing; a thread on it "
                      "is overwritten");
            return;
        }
        if (!add_thread(inquiry, at))
            return;
    }
}

/* Where a switch is a call, the next thread is current some time before the last one is saved. */
static struct os_task *thread_on_processor(struct inquiry *inquiry, struct os_task *current)
{
    const struct arch *arch = inquiry->attempt.arch;
    const struct census *census = inquiry->census;
    uint64_t sp;
    if (!attempt_read_register(&inquiry->attempt, arch_register_names(arch, arch->sp),
                               arch->word_size, &sp) ||
        stack_holds(current, sp))
        return current;
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *other = &census->tasks[i];
        if (!stack_holds(other, sp))
            continue;
        if (!stack_is_overrun(current, sp) ||
            find_on_stack(
                inquiry, NULL,
                "z_riscv_switch z_arm_context_switch do_swap z_swap z_reschedule z_pend_curr") >= 0)
            return other;
        other->is_doubted = true;
    }
    return current;
}

/* Gives whether it runs a thread. */
static bool read_processor(struct inquiry *inquiry, unsigned number, uint64_t count)
{
    uint64_t cpu = symbol_of(inquiry, KERNEL)->address + offset_of(inquiry, CPUS) +
                   number * size_of(inquiry, CPU);
    uint64_t address = inquire_member(inquiry, cpu, CURRENT);
    struct os_task *task = census_find(inquiry->census, address);
    if (!task && may_be_thread(inquiry, address) &&
        !(inquire_member(inquiry, address, STATE) & DUMMY))
        task = add_thread(inquiry, address);
    if (!task)
        return false;
    rtos_note_running(inquiry, count > 1 ? task : thread_on_processor(inquiry, task), number,
                      count);
    return true;
}

static void list(struct inquiry *inquiry)
{
    if (!symbol_of(inquiry, KERNEL)->name ||
        (!has_member(inquiry, CURRENT) && !read_offsets(inquiry))) {
        rtos_warn(inquiry, "noTasks",
                  "the file does not tell how Zephyr's threads are laid out; keep its debug "
                  "information, or set CONFIG_DEBUG_THREAD_INFO=y");
        return;
    }
    if (inquiry->census->lists_all)
        read_chain(inquiry);
    uint64_t count = has_member(inquiry, CPU) ? size_of(inquiry, CPUS) / size_of(inquiry, CPU) : 1;
    bool is_started = false;
    for (unsigned i = 0; i < count && i < CPU_LIMIT; i++)
        is_started |= read_processor(inquiry, i, count);
    if (!is_started)
        rtos_warn_unstarted(inquiry);
}

static bool has_yet_to_run(struct inquiry *inquiry, const struct registers *context)
{
    struct frame first = {.pc = context->values[inquiry->attempt.arch->pc], .exact = true};
    first.module = attempt_module(&inquiry->attempt, first.pc);
    return find_function(inquiry, &first, starters) >= 0;
}

static void refine(struct inquiry *inquiry, struct os_task *task, const struct registers *context)
{
    struct task_facts *facts = &task->facts;
    if (facts->waits_on.kind == wait_queue) {
        int waiter = find_on_stack(inquiry, context, waiters);
        if (waiter >= 0 && !inquiry->attempt.missed)
            set_wait_kind(inquiry, task, kinds_by_waiter[waiter]);
    } else if (facts->state == sleeping && has_yet_to_run(inquiry, context)) {
        facts->state = "not started";
    } else if (facts->state == suspended && !has_member(inquiry, TIMEOUT) &&
               find_on_stack(inquiry, context, "z_tick_sleep z_impl_k_sleep z_impl_k_usleep") >=
                   0 &&
               !inquiry->attempt.missed) {
        facts->state = sleeping;
    }
}

/* Without DWARF the chosen thread lies at no known place, but the switch reads no other word. */
static void choose(const struct inquiry *inquiry, uint64_t task, struct switch_request *request)
{
    const struct object *kernel = symbol_of(inquiry, KERNEL);
    uint64_t word = word_size_of(inquiry), chosen = kernel->address + offset_of(inquiry, CHOSEN);
    uint64_t current = kernel->address + offset_of(inquiry, CPUS) + offset_of(inquiry, CURRENT);
    request->argument = task;
    request->presets[0] = (struct preset){.range = {current, current + word}};
    request->presets[1] =
        (struct preset){has_member(inquiry, CHOSEN) ? (struct address_range){chosen, chosen + word}
                                                    : range_of(kernel),
                        true, task};
}

const struct rtos zephyr_kernel = {
    .scheduler = RTOS_SCHEDULER("Zephyr"),
    .symbols = symbols,
    .members = members,
    .list = list,
    .refine = refine,
    .fill = 0xaa,
    .switchers = "z_riscv_switch z_arm_context_switch z_arm_pendsv __pendsv",
    .choose = choose,
    .starters = starters,
    .switcher_parts = "out_fp_endif in_fp_active in_fp_endif _thread_irq_disabled",
};
