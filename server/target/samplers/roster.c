#include "server/os/systems.h"
#include "server/stacks/review.h"
#include "server/stacks/roll.h"
#include "server/target/samplers/sampler.h"

#include <stdlib.h>

bool roster_set(struct sampler *sampler, const struct source_thread *threads, size_t count,
                struct error *error)
{
    struct known_thread *roster = calloc(count + 1, sizeof *roster);
    if (!roster)
        return error_no_memory(error);
    /* Threads come and go, but keep their order. */
    for (size_t i = 0, next = 0; i < count; i++) {
        size_t at = next;
        while (at < sampler->roster_size && sampler->roster[at].id != threads[i].id)
            at++;
        bool is_known = at < sampler->roster_size;
        roster[i] = is_known ? sampler->roster[at] : (struct known_thread){.id = threads[i].id};
        next = is_known ? at + 1 : next;
    }
    free(sampler->roster);
    sampler->roster = roster;
    sampler->roster_size = count;
    return true;
}

bool roster_set_one(struct sampler *sampler, int64_t thread, struct error *error)
{
    return roster_set(sampler, &(struct source_thread){.id = thread}, 1, error);
}

/* A kernel's stacks lead into its processes only by way of its tasks. */
static bool shows_tasks(const struct sampler *sampler)
{
    return sampler->options.tasks || sampler->target->modules.kernel;
}

static bool find_tasks(struct sampler *sampler, struct error *error)
{
    struct walks *walks = &sampler->target->walks;
    const char *process = sampler->options.process;
    if (!sampler->is_known_bare && !kernels_update(walks->modules, walks->source, error))
        return false;
    if (!shows_tasks(sampler) && !process && !sampler->chooses_task)
        return true;
    if (!roll_add_tasks(walks, TASKS_SAMPLED, error))
        return false;
    for (size_t i = 0; i < walks->count; i++) {
        struct os_task *task = walks->threads[i].task;
        walks->threads[i].wanted =
            sampler->chooses_task
                ? task && task->thread == *sampler->options.thread
                : !process || (task && census_is_in_process(&walks->census, task, process));
        if (task)
            task->is_wanted = walks->threads[i].wanted;
    }
    warnings_append(&sampler->setting.warnings, &walks->census.warnings);
    return census_restore(&walks->census, error);
}

static bool make_walks(struct sampler *sampler, struct error *error)
{
    struct walks *walks = &sampler->target->walks;
    for (bool stand = false; !stand;) {
        if (!walks_begin_blank(walks, sampler->roster_size, error))
            return false;
        for (size_t i = 0; i < walks->count; i++) {
            walks->threads[i].thread = sampler->roster[i].id;
            walks->threads[i].wanted = sampler->roster[i].rest == 0;
        }
        if ((sampler->kind->anticipate && !sampler->kind->anticipate(sampler, error)) ||
            !find_tasks(sampler, error) ||
            !walks_advance(walks, sampler->options.max_frames + 1, error) ||
            !walks_review(walks, &stand, error))
            return false;
    }
    return true;
}

bool roster_walk(struct sampler *sampler, walk_user *use, struct error *error)
{
    struct walks *walks = &sampler->target->walks;
    bool done = make_walks(sampler, error);
    for (size_t i = 0; done && i < walks->count; i++)
        done = use(sampler, &sampler->roster[i], &walks->threads[i]) || error_no_memory(error);
    walks_clear(walks); /* they need not be of all threads, as others expect */
    return done;
}

bool roster_take_stack(struct sampler *sampler, struct known_thread *thread,
                       const struct thread_walk *walk)
{
    if (walk->walk.count == 0)
        return true;
    const char *task = walk->task && shows_tasks(sampler) ? walk->task->facts.name : NULL;
    thread->last_taken = sampler->options.take(sampler->options.context, &walk->walk, task);
    sampler->taken += thread->last_taken != NULL;
    return thread->last_taken != NULL;
}
