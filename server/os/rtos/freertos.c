/* FreeRTOS 9 to 11. Each task is on the list of its state, by an item in its control block; a
 * second item links it to what it waits on. */
#include "server/os/rtos/stacks.h"

#include <inttypes.h>

/* clang-format off */
enum { READY, DELAYED, OVERFLOWED, SUSPENDED, DELETED, PENDING, CURRENT, CURRENTS, COUNT, STARTED,
       TICKS, REGISTRY };
static const char *const symbols[] = {
    "pxReadyTasksLists", "xDelayedTaskList1", "xDelayedTaskList2", "xSuspendedTaskList",
    "xTasksWaitingTermination", "xPendingReadyList", "pxCurrentTCB", "pxCurrentTCBs",
    "uxCurrentNumberOfTasks", "xSchedulerRunning", "xTickCount", "xQueueRegistry", NULL};

#define TASK(path) {"tskTaskControlBlock", path}
enum { LIST_END, ITEM_NEXT, BLOCK, STATE_ITEM, EVENT_ITEM, PRIORITY, STACK, NAME, STACK_TOP, NUMBER,
       NOTIFY_STATE };
static const struct member members[] = {
    {"xLIST", "xListEnd"}, {"xLIST_ITEM", "pxNext"}, TASK(""), TASK("xStateListItem"),
    TASK("xEventListItem"), TASK("uxPriority"), TASK("pxStack"), TASK("pcTaskName"),
    TASK("pxEndOfStack"), TASK("uxTCBNumber"), TASK("ucNotifyState"), {0}};
/* clang-format on */

/* The words of an item, from its pxNext. */
enum link { NEXT, PREVIOUS, OWNER, CONTAINER };

enum { CORE_LIMIT = 32, LIST_SIZE_LIMIT = 128, PRIORITY_LIMIT = 256 };

static uint64_t read_link(struct inquiry *inquiry, uint64_t item, enum link link)
{
    return inquire_word(inquiry,
                        item + offset_of(inquiry, ITEM_NEXT) + link * word_size_of(inquiry));
}

static uint64_t list_size(const struct inquiry *inquiry)
{
    return symbol_of(inquiry, DELAYED)->size;
}

static uint64_t priority_count(const struct inquiry *inquiry)
{
    uint64_t count = symbol_of(inquiry, READY)->size / list_size(inquiry);
    return count < PRIORITY_LIMIT ? count : PRIORITY_LIMIT;
}

/* An empty list has three pointers to its end marker: its index, and the marker's two links. */
static bool infer_from_empty_list(struct inquiry *inquiry, uint64_t list)
{
    uint64_t word = word_size_of(inquiry), places[3], marker = 0;
    size_t count = 0;
    for (uint64_t at = list; at < list + list_size(inquiry) && count < 3; at += word) {
        uint64_t value = inquire_word(inquiry, at);
        if (value - list < list_size(inquiry) && (count == 0 || value == marker)) {
            marker = value;
            places[count++] = at;
        }
    }
    if (count < 3 || places[2] != places[1] + word || marker <= places[0] || marker > places[1] ||
        inquiry->attempt.missed)
        return false;
    set_member(inquiry, LIST_END, marker - list, word);
    set_member(inquiry, ITEM_NEXT, places[1] - marker, word);
    return true;
}

/* Both items name the block as their owner, and the priority and the stack follow them. What comes
 * before depends on the port: it may hold a whole context, and a stack for system calls. */
