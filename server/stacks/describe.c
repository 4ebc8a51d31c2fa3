/* Turns collected stacks into the pages of named frames that were asked for. */
#include "server/base/utf8.h"
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/stacks/codes.h"
#include "server/stacks/result.h"

#include <stdlib.h>

struct description {
    const struct stacks *stacks;
    struct backtrace *backtrace;
    struct namer namer;
    struct stack_place page_start; /* of the first thread */
};

static const char *keep(const struct description *description, const char *text)
{
    return arena_text(&description->backtrace->arena, text);
}

static const struct named_cause *name_cause(const struct description *description,
                                            const struct cause *cause)
{
    struct named_cause *named = arena_array(&description->backtrace->arena, 1, sizeof *named);
    if (named)
        *named = (struct named_cause){
            .name = *cause->name ? keep(description, cause->name) : NULL,
            .message = *cause->message ? keep(description, cause->message) : NULL,
            .has_address = cause->has_address,
            .address = cause->address,
        };
    return named;
}

/* A function that made a tail call has given back its caller's registers, but has its own pc. */
static const struct named_register *name_registers(const struct description *description,
                                                   const struct registers *registers, uint64_t pc)
{
    const struct arch *arch = description->stacks->arch;
    size_t count = (size_t)__builtin_popcountll(registers->known);
    struct named_register *named =
        arena_array(&description->backtrace->arena, count + 1, sizeof *named);
    struct named_register *next = named;
    for (uint8_t slot = 0; named && slot < arch->register_count; slot++) {
        if (registers->known & SLOT_BIT(slot))
            *next++ = (struct named_register){arch->registers[slot].name,
                                              slot == arch->pc ? pc : registers->values[slot]};
    }
    return named;
}

/* The part of a stack that was asked for. */
struct page {
    const struct thread_stack *stack;
    struct named_stack *named;
    size_t level; /* of the next frame in the whole stack */
    size_t end;   /* the level after its last */
    bool overflows;
};

static struct named_frame name_frame(const struct description *description, const struct page *page,
                                     size_t index, const struct named_code *code)
{
    const struct thread_stack *stack = page->stack;
    const struct frame *frame = &stack->frames[index];
    struct named_frame named = {.code = code, .sp = frame->sp};
    if (frame->kind != FRAME_CALL)
        named.cause = name_cause(description, &stack->causes[frame->cause]);
    struct registers registers;
    if (stack->registers.bytes)
        named.registers = name_registers(
            description, register_log_take(&stack->registers, index, &registers), code->pc);
    size_t level = page->named->count;
    if (level < stack->value_count && stack->values[level].arguments)
        named.values = &stack->values[level];
    return named;
}

/* Adds those of a run, which belongs to frame `index`, that fall on the page. */
static bool add_to_page(const struct description *description, struct page *page, size_t index,
                        const struct named_code **run)
{
    const struct stacks *stacks = description->stacks;
    for (; run && *run && !page->overflows; run++, page->level++) {
        page->overflows = page->level == page->end;
        if (page->level >= stacks->start && !page->overflows &&
            !backtrace_add_frame(description->backtrace, page->named,
                                 name_frame(description, page, index, *run)))
            return false;
    }
    return run != NULL;
}

static struct ending ending_of(const struct stacks *stacks, const struct page *page)
{
    struct ending end = page->stack->end;
    if (page->overflows && stacks->max_frames == FRAME_LIMIT)
        ending_set(&end, END_LIMIT, "more frames follow, but %d is the most that are given at once",
                   FRAME_LIMIT);
    else if (page->overflows)
        ending_set(&end, END_LIMIT,
                   "more frames follow; raise the limit (--max-frames, maxFrames)");
    return end;
}

static size_t length_of(const struct named_code **run)
{
    size_t length = 0;
    while (run[length])
        length++;
    return length;
}

static bool name_omission(struct description *description, const struct omission *omission,
                          struct named_stack *named)
{
    const struct omitted_frames *kinds = omission->kinds.items;
    size_t count = 0;
    for (const struct omitted_frames *kind = kinds; kind < kinds + omission->kinds.count; kind++) {
        const struct named_code **run = codes_of(&description->namer, &kind->frame, NULL);
        size_t length = run ? length_of(run) : 0;
        if (run && may_hide_tail_calls(&kind->callee, &kind->frame) &&
            (run = tail_call_codes_of(&description->namer, &kind->callee, &kind->frame, NULL)))
            length += length_of(run);
        if (!run)
            return false;
        count += length * kind->count;
    }
    size_t period = omission->period ? count / (omission->count / omission->period) : 0;
    named->omission = (struct named_omission){named->count, count, period};
    return true;
}

