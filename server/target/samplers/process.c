/* A process whose stub halts all its threads. Nothing is read ahead: such stubs give whole pages,
 * and most of them name the stack pointer with the stop. */
#include "server/target/samplers/sampler.h"

#include <stdlib.h>

/* With more threads than this, those that stay where they are sit out some samples. */
enum { FEW_THREADS = 16, LONGEST_REST = 14 };

struct process {
    struct sampler sampler;
    unsigned seed;
};

/* A stack counts for the samples that its thread then sits out. Their number must not depend on
 * what this look has found, or a thread's brief spells of work would count for less than its waits.
 */
static void plan_rest(struct process *process, struct known_thread *thread)
{
    unsigned longest = thread->still > LONGEST_REST / 4 ? LONGEST_REST : 4 * thread->still;
    if (process->sampler.roster_size > FEW_THREADS)
        thread->rest = (unsigned)rand_r(&process->seed) % (longest + 1);
}

static bool use_walk(struct sampler *sampler, struct known_thread *thread,
                     const struct thread_walk *walk)
{
    const void *before = thread->last_taken;
    if (thread->rest > 0) {
        thread->rest--;
        sampler->options.repeat(sampler->options.context, thread->last_taken);
        sampler->taken++;
    } else if (walk->walk.count > 0) {
        if (!roster_take_stack(sampler, thread, walk))
            return false;
        plan_rest((struct process *)sampler, thread);
        thread->still = thread->last_taken == before ? thread->still + 1 : 0;
    }
    return true;
}

static bool list_threads(struct sampler *sampler, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (sampler->options.thread)
        return roster_set_one(sampler, *sampler->options.thread, error);
    return source_read_threads(sampler->target->source, &threads, &count, error) &&
           roster_set(sampler, threads, count, error);
}

static bool look(void *sampler, struct error *error)
{
    return list_threads(sampler, error) && roster_walk(sampler, use_walk, error);
}

static bool take(struct sampler *sampler, struct sample *sample, struct error *error)
{
    double start = task_now();
    bool done = stub_glance(sampler->target->stub, 0, look, sampler, error);
    sampler_note_halt(sampler, start, sample);
    return done;
}

const struct sampler_kind process_sampler = {
    .size = sizeof(struct process),
    .take = take,
    .cost = pace_usual_cost,
};
