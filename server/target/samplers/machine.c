/* A machine or a board. What a halt teaches about its processors and their stacks is used to ask
 * for all that the next one needs in a single batch. */
#include "server/target/samplers/sampler.h"

#include <stdlib.h>

/* A machine's threads are its processors as a rule, and its images stay where they are. So both are
 * looked at only this often. */
static const double roster_seconds = 1;

struct machine {
    struct sampler sampler;
    struct source_thread *processors; /* with no names, which would not outlast their stop */
    size_t processor_count;
    double expiry;                /* of those */
    unsigned tries_left, put_off; /* for the sample at hand; and stacks, by the last try */
};

static struct machine *machine_of(struct sampler *sampler)
{
    return (struct machine *)sampler;
}

static bool is_processor(const struct machine *machine, int64_t thread)
{
    for (size_t i = 0; i < machine->processor_count; i++) {
        if (machine->processors[i].id == thread)
            return true;
    }
    return false;
}

static bool list_processors(struct machine *machine, struct error *error)
{
    struct sampler *sampler = &machine->sampler;
    const int64_t *chosen = sampler->options.thread;
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(sampler->target->source, &threads, &count, error))
        return false;
    struct source_thread *processors = calloc(count, sizeof *processors);
    if (!processors)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        processors[i].id = threads[i].id;
    free(machine->processors);
    machine->processors = processors;
    machine->processor_count = count;
    sampler->chooses_task = chosen && !is_processor(machine, *chosen);
    return chosen && !sampler->chooses_task ? roster_set_one(sampler, *chosen, error)
                                            : roster_set(sampler, processors, count, error);
}

/* All registers come in one batch, since the walks will need them anyway. */
static bool choose_reader(struct sampler *sampler, struct error *error)
{
    struct source *source = sampler->target->source;
    bool chosen = sampler->roster_size == 1 || !source->arch->user_mode.name;
    for (size_t i = 0; !chosen && i < sampler->roster_size; i++)
        source_anticipate_registers(source, sampler->roster[i].id);
    for (size_t i = 0; !chosen && i < sampler->roster_size; i++) {
        if (!source_offer_reader(source, sampler->roster[i].id, &chosen, error))
            return false;
    }
    return true;
}

static bool anticipate(struct sampler *sampler, struct error *error)
{
    struct source *source = sampler->target->source;
    if (!choose_reader(sampler, error))
        return false;
    for (size_t i = 0; !source->map.lowest && i < sampler->roster_size; i++)
        source_anticipate_memory(source, sampler->roster[i].stack, MEMORY_STACK);
    return true;
}

/* A range that covers the usual depths spares a second read, but bytes cost time too. */
static void remember_stack(struct address_range *known, struct address_range read)
{
    enum { WIDEST_UNION = 1024 };
    struct address_range both = {known->start < read.start ? known->start : read.start,
                                 known->end > read.end ? known->end : read.end};
    if (read.start < read.end)
        *known = both.end - both.start <= WIDEST_UNION ? both : read;
}

/* An emulator often halts a processor just as it enters its kernel, where the way back is hidden or
 * half saved. A moment later it is not. */
static bool is_in_passage(const struct walks *walks, const struct thread_walk *thread)
{
    const struct walk *walk = &thread->walk;
    size_t last = thread->space ? thread->first_in_space : walk->count - 1;
    return walks->modules->kernel && walk->count > 0 &&
           (walk->frames[last].guess ||
            (!thread->space && walk->end.reason != END_OUTERMOST && walk->ended));
}

static bool use_walk(struct sampler *sampler, struct known_thread *thread,
                     const struct thread_walk *walk)
{
    const struct walks *walks = &sampler->target->walks;
    struct machine *machine = machine_of(sampler);
    remember_stack(&thread->stack, walk->stack_read);
    if (thread->is_taken)
        return true;
    thread->is_taken = machine->tries_left == 0 || !is_in_passage(walks, walk);
    machine->put_off += !thread->is_taken;
    return !thread->is_taken || roster_take_stack(sampler, thread, walk);
}

static bool look(void *context, struct error *error)
{
    struct machine *machine = context;
    struct target *target = machine->sampler.target;
    struct source *source = target->source;
    bool is_recent = task_now() < machine->expiry && is_processor(machine, source->stopped_thread);
    if (is_recent) {
        modules_presume_unchanged(&target->modules);
        if (source->methods->anticipate_physical)
            source->methods->anticipate_physical(source);
    } else if (list_processors(machine, error)) {
        machine->expiry = task_now() + roster_seconds;
    } else {
        return false;
    }
    machine->sampler.is_known_bare = is_recent && !target->modules.kernel;
    source->presumed = (struct presumed_threads){machine->processors, machine->processor_count};
    bool done = roster_walk(&machine->sampler, use_walk, error);
    source->presumed = (struct presumed_threads){0};
    return done;
}

static bool glance_until_clear(struct machine *machine, struct error *error)
{
    enum { RETRIES = 2 };
    const double moment_seconds = 1e-4;
    for (machine->tries_left = RETRIES;; machine->tries_left--) {
        machine->put_off = 0;
        if (!stub_glance(machine->sampler.target->stub, 0, look, machine, error))
            return false;
        if (machine->put_off == 0)
            return true;
        task_sleep(moment_seconds);
    }
}

static bool take(struct sampler *sampler, struct sample *sample, struct error *error)
{
    double start = task_now();
    for (size_t i = 0; i < sampler->roster_size; i++)
        sampler->roster[i].is_taken = false;
    bool done = glance_until_clear(machine_of(sampler), error);
    sampler_note_halt(sampler, start, sample);
    return done;
}

static void end(struct sampler *sampler)
{
    free(machine_of(sampler)->processors);
}

const struct sampler_kind machine_sampler = {
    .size = sizeof(struct machine),
    .take = take,
    .cost = pace_usual_cost,
    .end = end,
    .anticipate = anticipate,
};