static bool infer_from_task(struct inquiry *inquiry, uint64_t task)
{
    enum { REACH = 4096, USUAL_NAME_LIMIT = 32 };
    uint64_t word = word_size_of(inquiry), to_owner = offset_of(inquiry, ITEM_NEXT) + OWNER * word;
    uint64_t first = 0, second = 0;
    for (uint64_t at = word + to_owner; task && at < REACH && !second && !inquiry->attempt.missed;
         at += word) {
        if (inquire_word(inquiry, task + at) != task)
            continue;
        bool is_pair = first && at - first > to_owner + word && at - first <= to_owner + 4 * word;
        *(is_pair ? &second : &first) = at;
    }
    if (!second || inquiry->attempt.missed)
        return false;
    uint64_t priority = 2 * second - first - to_owner;
    uint64_t name = priority + (symbol_of(inquiry, CURRENTS)->name ? 4 : 2) * word;
    set_member(inquiry, STATE_ITEM, first - to_owner, second - first);
    set_member(inquiry, EVENT_ITEM, second - to_owner, second - first);
    set_member(inquiry, PRIORITY, priority, word);
    set_member(inquiry, STACK, priority + word, word);
    set_member(inquiry, NAME, name, USUAL_NAME_LIMIT);
    set_member(inquiry, BLOCK, 0, name + USUAL_NAME_LIMIT);
    return true;
}

static bool knows_layout(struct inquiry *inquiry, uint64_t current)
{
    uint64_t ready = symbol_of(inquiry, READY)->address;
    for (unsigned list = PENDING; list > READY && !has_member(inquiry, ITEM_NEXT); list--)
        infer_from_empty_list(inquiry, symbol_of(inquiry, list)->address);
    if (!has_member(inquiry, ITEM_NEXT) || !has_member(inquiry, LIST_END))
        return false;
    /* The idle task serves if the current one is smashed. */
    return has_member(inquiry, STATE_ITEM) || infer_from_task(inquiry, current) ||
           infer_from_task(inquiry,
                           read_link(inquiry,
                                     read_link(inquiry, ready + offset_of(inquiry, LIST_END), NEXT),
                                     OWNER));
}

/* The allocators that can free keep a link and a marked size just below each block, padded to their
 * alignment. The link is null unless the heap is protected, and then `next`, the block that was
 * allocated after it, has to bear the size out. 0 if there is no such header. */
static uint64_t allocated_size(struct inquiry *inquiry, uint64_t block, uint64_t next,
                               uint64_t *header)
{
    uint64_t word = word_size_of(inquiry), mark = UINT64_C(1) << (8 * word - 1);
    for (*header = 2 * word; *header <= 16; *header *= 2) {
        uint64_t size = inquire_word(inquiry, block - *header + word) ^ mark;
        if (size > *header && size < 1 << 20 && size % 8 == 0 &&
            (block + size == next || inquire_word(inquiry, block - *header) == 0))
            return size - *header;
    }
    return 0;
}

static void read_stack(struct inquiry *inquiry, struct os_task *task)
{
    enum { ALIGNMENT = 16 };
    uint64_t start = task->stack.start, word = word_size_of(inquiry), header;
    uint64_t top = inquire_member(inquiry, task->address, STACK_TOP);
    uint64_t size = allocated_size(inquiry, start, task->address, &header);
    rtos_task_of(task)->is_size_inferred = true;
    /* The kernel keeps the last word's address, aligned downwards. */
    if (size && (!top || start + size - top <= ALIGNMENT + word))
        stacks_set_size(task, size);
    else if (top > start)
        stacks_set_size(task, top - start + (top % 8 || word == 8 ? word : 8));
    else if (allocated_size(inquiry, task->address, 0, &header) && task->address > start)
        task->stack.end = task->address - header;
}

static bool is_queue(struct inquiry *inquiry, uint64_t queue, const char **kind)
{
    uint64_t word = word_size_of(inquiry), figures = queue + 4 * word + 2 * list_size(inquiry);
    uint64_t head = inquire_word(inquiry, queue), count = inquire_word(inquiry, figures);
    uint64_t length = inquire_word(inquiry, figures + word);
    uint64_t item_size = inquire_word(inquiry, figures + 2 * word),
             tail = head + length * item_size;
    /* Version 10.1 has moved the second word to third place. */
    bool has_storage = item_size && (inquire_word(inquiry, queue + word) == tail ||
                                     inquire_word(inquiry, queue + 2 * word) == tail);
    *kind = item_size ? "queue" : head ? "semaphore" : "mutex";
    return length > 0 && count <= length &&
           (item_size ? has_storage : head == queue || (head == 0 && length == 1));
}

