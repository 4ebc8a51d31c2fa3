/* ThreadX. All threads are on one ring, and every object begins with an id and a name. */
#include "server/os/rtos/stacks.h"

#include "unwind/array.h"

/* clang-format off */
enum { CREATED, COUNT, CURRENT, EXECUTE, SYSTEM_STATE };
static const char *const symbols[] = {
    "_tx_thread_created_ptr", "_tx_thread_created_count", "_tx_thread_current_ptr",
    "_tx_thread_execute_ptr", "_tx_thread_system_state", NULL};

#define THREAD(path) {"TX_THREAD_STRUCT", "tx_thread_" path}
enum { ID, SP, STACK, STACK_SIZE, NAME, PRIORITY, STATE, TIMER, OBJECT, NEXT, PREVIOUS, BLOCK,
       OWNER };
static const struct member members[] = {
    THREAD("id"), THREAD("stack_ptr"), THREAD("stack_start"), THREAD("stack_size"), THREAD("name"),
    THREAD("priority"), THREAD("state"), THREAD("timer.tx_timer_internal_list_head"),
    THREAD("suspend_control_block"), THREAD("created_next"), THREAD("created_previous"),
    {"TX_THREAD_STRUCT", ""}, {"TX_MUTEX_STRUCT", "tx_mutex_owner"}, {0}};

/* In words of 32 bits, for a port that extends no thread before its links. */
static const uint8_t usual_places[] = {
    [ID] = 0, [SP] = 2, [STACK] = 3, [STACK_SIZE] = 5, [NAME] = 10, [PRIORITY] = 11, [STATE] = 12,
    [TIMER] = 25, [OBJECT] = 27, [NEXT] = 34, [PREVIOUS] = 35};

static const struct state {
    const char *name, *object;
    uint32_t id; /* of that */
} states[] = {
    {"ready", NULL, 0}, {"completed", NULL, 0}, {"terminated", NULL, 0}, {"suspended", NULL, 0},
    {"sleeping", NULL, 0},
    {"blocked", "queue", 0x51554555}, {"blocked", "semaphore", 0x53454d41},
    {"blocked", "event flags", 0x4456444e}, {"blocked", "block pool", 0x424c4f43},
    {"blocked", "byte pool", 0x42595445}, {"blocked", "driver", 0}, {"blocked", "file", 0},
    {"blocked", "network", 0}, {"blocked", "mutex", 0x4d555445},
    {"ready", NULL, 0}, /* while its priority changes */
};
/* clang-format on */

enum { COMPLETED = 1, TERMINATED, ON_MUTEX = 13 };
enum { THREAD_ID = 0x54485244, NAME_LIMIT = 128, CORE_LIMIT = 32 };

static bool is_thread(struct inquiry *inquiry, uint64_t address)
{
    return address % 4 == 0 && inquire_member(inquiry, address, ID) == THREAD_ID;
}

static bool knows_layout(struct inquiry *inquiry, uint64_t first)
{
    if (!has_member(inquiry, OWNER))
        set_member(inquiry, OWNER, 3 * word_size_of(inquiry), word_size_of(inquiry));
    if (has_member(inquiry, NEXT))
        return true;
    uint64_t next = inquire_word(inquiry, first + UINT64_C(4) * usual_places[NEXT]);
    if (word_size_of(inquiry) != 4 ||
        inquire_word(inquiry, next + UINT64_C(4) * usual_places[PREVIOUS]) != first)
        return false;
    for (unsigned member = 0; member < COUNT_OF(usual_places); member++)
        set_member(inquiry, member, UINT64_C(4) * usual_places[member], 4);
    set_member(inquiry, BLOCK, 0, offset_of(inquiry, PREVIOUS) + 4);
    return true;
}

static void read_wait(struct inquiry *inquiry, struct os_task *task, uint64_t number)
{
    const struct state *state = &states[number];
    uint64_t object = inquire_member(inquiry, task->address, OBJECT);
    task->facts.waits_on =
        (struct wait_facts){.kind = state->object,
                            .address = object,
                            .times_out = inquire_member(inquiry, task->address, TIMER) != 0};
    if (!state->id || inquire_member(inquiry, object, ID) != state->id)
        return;
    task->facts.waits_on.name =
        inquire_name(inquiry, inquire_word(inquiry, object + word_size_of(inquiry)), NAME_LIMIT);
    if (number == ON_MUTEX)
        task->holder = inquire_member(inquiry, object, OWNER);
}

