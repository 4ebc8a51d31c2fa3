#include "server/os/rtos/contexts.h"

#include "server/os/rtos/stacks.h"
#include "unwind/follow.h"
#include "unwind/step.h"

static bool follow_from(struct inquiry *inquiry, const struct os_task *task,
                        struct code_address entry, struct saved_context *context)
{
    struct switch_request request = {.entry = entry, .block = block_of(task)};
    struct saved_context found;
    inquiry->firmware->kernel->choose(inquiry, task->address, &request);
    inquiry->confined_to = task;
    bool is_found = inquiry->attempt.arch->switches->follow(&inquiry->attempt, &request, &found);
    inquiry->confined_to = NULL;
    if (is_found || found.problem)
        *context = found;
    return is_found;
}

/* Projects rename handlers, and leave weak ones behind that do nothing. */
static bool follow(struct inquiry *inquiry, const struct os_task *task,
                   struct saved_context *context)
{
    const struct firmware *firmware = inquiry->firmware;
    struct attempt *attempt = &inquiry->attempt;
    struct code_address entry;
    *context = (struct saved_context){0};
    if (!attempt->arch->switches) {
        context->problem = "the saved registers of tasks are not found on this processor";
        return false;
    }
    for (size_t i = 0; i < firmware->switcher_count && !attempt->missed; i++) {
        if (follow_from(inquiry, task, firmware->switchers[i], context))
            return true;
    }
    return !attempt->missed && !context->problem &&
           attempt->arch->switches->find_entry(attempt, &entry) &&
           follow_from(inquiry, task, entry, context);
}

enum verdict context_find(struct inquiry *inquiry, const struct os_task *task,
                          struct saved_context *context)
{
    if (!follow(inquiry, task, context) || inquiry->attempt.missed)
        return VERDICT_REFUTED;
    uint64_t sp = context->registers.values[inquiry->attempt.arch->sp];
    /* Ports with memory protection keep a stack for system calls in the control block. */
    bool is_in_place = stack_holds(task, sp) || (!task->stack.start && !task->is_doubted) ||
                       range_holds(block_of(task), sp);
    if (!inquiry_may_read(inquiry, sp - 1, 1))
        return VERDICT_REFUTED;
    return judge_saved_context(&inquiry->attempt, context, is_in_place);
}

static void restore_task(struct inquiry *inquiry, struct os_task *task)
{
    const struct rtos *kernel = inquiry->firmware->kernel;
    struct saved_context context;
    enum verdict verdict = context_find(inquiry, task, &context);
    if (verdict != VERDICT_REFUTED && kernel->refine && !inquiry->attempt.missed)
        kernel->refine(inquiry, task, &context.registers);
    if (inquiry->attempt.missed)
        return;
    rtos_task_of(task)->is_followed = true;
    task->no_context = context.problem
                           ? context.problem
                           : "the task's saved registers are overwritten, or the code that "
                             "restores them could not be followed";
    struct registers *registers = verdict == VERDICT_REFUTED
                                      ? NULL
                                      : arena_array(&inquiry->census->arena, 1, sizeof *registers);
    if (!registers)
        return;
    *registers = context.registers;
    task->context = registers;
    task->is_interrupted = context.is_interrupted;
    task->is_doubted |= verdict == VERDICT_GUESS;
}

/* Each task makes an attempt of its own, so that all of them come a step further with a fetch. */
static void restore_tasks(struct inquiry *inquiry, void *context)
{
    const struct census *census = inquiry->census;
    bool missed = false;
    (void)context;
    for (size_t i = 0; i < census->count && !inquiry->attempt.starved; i++) {
        struct os_task *task = &census->tasks[i];
        if (task->is_running || rtos_task_of(task)->is_followed || task->no_context ||
            task->has_ended)
            continue;
        inquiry->attempt.missed = false;
        restore_task(inquiry, task);
        missed |= inquiry->attempt.missed;
    }
    inquiry->attempt.missed = missed;
}

void contexts_doubt_all(struct census *census)
{
    for (size_t i = 0; i < census->count; i++)
        census->tasks[i].is_doubted = true;
}

/* For a request that does not walk the processor's own stack. */
static void check_saving(struct inquiry *inquiry, void *context)
{
    struct position position;
    struct ending end;
    (void)context;
    registers_of_thread(&position.registers, inquiry->attempt.arch);
    if (follow_stopped(&inquiry->attempt, METHOD_REGISTERS, &position, &end) &&
        find_function(inquiry, &position.frame, inquiry->firmware->kernel->savers) >= 0)
        contexts_doubt_all(inquiry->census);
}

/* Whether plain calls lead from the file's entry point to where the processor stands. */
static bool runs_start_up(struct inquiry *inquiry)
{
    enum { DEPTH = 8 };
    struct attempt *attempt = &inquiry->attempt;
    struct position positions[2];
    struct boundary boundary;
    struct ending end;
    registers_of_thread(&positions[0].registers, attempt->arch);
    if (!follow_stopped(attempt, METHOD_REGISTERS, positions, &end))
        return false;
    for (unsigned i = 0; i < DEPTH; i++) {
        const struct frame *frame = &positions[i % 2].frame;
        if (frame->magic || frame->guess)
            return false;
        enum step step =
            step_from(attempt, &positions[i % 2], &positions[(i + 1) % 2], &boundary, &end);
        if (step == STEP_CALLER)
            continue;
        const struct symbol *symbol =
            attempt_symbol(attempt, frame->module, frame_lookup_address(frame));
        return step == STEP_ENDED && end.reason == END_OUTERMOST && symbol &&
               symbol->address == frame->module->contents->entry;
    }
    return false;
}

/* A reset leaves RAM as it was, so until start-up code clears it the kernel seems to run on. */
static void check_reset(struct inquiry *inquiry, void *running)
{
    const struct arch *arch = inquiry->attempt.arch;
    struct os_task *task = running;
    uint64_t sp;
    if (!attempt_read_register(&inquiry->attempt, arch_register_names(arch, arch->sp),
                               arch->word_size, &sp) ||
        stack_holds(task, sp) || !runs_start_up(inquiry) || inquiry->attempt.missed)
        return;
    task->is_running = false;
    task->facts.state = NULL;
    task->stub_thread = 0; /* a stub that lists tasks has been misled alike */
    task->no_context = "the task ran when the processor was reset";
    contexts_doubt_all(inquiry->census);
    rtos_warn(inquiry, "schedulerNotStarted",
              "the processor runs its start-up code, so these tasks are what an earlier run of %s "
              "has left in RAM",
              inquiry->census->scheduler->name);
}

static struct os_task *task_on_first_processor(const struct census *census)
{
    const struct firmware *firmware = census->state;
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        if (task->is_running && task->processor == firmware->processor)
            return task;
    }
    return NULL;
}

bool contexts_restore(struct census *census, struct error *error)
{
    struct os_task *running =
        census->scope == TASKS_SAMPLED ? NULL : task_on_first_processor(census);
    return (!running || inquiry_run(census, check_reset, running, error)) &&
           (!census->runs_no_task || inquiry_run(census, check_saving, NULL, error)) &&
           inquiry_run(census, restore_tasks, NULL, error);
}