static const char *registered_name(struct inquiry *inquiry, uint64_t queue)
{
    enum { NAME_LIMIT = 64, ENTRY_LIMIT = 256 };
    const struct object *registry = symbol_of(inquiry, REGISTRY);
    uint64_t word = word_size_of(inquiry);
    for (uint64_t i = 0; i < registry->size / (2 * word) && i < ENTRY_LIMIT; i++) {
        uint64_t entry = registry->address + 2 * word * i;
        if (inquire_word(inquiry, entry + word) == queue && inquire_word(inquiry, entry))
            return inquire_name(inquiry, inquire_word(inquiry, entry), NAME_LIMIT);
    }
    return NULL;
}

static bool is_task(struct inquiry *inquiry, uint64_t task)
{
    return task && read_link(inquiry, task + offset_of(inquiry, STATE_ITEM), OWNER) == task;
}

/* A queue's lists, of senders and then of receivers, follow four words. An event group's follows
 * its bits, and its items have a high bit set in their values. */
static void read_wait(struct inquiry *inquiry, struct os_task *task, uint64_t list)
{
    enum { HIGH_VALUE = 0x8000 };
    struct wait_facts *wait = &task->facts.waits_on;
    uint64_t word = word_size_of(inquiry), to_next = offset_of(inquiry, ITEM_NEXT);
    for (uint64_t place = 2; place-- > 0;) {
        uint64_t queue = list - 4 * word - place * list_size(inquiry);
        if (!is_queue(inquiry, queue, &wait->kind))
            continue;
        wait->address = queue;
        wait->name = registered_name(inquiry, queue);
        for (uint64_t i = 1; i <= 2 && inquire_word(inquiry, queue) == 0; i++) {
            uint64_t holder = inquire_word(inquiry, queue + i * word);
            task->holder = holder != queue && is_task(inquiry, holder) ? holder : task->holder;
        }
        return;
    }
    uint64_t value =
        inquire_word(inquiry, task->address + offset_of(inquiry, EVENT_ITEM) + to_next - word);
    wait->kind = value >= HIGH_VALUE ? "event group" : "event";
    wait->address = value >= HIGH_VALUE ? list - to_next : list;
}

static bool awaits_notification(struct inquiry *inquiry, uint64_t task)
{
    enum { WAITING = 1, SLOT_COUNT_LIMIT = 64 };
    for (uint64_t i = 0; i < size_of(inquiry, NOTIFY_STATE) && i < SLOT_COUNT_LIMIT; i++) {
        if (inquire_number(inquiry, task + offset_of(inquiry, NOTIFY_STATE) + i, 1) == WAITING)
            return true;
    }
    return false;
}

static const char ready[] = "ready", blocked[] = "blocked", suspended[] = "suspended";

/* A wait with no time-out is on the list of suspended tasks. */
static void read_state(struct inquiry *inquiry, struct os_task *task)
{
    struct task_facts *facts = &task->facts;
    uint64_t list = read_link(inquiry, task->address + offset_of(inquiry, EVENT_ITEM), CONTAINER);
    if (facts->state != blocked && facts->state != suspended)
        return;
    facts->waits_on.times_out = facts->state == blocked;
    if (list && list == symbol_of(inquiry, PENDING)->address)
        facts->state = ready;
    else if (list)
        read_wait(inquiry, task, list);
    else if (awaits_notification(inquiry, task->address))
        facts->waits_on.kind = "notification";
    if (facts->waits_on.kind)
        facts->state = blocked;
}