static struct os_task *add_thread(struct inquiry *inquiry, uint64_t address)
{
    struct os_task *task = rtos_add(inquiry, address);
    if (!task)
        return NULL;
    uint64_t state = inquire_member(inquiry, address, STATE);
    uint64_t size = inquire_member(inquiry, address, STACK_SIZE);
    rtos_task_of(task)->block_size = size_of(inquiry, BLOCK);
    task->stack.start = inquire_member(inquiry, address, STACK);
    if (!is_thread(inquiry, address) || state >= COUNT_OF(states) || !task->stack.start || !size ||
        !inquiry_may_read(inquiry, task->stack.start, size)) {
        rtos_note_smashed(inquiry, task);
        return task;
    }
    task->facts.name = inquire_name(inquiry, inquire_member(inquiry, address, NAME), NAME_LIMIT);
    task->facts.state = states[state].name;
    task->has_ended = state == COMPLETED || state == TERMINATED;
    task->facts.priority = known_number((int64_t)inquire_member(inquiry, address, PRIORITY));
    rtos_task_of(task)->saved_sp = inquire_member(inquiry, address, SP);
    stacks_set_size(task, size);
    if (states[state].object && inquiry->census->lists_all)
        read_wait(inquiry, task, state);
    return task;
}

/* Gives the thread at which it has stopped, which for a sound ring is `first`. */
static uint64_t follow_ring(struct inquiry *inquiry, uint64_t first, unsigned link)
{
    for (uint64_t at = first;;) {
        at = inquire_member(inquiry, at, link);
        if (!is_thread(inquiry, at) || census_find(inquiry->census, at) || !add_thread(inquiry, at))
            return at;
    }
}

static void read_ring(struct inquiry *inquiry, uint64_t first)
{
    uint64_t count = inquire_variable(inquiry, COUNT);
    uint64_t gap = add_thread(inquiry, first) ? follow_ring(inquiry, first, NEXT) : first;
    if (gap != first) {
        /* What both its neighbours lead to was a thread. */
        if (follow_ring(inquiry, first, PREVIOUS) == gap && gap && !inquiry->attempt.missed &&
            !census_find(inquiry->census, gap))
            add_thread(inquiry, gap);
        rtos_warn(
            inquiry, "damagedTasks",
            "ThreadX's ring of threads is broken; it was halted while it changed the ring, or "
            "a thread on it is overwritten");
    }
    if (symbol_of(inquiry, COUNT)->name && count != inquiry->census->count)
        rtos_warn_miscounted(inquiry, count);
}

static void list(struct inquiry *inquiry)
{
    const uint64_t initialising = 0xf0f0f0f0;
    const struct object *currents = symbol_of(inquiry, CURRENT);
    uint64_t first = inquire_variable(inquiry, CREATED), word = word_size_of(inquiry);
    bool is_started = first && inquire_number(inquiry, symbol_of(inquiry, SYSTEM_STATE)->address,
                                              4) < initialising;
    if (!is_started)
        rtos_warn_unstarted(inquiry);
    if (!first)
        return;
    if (!knows_layout(inquiry, first)) {
        rtos_warn(inquiry, "noTasks",
                  "ThreadX's threads are not laid out as usual, or are overwritten; give a file "
                  "that was built with -g");
        return;
    }
    if (inquiry->census->lists_all)
        read_ring(inquiry, first);
    inquiry->census->runs_no_task = is_started;
    for (unsigned core = 0; core < currents->size / word && core < CORE_LIMIT; core++) {
        uint64_t address = inquire_word(inquiry, currents->address + core * word);
        struct os_task *task = census_find(inquiry->census, address);
        if (!task && is_thread(inquiry, address))
            task = add_thread(inquiry, address);
        inquiry->census->runs_no_task &= address == 0;
        if (task)
            rtos_note_running(inquiry, task, core, currents->size / word);
    }
}

static void choose(const struct inquiry *inquiry, uint64_t task, struct switch_request *request)
{
    request->presets[0] = (struct preset){range_of(symbol_of(inquiry, EXECUTE)), true, task};
    request->presets[1] = (struct preset){range_of(symbol_of(inquiry, CURRENT)), true, 0};
}

#define SAVERS "__tx_PendSVHandler PendSV_Handler __tx_ts_handler _skip_vfp_save"

const struct rtos threadx_kernel = {
    .scheduler = RTOS_SCHEDULER("ThreadX"),
    .symbols = symbols,
    .members = members,
    .list = list,
    .fill = 0xef,
    .switchers = "__tx_PendSVHandler PendSV_Handler _tx_thread_schedule",
    .choose = choose,
    .switcher_parts =
        SAVERS " __tx_ts_new __tx_ts_restore _skip_vfp_restore __tx_ts_wait "
               "__tx_ts_ready __tx_thread_schedule_loop _tx_thread_schedule_loop "
               "_tx_solicited_return _tx_thread_synch_return _tx_thread_system_return "
               "__tx_thread_dont_save_ts _tx_thread_dont_save_ts",
    .savers = SAVERS,
    .starters = "_tx_thread_shell_entry",
    .overflow_hooks = "_tx_thread_stack_error_handler",
};
