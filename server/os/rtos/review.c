/* What the walks show: a switch that is under way, an overflow, and the top of a stack. */
#include "server/os/rtos/contexts.h"
#include "server/os/rtos/stacks.h"

struct review {
    struct os_task *task;
    struct walk *walk;
    bool is_saved;
};

static bool is_in_routine(struct inquiry *inquiry, const struct frame *frame, uint64_t entry)
{
    const struct symbol *symbol =
        attempt_symbol(&inquiry->attempt, frame->module, frame_lookup_address(frame));
    return symbol &&
           arch_wrap(inquiry->attempt.arch, symbol->address + frame->module->bias) == entry;
}

/* The vector costs a read, so where a symbol names the code it is asked only for a handler. */
static bool is_switching(struct inquiry *inquiry, const struct walk *walk, size_t index)
{
    const struct frame *frame = &walk->frames[index];
    bool is_handler = index + 1 < walk->count && frame[1].kind == FRAME_EXCEPTION;
    const struct firmware *firmware = inquiry->firmware;
    const struct switch_model *model = inquiry->attempt.arch->switches;
    struct code_address entry;
    if (frame->kind != FRAME_CALL)
        return false;
    for (size_t i = 0; i < firmware->switcher_count; i++) {
        if (is_in_routine(inquiry, frame, firmware->switchers[i].address))
            return true;
    }
    return find_function(inquiry, frame, firmware->kernel->switcher_parts) >= 0 ||
           ((is_handler || firmware->switcher_count == 0) && model &&
            model->find_entry(&inquiry->attempt, &entry) &&
            is_in_routine(inquiry, frame, entry.address));
}

/* The task is saved, and the processor's own registers may have been put to other uses. */
static bool go_on_from_context(struct inquiry *inquiry, const struct review *review, size_t kept)
{
    struct walk *walk = review->walk;
    struct saved_context context;
    if (rtos_task_of(review->task)->is_followed)
        return true;
    if (context_find(inquiry, review->task, &context) != VERDICT_CONFIRMED ||
        inquiry->attempt.missed)
        return false;
    rtos_task_of(review->task)->is_followed = true;
    walk->causes[walk->frames[kept - 1].cause].message[0] = '\0';
    walk_graft(walk, kept, &context.registers);
    return true;
}

static bool is_at_start(struct inquiry *inquiry, const struct frame *frame)
{
    return is_in_routine(inquiry, frame, frame->pc) &&
           find_function(inquiry, frame, inquiry->firmware->kernel->switcher_parts) < 0;
}

/* Halfway through a switch, the registers are partly one task's and partly another's. */
static void review_switch(struct inquiry *inquiry, const struct review *review, size_t index)
{
    const struct rtos *kernel = inquiry->firmware->kernel;
    struct walk *walk = review->walk;
    const struct frame *frame = &walk->frames[index];
    if (!walk->ended && index + 1 == walk->count)
        return;
    bool has_boundary = index + 1 < walk->count && frame[1].kind == FRAME_EXCEPTION;
    size_t kept = index + 1 + has_boundary;
    bool is_saving = find_function(inquiry, frame, kernel->savers) >= 0;
    bool is_chosen = index > 0 && find_function(inquiry, frame - 1, kernel->chooser) >= 0;
    if (inquiry->attempt.missed ||
        (review->task && is_chosen && has_boundary && go_on_from_context(inquiry, review, kept)) ||
        inquiry->attempt.missed)
        return;
    if (!review->task) {
        if (is_saving)
            contexts_doubt_all(inquiry->census);
        /* An idle loop leads on to a return from a trap, though no trap may have led to it. */
        if (inquiry->census->runs_no_task)
            ending_set(walk_cut(walk, has_boundary && frame[1].magic ? kept : index + 1),
                       END_OUTERMOST, "no task is running");
        return;
    }
    bool is_foreign = false;
    for (size_t i = kept; review->task->stack.end && i < walk->count; i++) {
        const struct frame *outer = &walk->frames[i];
        is_foreign = outer->has_sp && !stack_holds(review->task, outer->sp);
    }
    /* A handler may serve all traps, and then its start and its ordinary calls leave no doubt. */
    bool is_midway = frame->exact && !is_at_start(inquiry, frame);
    if (is_midway && is_foreign)
        ending_set(walk_cut(walk, kept), END_MISSING_REGISTER,
                   "the processor is halfway from one task to the next");
    else if (is_midway || is_foreign || is_chosen)
        walk_doubt_from(walk, kept);
}

/* The frames of the task itself are those beyond the last boundary. During a switch, a guess may
 * lead from another task's stack to its own. */