static struct os_task *add_task(struct inquiry *inquiry, uint64_t address, const char *state)
{
    struct os_task *task = rtos_add(inquiry, address);
    if (!task)
        return NULL;
    struct rtos_task *own = rtos_task_of(task);
    uint64_t priority = inquire_member(inquiry, address, PRIORITY);
    uint64_t name = address + offset_of(inquiry, NAME);
    task->facts.state = state;
    task->facts.priority = known_number((int64_t)priority);
    task->facts.name = inquire_name(inquiry, name, size_of(inquiry, NAME));
    task->facts.id = (struct optional_number){has_member(inquiry, NUMBER),
                                              (int64_t)inquire_member(inquiry, address, NUMBER)};
    task->stack.start = inquire_member(inquiry, address, STACK);
    own->saved_sp = inquire_word(inquiry, address);
    own->block_size = size_of(inquiry, BLOCK);
    own->name = (struct address_range){name, name + size_of(inquiry, NAME)};
    /* Ports with memory protection keep the context itself in the block. */
    own->saved_sp = own->saved_sp - address < own->block_size ? 0 : own->saved_sp;
    if (priority >= priority_count(inquiry) || !is_task(inquiry, address) ||
        read_link(inquiry, address + offset_of(inquiry, EVENT_ITEM), OWNER) != address ||
        !task->stack.start || task->stack.start % 4 ||
        !inquiry_may_read(inquiry, task->stack.start, 1)) {
        rtos_note_smashed(inquiry, task);
        return task;
    }
    read_stack(inquiry, task);
    read_state(inquiry, task);
    return task;
}

/* Gives the item at which it has stopped, which for a sound list is the end marker. */
static uint64_t follow_list(struct inquiry *inquiry, uint64_t end, enum link link,
                            const char *state)
{
    for (uint64_t item = end;;) {
        item = read_link(inquiry, item, link);
        uint64_t address = item - offset_of(inquiry, STATE_ITEM);
        if (item == end || !is_task(inquiry, address) || census_find(inquiry->census, address) ||
            !add_task(inquiry, address, state))
            return item;
    }
}

static void read_list(struct inquiry *inquiry, uint64_t list, const char *state)
{
    uint64_t end = list + offset_of(inquiry, LIST_END);
    uint64_t gap = list ? follow_list(inquiry, end, NEXT, state) : end;
    if (gap == end || (inquiry->attempt.missed && !inquiry->census->source->traits.batches_reads))
        return;
    /* What both its neighbours lead to was a task. */
    uint64_t address = gap - offset_of(inquiry, STATE_ITEM);
    if (follow_list(inquiry, end, PREVIOUS, state) == gap && gap && !inquiry->attempt.missed &&
        !census_find(inquiry->census, address) &&
        inquiry_may_read(inquiry, address, size_of(inquiry, BLOCK)))
        add_task(inquiry, address, state);
    rtos_warn(inquiry, "damagedTasks",
              "FreeRTOS's list of %s tasks at 0x%" PRIx64 " is broken; it was halted while it "
              "changed the list, or a task on it is overwritten",
              state, list);
}

static void read_lists(struct inquiry *inquiry)
{
    for (uint64_t i = priority_count(inquiry); i-- > 0;)
        read_list(inquiry, symbol_of(inquiry, READY)->address + i * list_size(inquiry), ready);
    read_list(inquiry, symbol_of(inquiry, DELAYED)->address, blocked);
    read_list(inquiry, symbol_of(inquiry, OVERFLOWED)->address, blocked);
    read_list(inquiry, symbol_of(inquiry, SUSPENDED)->address, suspended);
    read_list(inquiry, symbol_of(inquiry, DELETED)->address, "deleted");
}

static const struct object *currents_of(const struct inquiry *inquiry)
{
    return symbol_of(inquiry, symbol_of(inquiry, CURRENTS)->name ? CURRENTS : CURRENT);
}

