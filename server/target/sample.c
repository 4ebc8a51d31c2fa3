/* Taking stacks again and again. What a halt teaches about threads and stacks is used to ask for
 * all that the next one needs in a single batch. */
#include "server/base/warnings.h"
#include "server/held/held.h"
#include "server/os/systems.h"
#include "server/stacks/review.h"
#include "server/stacks/roll.h"
#include "server/stacks/stacks.h"
#include "server/stub/emulator.h"
#include "server/target/internal.h"

#include <stdlib.h>
#include <time.h>

enum { BUSY_THREAD_LIMIT = 256 };

/* In a process with more threads than this, those that stay where they are sit out some samples. */
enum { FEW_THREADS = 16, LONGEST_REST = 14 };

/* A machine's threads are its processors as a rule, and its images stay where they are. So both are
 * looked at only this often. */
static const double roster_seconds = 1;

/* Of processor time. At its first stop qemu-user reads with signals open, and takes one that comes
 * before it has left the stub for the end of the link. */
static const double head_start_seconds = 2e-3;

struct known_thread {
    int64_t id;
    struct address_range stack; /* what its walks have read lately */
    bool is_taken;              /* for the sample at hand */
    void *last_taken;           /* may be NULL */
    unsigned still, rest;       /* samples: since it last moved, and until the next look at it */
};

struct sampler {
    struct sleepers sleepers;
    struct target *target;
    pid_t emulator;
    struct sampler_options options;
    struct stacks setting;
    struct known_thread *roster; /* in the order of the walks */
    size_t roster_size;
    double roster_expiry;
    bool is_recent;       /* it had not expired at this halt */
    bool chooses_task;    /* the one thread is no processor, so it is sampled wherever it runs */
    double cpu_accounted; /* the emulator's processor time that samples so far stand for */
    bool shows_tasks;
    unsigned tries_left, put_off; /* for the sample at hand; and stacks, by the last try */
    unsigned seed;
    size_t taken; /* stacks, in the sample at hand */
};

struct sampler *sampler_new(struct target *target, const struct sampler_options *options,
                            struct error *error)
{
    if (!target->running && !target_check_live(target, error))
        return NULL;
    if (!target_can_be_interrupted(target)) {
        error_set(error, ERROR_CANNOT_INTERRUPT,
                  "%s cannot be interrupted through its stub; start the program with "
                  "'farstack run --profile FILE'",
                  stub_kind(target->stub));
        return NULL;
    }
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler ||
        (target->modules.files.source_map &&
         !(sampler->setting.source_map = json_deep_copy(target->modules.files.source_map)))) {
        sampler_free(sampler);
        error_no_memory(error);
        return NULL;
    }
    sampler->target = target;
    sampler->emulator =
        target->running ? held_process(target->running) : stub_emulator(target->stub);
    sampler->options = *options;
    sampler->setting.arch = target->source->arch;
    if (sampler->emulator)
        sampler->cpu_accounted = emulator_cpu_seconds(sampler->emulator) + head_start_seconds;
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    warnings_clear(&sampler->setting.warnings);
    json_decref(sampler->setting.source_map);
    free(sampler->roster);
    free(sampler);
}

const struct stacks *sampler_setting(struct sampler *sampler)
{
    const struct module_list *list = &sampler->target->modules;
    warnings_append(&sampler->setting.warnings, &sampler->target->source->lasting_warnings);
    for (size_t i = 0; i < list->count; i++) {
        if (list->modules[i]->open)
            warnings_append(&sampler->setting.warnings, &list->modules[i]->warnings);
    }
    return &sampler->setting;
}

static struct known_thread *find_thread(const struct sampler *sampler, int64_t id)
{
    for (size_t i = 0; i < sampler->roster_size; i++) {
        if (sampler->roster[i].id == id)
            return &sampler->roster[i];
    }
    return NULL;
}

