#include "server/stacks/roll.h"

#include <inttypes.h>
#include <stdlib.h>

enum task_scope roll_scope(const struct backtrace_options *options,
                           const struct source_thread *threads, size_t count)
{
    bool is_listed = !options->thread;
    for (size_t i = 0; !is_listed && i < count; i++)
        is_listed = threads[i].id == *options->thread;
    if (options->process || (!is_listed && options->tasks == TASKS_RUNNING))
        return TASKS_ALL;
    return options->tasks;
}

static void give_task(struct thread_walk *thread, struct os_task *task, bool lists_all)
{
    thread->task = task;
    if (!task || !lists_all)
        return;
    thread->id = task->thread;
    thread->name = task->facts.name;
    thread->is_saved = !task->facts.cpu.is_known;
}

bool roll_add_tasks(struct walks *walks, enum task_scope scope, struct error *error)
{
    struct census *census = &walks->census;
    census->source = walks->source;
    census->modules = walks->modules;
    if (!census_take(census, scope, error))
        return false;
    for (size_t i = 0; i < walks->count; i++)
        give_task(&walks->threads[i], census_task_of(census, walks->threads[i].thread),
                  census->lists_all);
    if (!census->lists_all)
        return true;
    struct thread_walk *threads =
        realloc(walks->threads, (walks->count + census->count) * sizeof *threads);
    if (!threads)
        return error_no_memory(error);
    walks->threads = threads;
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        if (task->facts.cpu.is_known || task->stub_thread)
            continue;
        threads[walks->count] = (struct thread_walk){.thread = threads[0].thread};
        give_task(&threads[walks->count++], task, true);
    }
    return true;
}

/* A processor's thread also answers to the stub's id for it. */
static struct thread_walk *find_thread(const struct walks *walks, int64_t id)
{
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        if (thread->id == id || (!thread->is_saved && thread->thread == id))
            return thread;
    }
    return NULL;
}

static bool is_in_process(const struct walks *walks, const struct thread_walk *thread,
                          const char *process)
{
    return !process ||
           (thread->task && census_is_in_process(&walks->census, thread->task, process));
}

static bool mark_wanted(struct walks *walks, const struct backtrace_options *options,
                        struct error *error)
{
    const struct thread_walk *only = options->thread ? find_thread(walks, *options->thread) : NULL;
    if (options->thread && !only)
        return error_set(error, ERROR_NO_THREAD,
                         "there is no thread %" PRId64 "; the target has %zu, such as %" PRId64,
                         *options->thread, walks->count, walks->threads[0].id);
    /* A context that the user gives is one stack, whatever the number of threads. */
    if (!only && options->from_count)
        only = find_thread(walks, walks->source->stopped_thread);
    bool has_any = false;
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        thread->wanted = only                  ? thread == only
                         : options->from_count ? i == 0
                                               : is_in_process(walks, thread, options->process);
        has_any |= thread->wanted;
        if (thread->task)
            thread->task->is_wanted = thread->wanted;
    }
    return has_any || error_set(error, ERROR_NO_THREAD,
                                "there is no process '%.64s'; --tasks lists those of a guest",
                                options->process);
}

/* Where the task's context cannot be found, a stub that lists it may still know. */
static void start_from_context(const struct walks *walks, struct thread_walk *thread)
{
    const struct os_task *task = thread->task;
    if (!task->context && task->stub_thread) {
        thread->is_saved = false;
        return;
    }
    walk_free(&thread->walk);
    walk_init(&thread->walk, task->context ? task->context : &(struct registers){0},
              walks->keep_registers);
    thread->walk.starts_interrupted = task->is_interrupted;
    thread->walk.ended = !task->context;
    if (task->has_ended && !task->context)
        ending_set(&thread->walk.end, END_OUTERMOST, "the task has ended");
    else if (!task->context)
        ending_set(&thread->walk.end, END_MISSING_REGISTER, "%s",
                   task->no_context ? task->no_context : "the task's registers were not found");
}

bool roll_choose(struct walks *walks, const struct backtrace_options *options, struct error *error)
{
    if (!mark_wanted(walks, options, error) || !census_restore(&walks->census, error))
        return false;
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        if (thread->wanted && thread->is_saved && thread->walk.count == 0)
            start_from_context(walks, thread);
    }
    return true;
}

bool roll_review(struct walks *walks, struct thread_walk *first, struct thread_walk *end,
                 struct error *error)
{
    struct census *census = &walks->census;
    if (!census->is_taken || !census->scheduler || walks->from_context)
        return true;
    for (struct thread_walk *each = first; census->scheduler->review && each < end; each++) {
        if (each->wanted &&
            !census->scheduler->review(census, each->task, &each->walk, each->is_saved, error))
            return false;
    }
    for (struct thread_walk *each = first; each < end; each++) {
        if (each->is_saved && each->task->is_doubted)
            walk_doubt_from(&each->walk, 0);
    }
    return true;
}

const struct address_range *roll_task_stack(const struct walks *walks,
                                            const struct thread_walk *thread)
{
    static const struct address_range none = {0};
    if (!thread || walks->from_context)
        return NULL;
    return thread->task ? thread->task->reach : walks->census.runs_no_task ? &none : NULL;
}

struct thread_walk *roll_stopped_thread(const struct walks *walks)
{
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        if (!thread->is_saved && thread->thread == walks->source->stopped_thread)
            return thread;
    }
    return NULL;
}
