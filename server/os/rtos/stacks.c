#include "server/os/rtos/stacks.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    CANARY = 16,       /* bytes at the bottom, whose fill the kernels' own checks look at */
    SENTINEL = 4,      /* which may hold another pattern */
    OVERRUN = 8 << 10, /* how far below its stack a task is still taken to be on it */
    SEARCHED_OVERRUN = 1024,
    UNSEEN_OVERRUN = 64, /* what may be overwritten below the lowest place that we know of */
    LARGEST_STACK = 1 << 20,
    STRIDE = 256,
    FIRST_SCAN = 4096,
    LONG_RUN = 192,     /* of fill, which few buffers in a frame are left as */
    SLOW_BUDGET = 4096, /* bytes that are worth counting over a slow link: 0.7 s at 115200 baud */
};

void stacks_set_size(struct os_task *task, uint64_t size)
{
    task->stack.end = task->stack.start + size;
    task->facts.stack_size = known_number((int64_t)size);
}

static void bound(struct os_task *task, uint64_t end)
{
    if (task->stack.start && !task->facts.stack_size.is_known && end > task->stack.start &&
        end - task->stack.start <= LARGEST_STACK && (!task->stack.end || end < task->stack.end))
        task->stack.end = end;
}

/* The variable may be a heap or a row of stacks, but then the first task stays in its lower half.
 */
void stacks_bound_by_variable(struct os_task *task, struct object variable)
{
    uint64_t depth = range_of(&variable).end - rtos_task_of(task)->saved_sp;
    if (variable.name && variable.address == task->stack.start && depth < variable.size / 2)
        stacks_set_size(task, variable.size);
    else if (variable.name)
        bound(task, range_of(&variable).end);
}

bool stack_holds(const struct os_task *task, uint64_t sp)
{
    return task->stack.start && sp >= task->stack.start && sp <= task->stack.end;
}

bool stack_is_overrun(const struct os_task *task, uint64_t sp)
{
    return sp < task->stack.start && task->stack.start - sp <= OVERRUN;
}

static bool overlap(struct address_range a, struct address_range b)
{
    return a.start < b.end && b.start < a.end;
}

static bool is_plain_text(const char *text)
{
    while (text && *text >= ' ' && *text <= '~')
        text++;
    return text && !*text;
}

/* It may give the buffer. */
static const char *label_of(const struct os_task *task, char buffer[160])
{
    if (task->facts.name)
        snprintf(buffer, 160, "the task \"%.128s\"", task->facts.name);
    else
        snprintf(buffer, 160, "the task at 0x%" PRIx64, task->address);
    return buffer;
}

void stacks_note_overflow(struct census *census, struct os_task *task, uint64_t lowest)
{
    struct address_range sure = {lowest, task->stack.start};
    struct address_range likely = {lowest - UNSEEN_OVERRUN, task->stack.start};
    task->facts.has_overflowed = true;
    task->facts.stack_unused = known_number(0);
    task->facts.is_estimated = false;
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *other = &census->tasks[i];
        const struct rtos_task *own = rtos_task_of(other);
        char culprit[160], victim[160];
        if (other == task || !(overlap(likely, block_of(other)) || overlap(likely, other->stack)))
            continue;
        if (overlap(sure, own->name) ||
            (overlap(likely, own->name) && !is_plain_text(other->facts.name))) {
            other->facts =
                (struct task_facts){.state = other->facts.state, .cpu = other->facts.cpu};
            other->stack = (struct address_range){0};
        }
        other->is_doubted = true;
        warn(&census->warnings, "stackOverflow",
             "%s has overflowed its stack into the memory of %s, whose facts and frames may be "
             "wrong; give the first a larger stack",
             label_of(task, culprit), label_of(other, victim));
    }
}

/* How many bytes from `address` on are the fill. It asks for no more than it needs, but for what
 * one batch is allowed to waste. False if it comes to a byte that cannot be read. */
static bool count_fill(struct inquiry *inquiry, uint64_t address, uint64_t limit, uint64_t *count)
{
    uint8_t bytes[STRIDE];
    for (*count = 0; *count < limit;) {
        uint64_t at = address + *count;
        size_t size = STRIDE - at % STRIDE < limit - *count ? STRIDE - at % STRIDE : limit - *count;
        if (!inquire_bytes(inquiry, at, bytes, size)) {
            uint64_t ahead =
                inquiry->census->source->traits.batches_reads ? *count + FIRST_SCAN : 0;
            for (uint64_t next = STRIDE;
                 inquiry->attempt.missed && next < ahead && *count + next < limit; next += STRIDE)
                inquire_bytes(inquiry, at + next, bytes, 1);
            return false;
        }
        for (size_t i = 0; i < size; i++, ++*count) {
            if (bytes[i] != inquiry->firmware->kernel->fill)
                return true;
        }
    }
    return true;
}

/* From the top down, which reads little more than the part that was used. */
static bool estimate_fill(struct inquiry *inquiry, uint64_t address, uint64_t limit,
                          uint64_t *count)
{
    *count = limit;
    for (uint64_t next = limit; next > 0 && *count - next < LONG_RUN; next--) {
        uint8_t byte;
        if (!inquire_bytes(inquiry, address + next - 1, &byte, 1))
            return false;
        *count = byte == inquiry->firmware->kernel->fill ? *count : next - 1;
    }
    return true;
}