/* The flag is set a little before the first task runs. */
static bool has_started(struct inquiry *inquiry)
{
    if (symbol_of(inquiry, STARTED)->name && !inquire_variable(inquiry, STARTED))
        return false;
    return inquire_variable(inquiry, TICKS) || inquiry->attempt.missed ||
           find_on_stack(inquiry, NULL,
                         "vTaskStartScheduler xPortStartScheduler prvPortStartFirstTask "
                         "vStartFirstTask xPortStartFirstTask vPortRestoreTaskContext") < 0;
}

static void mark_running(struct inquiry *inquiry, uint64_t address, unsigned core)
{
    struct os_task *task = census_find(inquiry->census, address);
    if (!task && address && inquiry_may_read(inquiry, address, size_of(inquiry, BLOCK)))
        task = add_task(inquiry, address, NULL);
    if (task)
        rtos_note_running(inquiry, task, core, currents_of(inquiry)->size / word_size_of(inquiry));
}

static void list(struct inquiry *inquiry)
{
    const struct object *currents = currents_of(inquiry);
    uint64_t word = word_size_of(inquiry), first = inquire_word(inquiry, currents->address);
    uint64_t count = inquire_variable(inquiry, COUNT);
    bool is_started = has_started(inquiry);
    if (list_size(inquiry) == 0 || list_size(inquiry) > LIST_SIZE_LIMIT || !currents->name) {
        rtos_warn(inquiry, "noTasks",
                  "the file lacks some of FreeRTOS's symbols; give it unstripped");
        return;
    }
    if (!is_started)
        rtos_warn_unstarted(inquiry);
    if (inquiry->attempt.missed || (!is_started && (count == 0 || !inquiry->census->lists_all)))
        return;
    if (!knows_layout(inquiry, first)) {
        rtos_warn(inquiry, "damagedTasks",
                  "FreeRTOS's lists make no sense; they are not set up yet, or are overwritten");
        return;
    }
    if (inquiry->census->lists_all)
        read_lists(inquiry);
    for (unsigned core = 0; is_started && core < currents->size / word && core < CORE_LIMIT; core++)
        mark_running(inquiry, inquire_word(inquiry, currents->address + core * word), core);
    if (symbol_of(inquiry, COUNT)->name && count != inquiry->census->count)
        rtos_warn_miscounted(inquiry, count);
}

/* Without DWARF, the state of a task's notifications lies at no known place. */
static void refine(struct inquiry *inquiry, struct os_task *task, const struct registers *context)
{
    struct task_facts *facts = &task->facts;
    if (has_member(inquiry, NOTIFY_STATE) || facts->waits_on.kind ||
        (facts->state != blocked && facts->state != suspended) ||
        find_on_stack(inquiry, context,
                      "ulTaskNotifyTake xTaskNotifyWait ulTaskGenericNotifyTake "
                      "xTaskGenericNotifyWait") < 0 ||
        inquiry->attempt.missed)
        return;
    facts->state = blocked;
    facts->waits_on.kind = "notification";
}

static void choose(const struct inquiry *inquiry, uint64_t task, struct switch_request *request)
{
    request->presets[0] = (struct preset){range_of(currents_of(inquiry)), true, task};
}

const struct rtos freertos_kernel = {
    .scheduler = RTOS_SCHEDULER("FreeRTOS"),
    .symbols = symbols,
    .members = members,
    .list = list,
    .refine = refine,
    .fill = 0xa5,
    .switchers = "xPortPendSVHandler PendSV_Handler FreeRTOS_SWI_Handler FreeRTOS_SVC_Handler "
                 "freertos_risc_v_trap_handler freertos_risc_v_exception_handler "
                 "vPortYieldProcessor",
    .choose = choose,
    .switcher_parts = "switch_before_exit asynchronous_interrupt synchronous_exception "
                      "handle_interrupt handle_exception processed_source "
                      "freertos_risc_v_mtimer_interrupt_handler exit_without_context_switch",
    .chooser = "vTaskSwitchContext",
    .overflow_hooks = "vApplicationStackOverflowHook",
};