static bool set_roster(struct sampler *sampler, const struct source_thread *threads, size_t count,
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

static bool update_roster(struct sampler *sampler, struct error *error)
{
    struct target *target = sampler->target;
    const struct source_traits *traits = &target->source->traits;
    const struct source_thread only = {
        .id = sampler->options.thread ? *sampler->options.thread : target->source->stopped_thread};
    sampler->is_recent = !traits->is_process && task_now() < sampler->roster_expiry;
    if (sampler->is_recent)
        modules_presume_unchanged(&target->modules);
    else
        sampler->roster_expiry = task_now() + roster_seconds;
    if (target->running)
        return set_roster(sampler, &(struct source_thread){.id = target->source->stopped_thread}, 1,
                          error);
    if (traits->stops_one_thread || (sampler->options.thread && traits->is_process))
        return set_roster(sampler, &only, 1, error);
    if (sampler->is_recent && (sampler->options.thread || find_thread(sampler, only.id)))
        return true;
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(target->source, &threads, &count, error))
        return false;
    sampler->chooses_task = sampler->options.thread != NULL;
    for (size_t i = 0; i < count; i++)
        sampler->chooses_task &= threads[i].id != only.id;
    return sampler->options.thread && !sampler->chooses_task
               ? set_roster(sampler, &only, 1, error)
               : set_roster(sampler, threads, count, error);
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

/* Stubs of processes give whole pages, and most of them name the stack pointer with the stop. */
static bool anticipate(struct sampler *sampler, struct error *error)
{
    struct source *source = sampler->target->source;
    if (source->traits.is_process)
        return true;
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

static bool find_tasks(struct sampler *sampler, struct error *error)
{
    struct walks *walks = &sampler->target->walks;
    const char *process = sampler->options.process;
    bool is_known_bare = sampler->is_recent && !walks->modules->kernel;
    if (!is_known_bare && !kernels_update(walks->modules, walks->source, error))
        return false;
    /* A kernel's stacks lead into its processes only by way of its tasks. */
    sampler->shows_tasks = sampler->options.tasks || walks->modules->kernel;
    if (!sampler->shows_tasks && !process && !sampler->chooses_task)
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

/* A stack counts for the samples that its thread then sits out. Their number must not depend on
 * what this look has found, or a thread's brief spells of work would count for less than its waits.
 */
static void plan_rest(struct sampler *sampler, struct known_thread *thread, void *taken)
{
    unsigned longest = thread->still > LONGEST_REST / 4 ? LONGEST_REST : 4 * thread->still;
    if (sampler->target->source->traits.is_process && sampler->roster_size > FEW_THREADS)
        thread->rest = (unsigned)rand_r(&sampler->seed) % (longest + 1);
    thread->still = taken == thread->last_taken ? thread->still + 1 : 0;
    thread->last_taken = taken;
}

static bool take_stack(struct sampler *sampler, struct known_thread *thread,
                       const struct walk *walk, const struct os_task *task)
{
    if (thread->rest > 0) {
        thread->rest--;
        sampler->options.repeat(thread->last_taken);
        sampler->taken++;
        return true;
    }
    if (walk->count == 0)
        return true;
    void *taken =
        sampler->options.take(sampler->options.context, walk, task ? task->facts.name : NULL);
    if (!taken)
        return false;
    plan_rest(sampler, thread, taken);
    sampler->taken++;
    return true;
}

static bool walk_roster(struct sampler *sampler, struct error *error)
{
    struct target *target = sampler->target;
    struct walks *walks = &target->walks;
    for (bool stand = false; !stand;) {
        if (!walks_begin_blank(walks, sampler->roster_size, error))
            return false;
        for (size_t i = 0; i < walks->count; i++) {
            walks->threads[i].thread = sampler->roster[i].id;
            walks->threads[i].wanted = sampler->roster[i].rest == 0;
        }
        if (!anticipate(sampler, error) || !find_tasks(sampler, error) ||
            !walks_advance(walks, sampler->options.max_frames + 1, error) ||
            !walks_review(walks, &stand, error))
            return false;
    }
    for (size_t i = 0; i < walks->count; i++) {
        const struct walk *walk = &walks->threads[i].walk;
        const struct os_task *task = sampler->shows_tasks ? walks->threads[i].task : NULL;
        remember_stack(&sampler->roster[i].stack, walks->threads[i].stack_read);
        if (sampler->roster[i].is_taken)
            continue;
        if (sampler->tries_left > 0 && is_in_passage(walks, &walks->threads[i])) {
            sampler->put_off++;
            continue;
        }
        sampler->roster[i].is_taken = walks->modules->kernel != NULL;
        if (!take_stack(sampler, &sampler->roster[i], walk, task))
            return error_no_memory(error);
    }
    return true;
}

static bool look(void *context, struct error *error)
{
    struct sampler *sampler = context;
    struct source *source = sampler->target->source;
    bool done = update_roster(sampler, error);
    bool repeats = done && sampler->is_recent && source->methods->expect_the_same;
    if (repeats)
        source->methods->expect_the_same(source, true);
    done = done && walk_roster(sampler, error);
    if (repeats)
        source->methods->expect_the_same(source, false);
    walks_clear(&sampler->target->walks); /* they need not be of all threads, as others expect */
    return done;
}

/* qemu-user throws its translated code away at each stop. On a busy host, the clock alone would
 * stop it again before it had done more than translate, so it has to earn each sample by running.
 */
static bool has_earned_sample(struct sampler *sampler)
{
    enum { SAVED_PERIODS = 4 };
    double cpu = emulator_cpu_seconds(sampler->emulator);
    sampler->cpu_accounted =
        fmax(sampler->cpu_accounted, cpu - SAVED_PERIODS * sampler->options.period);
    return cpu > sampler->cpu_accounted;
}

static bool sample_emulator(struct sampler *sampler, struct error *error)
{
    /* Of a period, which leaves room for the halt. */
    const double price = 0.75;
    if (!has_earned_sample(sampler))
        return true;
    pid_t threads[BUSY_THREAD_LIMIT];
    size_t count =
        emulator_find_busy(sampler->emulator, true, &sampler->sleepers, threads, BUSY_THREAD_LIMIT);
    for (size_t i = 0; i < count; i++) {
        bool wanted = !sampler->options.thread || *sampler->options.thread == threads[i];
        if (wanted && !stub_glance(sampler->target->stub, threads[i], look, sampler, error))
            return false;
    }
    sampler->cpu_accounted += (double)sampler->taken * price * sampler->options.period;
    return true;
}

/* The walk comes after the halt, so only the search for threads competes with the program. */
static bool sample_running(struct sampler *sampler, struct sample *sample, struct error *error)
{
    struct target *target = sampler->target;
    pid_t threads[BUSY_THREAD_LIMIT];
    clock_t start = clock();
    size_t count = emulator_find_busy(sampler->emulator, false, &sampler->sleepers, threads,
                                      BUSY_THREAD_LIMIT);
    double search = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (size_t i = 0; i < count; i++) {
        bool is_seen;
        double halted;
        if (sampler->options.thread && *sampler->options.thread != threads[i])
            continue;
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

static bool sample_machine(struct sampler *sampler, struct error *error)
{
    enum { RETRIES = 2 };
    const double moment_seconds = 1e-4;
    for (size_t i = 0; i < sampler->roster_size; i++)
        sampler->roster[i].is_taken = false;
    for (sampler->tries_left = RETRIES;; sampler->tries_left--) {
        sampler->put_off = 0;
        if (!stub_glance(sampler->target->stub, 0, look, sampler, error))
            return false;
        if (sampler->put_off == 0)
            return true;
        task_sleep(moment_seconds);
    }
}

/* The halt begins as the interrupt arrives, long before a stub has stopped all threads and said so.
 * The resume takes as long to get there. */
static bool sample_through_stub(struct sampler *sampler, struct sample *sample, struct error *error)
{
    struct target *target = sampler->target;
    double start = task_now(), halted = target_stats(target).halted_seconds;
    bool done =
        sampler->emulator ? sample_emulator(sampler, error) : sample_machine(sampler, error);
    sample->halted_seconds =
        sampler->emulator ? target_stats(target).halted_seconds - halted : task_now() - start;
    if (sampler->taken > 0)
        pace_note(&target->pace, sample->halted_seconds);
    return done;
}

bool sampler_take(struct sampler *sampler, struct sample *sample, struct error *error)
{
    sampler->taken = 0;
    *sample = (struct sample){0};
    bool done =
        (sampler->target->running ? sample_running : sample_through_stub)(sampler, sample, error);
    sample->stacks = sampler->taken;
    return done;
}

/* On a busy host, a glimpse's halt is mostly the wait for a processor, which the thread would have
 * had anyway. To yield to that would only make the rate uneven. */
double sampler_usual_cost(const struct sampler *sampler)
{
    const struct target *target = sampler->target;
    return target->running ? pace_least_cost(&target->pace) : pace_usual_cost(&target->pace);
}