static enum presence has_canary(struct inquiry *inquiry, const struct os_task *task, bool *intact)
{
    uint8_t bytes[CANARY - SENTINEL];
    *intact = task->stack.start && attempt_read(&inquiry->attempt, task->stack.start + SENTINEL,
                                                bytes, sizeof bytes, MEMORY_REQUESTED);
    if (!*intact)
        return ABSENT;
    for (size_t i = 0; i < sizeof bytes; i++)
        *intact &= bytes[i] == inquiry->firmware->kernel->fill;
    return PRESENT;
}

void stacks_anticipate(struct inquiry *inquiry)
{
    const struct census *census = inquiry->census;
    for (size_t i = 0; census->source->traits.batches_reads && i < census->count; i++)
        inquire_number(inquiry, census->tasks[i].stack.start, 1);
}

/* The first registers of a task are not all written, so the fill may run past its stack pointer. */
static uint64_t room_below_sp(const struct os_task *task)
{
    uint64_t sp = rtos_task_of(task)->saved_sp;
    if (!task->is_running && sp >= task->stack.start && sp - task->stack.start <= LARGEST_STACK &&
        (!task->stack.end || sp <= task->stack.end))
        return sp - task->stack.start;
    return task->stack.end ? task->stack.end - task->stack.start : LARGEST_STACK;
}

static bool can_afford_counting(const struct census *census)
{
    uint64_t total = 0;
    for (size_t i = 0; i < census->count; i++)
        total += census->tasks[i].stack.start ? room_below_sp(&census->tasks[i]) : 0;
    return !census->source->methods->fetch || census->source->traits.batches_reads ||
           total <= SLOW_BUDGET;
}

static void measure(struct inquiry *inquiry, struct os_task *task, bool is_affordable)
{
    uint64_t room = room_below_sp(task), count;
    if (room < CANARY) {
        task->facts.stack_unused = known_number((int64_t)room);
        return;
    }
    uint64_t start = task->stack.start + CANARY;
    /* A snapshot that was taken over a slow link has only what the estimate has read. */
    bool is_exact = is_affordable && count_fill(inquiry, start, room - CANARY, &count);
    bool is_bounded = room < LARGEST_STACK;
    if (!is_exact && ((is_affordable && inquiry->attempt.missed) || !is_bounded ||
                      !estimate_fill(inquiry, start, room - CANARY, &count)))
        return;
    count += CANARY;
    task->facts.stack_unused = known_number((int64_t)(count - count % word_size_of(inquiry)));
    task->facts.is_estimated = !is_exact;
}

static void set_reach(struct inquiry *inquiry, struct os_task *task, bool is_intact)
{
    struct rtos_task *own = rtos_task_of(task);
    if (!task->stack.end)
        return;
    own->reach = task->stack;
    if (!is_intact && inquiry_may_read(inquiry, task->stack.start - SEARCHED_OVERRUN, 1))
        own->reach.start -= SEARCHED_OVERRUN;
    task->reach = &own->reach;
}

static bool has_run_out(struct inquiry *inquiry, const struct os_task *task, bool fills,
                        uint64_t *lowest)
{
    uint64_t sp = rtos_task_of(task)->saved_sp;
    bool intact;
    *lowest = stack_is_overrun(task, sp) ? sp : task->stack.start;
    return stack_is_overrun(task, sp) ||
           (fills && has_canary(inquiry, task, &intact) == PRESENT && !intact);
}

/* One whose fill or control block another has run over may seem to have overflowed as well. */
static bool is_run_over(struct inquiry *inquiry, const struct os_task *task, bool fills)
{
    const struct census *census = inquiry->census;
    struct address_range bottom = {task->stack.start, task->stack.start + CANARY};
    for (size_t i = 0; i < census->count; i++) {
        const struct os_task *other = &census->tasks[i];
        struct address_range damage = {.end = other->stack.start};
        if (other == task || !has_run_out(inquiry, other, fills, &damage.start))
            continue;
        damage.start -= UNSEEN_OVERRUN;
        if (overlap(damage, block_of(task)) || overlap(damage, bottom))
            return true;
    }
    return false;
}

/* With no fill anywhere, the kernel was built without it, and nothing is known. */
static void survey(struct inquiry *inquiry, void *context)
{
    struct census *census = inquiry->census;
    bool is_affordable = can_afford_counting(census);
    bool fills = false, intact;
    (void)context;
    for (size_t i = 0; i < census->count; i++) {
        has_canary(inquiry, &census->tasks[i], &intact);
        set_reach(inquiry, &census->tasks[i], intact);
        fills |= intact;
    }
    if (inquiry->attempt.missed)
        return;
    for (size_t i = 0; census->lists_all && i < census->count; i++) {
        if (has_canary(inquiry, &census->tasks[i], &intact) == PRESENT && intact)
            measure(inquiry, &census->tasks[i], is_affordable);
    }
    for (size_t i = 0; !inquiry->attempt.missed && i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        uint64_t lowest;
        if (has_run_out(inquiry, task, fills, &lowest) && !is_run_over(inquiry, task, fills))
            stacks_note_overflow(census, task, lowest);
    }
}

bool stacks_survey(struct census *census, struct error *error)
{
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        bound(task, task->address);
        for (size_t j = 0; !task->facts.stack_size.is_known && j < census->count; j++)
            bound(task, census->tasks[j].stack.start);
    }
    return inquiry_run(census, survey, NULL, error);
}