static void review_overflow(struct inquiry *inquiry, const struct review *review, bool is_in_switch)
{
    const struct walk *walk = review->walk;
    struct os_task *task = review->task;
    uint64_t lowest = task->stack.start;
    bool is_on_stack = false, is_reported = false;
    for (size_t i = walk->count; i-- > 0 && walk->frames[i].kind == FRAME_CALL;) {
        const struct frame *frame = &walk->frames[i];
        if (is_in_switch && frame->guess)
            continue;
        is_on_stack |= frame->has_sp && stack_holds(task, frame->sp);
        if (is_on_stack && frame->has_sp && stack_is_overrun(task, frame->sp))
            lowest = frame->sp;
    }
    for (size_t i = 0; !review->is_saved && i < walk->count; i++)
        is_reported |= find_function(inquiry, &walk->frames[i],
                                     inquiry->firmware->kernel->overflow_hooks) >= 0;
    if (!inquiry->attempt.missed && task->stack.start &&
        (is_reported || lowest < task->stack.start))
        stacks_note_overflow(inquiry->census, task, lowest);
    /* A limit in hardware has kept it from doing harm. */
    for (size_t i = 0; !review->is_saved && i < walk->cause_count; i++)
        task->facts.has_overflowed |= walk->causes[i].is_task_overflow;
}

/* The first task is called by start-up code, whose stack is gone. */
static void review_start(struct inquiry *inquiry, struct walk *walk)
{
    enum { STALE_FRAMES = 4 };
    const char *starters = inquiry->firmware->kernel->starters;
    size_t kept = walk->count - (!walk->ended || walk->end.reason == END_OUTERMOST);
    for (; starters && kept > 0 && walk->count - kept <= STALE_FRAMES; kept--) {
        const struct frame *frame = &walk->frames[kept - 1];
        if (!frame->guess && find_function(inquiry, frame, starters) >= 0) {
            ending_set(walk_cut(walk, kept), END_OUTERMOST, "reached the start of the task");
            return;
        }
    }
}

/* The code of a switch may have gone unrecognised, but a stack that is another task's shows. */
static void review_owner(const struct census *census, const struct review *review)
{
    struct walk *walk = review->walk;
    const struct frame *last = &walk->frames[walk->count - 1];
    if (!walk->ended || walk->end.reason != END_OUTERMOST || !last->has_sp ||
        stack_holds(review->task, last->sp))
        return;
    for (size_t i = 0; i < census->count; i++) {
        const struct os_task *other = &census->tasks[i];
        size_t first = walk->count;
        while (first > 0 && other->facts.stack_size.is_known &&
               stack_holds(other, walk->frames[first - 1].sp))
            first--;
        walk_doubt_from(walk, first);
    }
}

/* A task's first function was entered at the top of its stack. */
static void review_size(const struct review *review)
{
    enum { FIRST_FRAME = 96, PADDING = 32, ALIGNMENT = 8 };
    const struct walk *walk = review->walk;
    struct os_task *task = review->task;
    const struct frame *last = &walk->frames[walk->count - 1];
    if (task->facts.stack_size.is_known || !walk->ended || walk->end.reason != END_OUTERMOST ||
        last->guess || !last->has_sp || !stack_holds(task, last->sp))
        return;
    bool is_at_top = last->exact && walk->count > 1;
    if (task->stack.end - last->sp <= (is_at_top ? PADDING : FIRST_FRAME))
        stacks_set_size(task, task->stack.end - task->stack.start);
    else if (is_at_top) /* the last word's address, aligned downwards */
        stacks_set_size(task, (last->sp + ALIGNMENT - task->stack.start) & -(uint64_t)ALIGNMENT);
}

static void review_walk(struct inquiry *inquiry, void *context)
{
    enum { HANDLER_DEPTH = 64 };
    const struct review *review = context;
    if (review->task)
        review_start(inquiry, review->walk);
    bool is_in_switch = false;
    for (size_t i = 0;
         !review->is_saved && !is_in_switch && i < review->walk->count && i < HANDLER_DEPTH; i++) {
        is_in_switch = is_switching(inquiry, review->walk, i) && !inquiry->attempt.missed;
        if (is_in_switch)
            review_switch(inquiry, review, i);
    }
    if (!review->task || inquiry->attempt.missed)
        return;
    review_owner(inquiry->census, review);
    review_overflow(inquiry, review, is_in_switch);
    review_size(review);
}

bool rtos_review(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                 struct error *error)
{
    struct review review = {task, walk, is_saved};
    return walk->count == 0 || inquiry_run(census, review_walk, &review, error);
}