static bool add_frame(struct description *description, struct page *page, size_t index,
                      const char *twin)
{
    const struct omission *omission = &page->stack->omission;
    const struct frame *frame = &page->stack->frames[index], *callee = index ? frame - 1 : NULL;
    if (omission->count > 0 && index == omission->at) {
        callee = &((const struct omitted_frames *)omission->kinds.items)[omission->last].frame;
        if (!name_omission(description, omission, page->named))
            return false;
    }
    return (!callee || !may_hide_tail_calls(callee, frame) ||
            add_to_page(description, page, index,
                        tail_call_codes_of(&description->namer, callee, frame, twin))) &&
           add_to_page(description, page, index, codes_of(&description->namer, frame, twin));
}

static bool name_stack(struct description *description, const struct thread_stack *stack,
                       struct named_stack *named)
{
    const struct stacks *stacks = description->stacks;
    bool is_first = stack == stacks->threads;
    struct page page = {.stack = stack, .named = named, .level = stack->first.level};
    page.end = is_first && stacks->follows_overflow ? SIZE_MAX : stacks->start + stacks->max_frames;
    const char **twins = NULL;
    bool complete = find_twins(stacks->arch, stack, &twins);
    for (size_t i = stack->first.index > 0, index = stack->first.index;
         complete && i < stack->count && !page.overflows; i++, index++) {
        if (is_first && page.level <= stacks->start)
            description->page_start = (struct stack_place){index, page.level};
        complete = add_frame(description, &page, i, twins ? twins[i] : NULL);
    }
    if (is_first && *stacks->fault.cause.name)
        named->cause = name_cause(description, &stacks->fault.cause);
    free(twins);
    struct ending end = ending_of(description->stacks, &page);
    named->id = stack->id;
    named->name = keep(description, stack->name);
    named->task = task_facts_copy(&description->backtrace->arena, stack->task);
    named->unstable = stack->unstable;
    named->end = end.reason;
    named->end_message = keep(description, end.message);
    return complete;
}

static struct backtrace *name_stacks(const struct stacks *stacks, struct stack_place *page_start)
{
    struct backtrace *backtrace = backtrace_new(stacks->count);
    if (!backtrace)
        return NULL;
    struct description description = {.stacks = stacks,
                                      .backtrace = backtrace,
                                      .namer = {stacks, backtrace, .runs = json_object()}};
    backtrace->arch = stacks->arch;
    backtrace->stop = stacks->stop;
    backtrace->printed = stacks->printed;
    backtrace->log = log_lines_copy(&backtrace->arena, stacks->log);
    backtrace->deadlocks = deadlocks_copy(&backtrace->arena, stacks->deadlocks);
    warnings_append(&backtrace->warnings, &stacks->warnings);
    bool complete = true;
    for (size_t i = 0; complete && i < stacks->count; i++)
        complete = name_stack(&description, &stacks->threads[i], &backtrace->threads[i]);
    *page_start = description.page_start;
    namer_free(&description.namer);
    return backtrace_finish(backtrace, complete);
}

struct job {
    const struct stacks *stacks;
    struct backtrace *backtrace;
    json_t *result;
    struct stack_place page_start;
};

static void run_job(void (*work)(void *argument), struct job *job)
{
    pool_run(work, job);
    if (job->stacks->bookmark)
        job->stacks->bookmark->place = job->page_start;
}

static void name(void *argument)
{
    struct job *job = argument;
    job->backtrace = name_stacks(job->stacks, &job->page_start);
}

struct backtrace *stacks_name(struct stacks *stacks, struct error *error)
{
    struct job job = {.stacks = stacks};
    run_job(name, &job);
    if (!job.backtrace) {
        error_no_memory(error);
        return NULL;
    }
    job.backtrace->values = stacks->values;
    stacks->values = (struct arena){0};
    stacks->printed = NULL;
    for (size_t i = 0; i < stacks->count; i++)
        stacks->threads[i].value_count = 0;
    return job.backtrace;
}

static void describe(void *argument)
{
    struct job *job = argument;
    struct backtrace *backtrace = name_stacks(job->stacks, &job->page_start);
    job->result = backtrace ? backtrace_to_json(backtrace) : NULL;
    backtrace_free(backtrace);
}

json_t *stacks_describe(const struct stacks *stacks, struct error *error)
{
    struct job job = {.stacks = stacks};
    run_job(describe, &job);
    if (!job.result)
        error_no_memory(error);
    return job.result;
}
