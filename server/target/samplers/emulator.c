/* A qemu-user that we started. Its busy threads are halted one by one: through its stub, or by the
 * keeper where it has none. */
#include "server/stub/emulator.h"
#include "server/base/promptness.h"
#include "server/held/held.h"
#include "server/target/samplers/sampler.h"

#include <time.h>

enum { BUSY_THREAD_LIMIT = 256 };

struct emulator {
    struct sampler sampler;
    struct sleepers sleepers;
};

static size_t find_busy(struct emulator *emulator, pid_t process, bool by_trap,
                        pid_t threads[BUSY_THREAD_LIMIT])
{
    const int64_t *chosen = emulator->sampler.options.thread;
    size_t count =
        emulator_find_busy(process, by_trap, &emulator->sleepers, threads, BUSY_THREAD_LIMIT);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!chosen || *chosen == threads[i])
            threads[kept++] = threads[i];
    }
    return kept;
}

static bool look(void *context, struct error *error)
{
    struct sampler *sampler = context;
    return roster_set_one(sampler, sampler->target->source->stopped_thread, error) &&
           roster_walk(sampler, roster_take_stack, error);
}

struct stub_emulator {
    struct emulator emulator;
    double cpu_accounted; /* the processor time that samples so far stand for */
};

static void begin_with_stub(struct sampler *sampler)
{
    /* At its first stop qemu-user reads with signals open, and takes one that comes before it has
     * left the stub for the end of the link. */
    const double head_start_seconds = 2e-3;
    ((struct stub_emulator *)sampler)->cpu_accounted =
        emulator_cpu_seconds(stub_emulator(sampler->target->stub)) + head_start_seconds;
}

/* qemu-user throws its translated code away at each stop. On a busy host, the clock alone would
 * stop it again before it had done more than translate, so it has to earn each sample by running.
 */
static bool has_earned_sample(struct stub_emulator *own, pid_t process)
{
    enum { SAVED_PERIODS = 4 };
    double cpu = emulator_cpu_seconds(process), period = own->emulator.sampler.options.period;
    own->cpu_accounted = fmax(own->cpu_accounted, cpu - SAVED_PERIODS * period);
    return cpu > own->cpu_accounted;
}

static bool take_through_stub(struct sampler *sampler, struct sample *sample, struct error *error)
{
    /* Of a period, which leaves room for the halt. */
    const double price = 0.75;
    struct stub_emulator *own = (struct stub_emulator *)sampler;
    struct target *target = sampler->target;
    pid_t process = stub_emulator(target->stub), threads[BUSY_THREAD_LIMIT];
    if (!has_earned_sample(own, process))
        return true;
    double halted = target_stats(target).halted_seconds;
    size_t count = find_busy(&own->emulator, process, true, threads);
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = stub_glance(target->stub, threads[i], look, sampler, error);
    own->cpu_accounted += (double)sampler->taken * price * sampler->options.period;
    sample->halted_seconds = target_stats(target).halted_seconds - halted;
    if (sampler->taken > 0)
        pace_note(&target->pace, sample->halted_seconds);
    return done;
}

const struct sampler_kind stub_emulator_sampler = {
    .size = sizeof(struct stub_emulator),
    .take = take_through_stub,
    .cost = pace_usual_cost,
    .begin = begin_with_stub,
};

static void begin_with_keeper(struct sampler *sampler)
{
    (void)sampler;
    ask_for_prompt_turns();
}

/* The walk comes after the halt, so only the search for threads competes with the program. */
static bool take_through_keeper(struct sampler *sampler, struct sample *sample, struct error *error)
{
    struct target *target = sampler->target;
    pid_t threads[BUSY_THREAD_LIMIT];
    clock_t start = clock();
    size_t count =
        find_busy((struct emulator *)sampler, held_process(target->running), false, threads);
    double search = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (size_t i = 0; i < count; i++) {
        bool is_seen;
        double halted;
        if (!held_glance(target->running, threads[i], &is_seen, &halted, error))
            return false;
        sample->halted_seconds += halted / (double)count;
        modules_forget_stop(&target->modules);
        if (is_seen && !look(sampler, error))
            return false;
    }
    if (count > 0)
        pace_note(&target->pace, fmax(sample->halted_seconds, search));
    return true;
}

/* On a busy host, a glimpse's halt is mostly the wait for a processor, which the thread would have
 * had anyway. To yield to that would only make the rate uneven. */
const struct sampler_kind held_emulator_sampler = {
    .size = sizeof(struct emulator),
    .take = take_through_keeper,
    .cost = pace_least_cost,
    .begin = begin_with_keeper,
};
