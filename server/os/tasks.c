#include "server/os/tasks.h"

#include "server/base/json.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

struct os_task *census_add(struct census *census, uint64_t address)
{
    struct os_task *tasks =
        array_with_room(census->tasks, census->count, &census->capacity, sizeof *tasks);
    if (!tasks)
        return NULL;
    census->tasks = tasks;
    tasks[census->count] = (struct os_task){.address = address};
    return &tasks[census->count++];
}

struct os_task *census_find(const struct census *census, uint64_t address)
{
    for (size_t i = 0; i < census->count; i++) {
        if (census->tasks[i].address == address)
            return &census->tasks[i];
    }
    return NULL;
}

struct os_task *census_task_of(const struct census *census, int64_t source_thread)
{
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        if (task->facts.cpu.is_known ? task->facts.cpu.value == source_thread
                                     : task->stub_thread && task->stub_thread == source_thread)
            return task;
    }
    return NULL;
}

static bool has_name(const struct census *census, const struct os_task *task, const char *name)
{
    size_t kept = census->scheduler->longest_name;
    return task->facts.name && strncmp(task->facts.name, name, kept ? kept : SIZE_MAX) == 0;
}

bool census_is_in_process(const struct census *census, const struct os_task *task,
                          const char *process)
{
    struct optional_number own =
        task->facts.process.is_known ? task->facts.process : task->facts.id;
    uint64_t number;
    if (has_name(census, task, process))
        return true;
    if (parse_address(process, &number))
        return own.is_known && (uint64_t)own.value == number;
    /* A process's first task is listed before its others, and close to them. */
    for (size_t i = (size_t)(task - census->tasks); own.value != task->facts.id.value && i-- > 0;) {
        const struct os_task *first = &census->tasks[i];
        if (first->facts.id.is_known && first->facts.id.value == own.value)
            return has_name(census, first, process);
    }
    return false;
}

static void forget_scheduler(struct census *census)
{
    if (census->state && census->scheduler->free)
        census->scheduler->free(census->state);
    census->state = NULL;
    census->scheduler = NULL;
}

static bool offer(struct census *census, const struct scheduler *scheduler, struct error *error)
{
    bool found = false;
    census->scheduler = scheduler;
    bool asked = scheduler->recognise(census, &found, error);
    if (!found)
        forget_scheduler(census);
    return asked;
}

static bool recognise(struct census *census, struct error *error)
{
    const struct scheduler *last = census->scheduler;
    if (last && !offer(census, last, error))
        return false;
    bool has_searched = census->searched_generation == census->modules->generation + 1 &&
                        census->searched_scope == census->scope;
    for (size_t i = 0; !census->scheduler && schedulers[i]; i++) {
        if (schedulers[i] != last && !(has_searched && schedulers[i]->goes_by_files) &&
            !offer(census, schedulers[i], error))
            return false;
    }
    census->searched_generation = census->scheduler ? 0 : census->modules->generation + 1;
    census->searched_scope = census->scope;
    return true;
}

static bool has_thread(const struct source_thread *threads, size_t count, int64_t id)
{
    for (size_t i = 0; i < count; i++) {
        if (threads[i].id == id)
            return true;
    }
    return false;
}

/* A stub that lists the tasks itself shows a processor as the task that it runs. */
static void place_task(struct os_task *task, const struct source_thread *threads, size_t count)
{
    if (!has_thread(threads, count, task->stub_thread))
        task->stub_thread = 0;
    if (task->is_running && task->stub_thread)
        task->facts.cpu = known_number(task->stub_thread);
    else if (task->is_running && task->processor < count)
        task->facts.cpu = known_number(threads[task->processor].id);
    else if (task->is_running)
        task->no_context = "the task runs on a processor that the stub does not show";
}

/* False when out of memory. */
static bool number_task(struct os_task *task, json_t *taken, const struct source_thread *threads,
                        size_t count)
{
    int64_t id = task->preferred_thread ? task->preferred_thread : (int64_t)(task->address >> 31);
    if (!task->preferred_thread) /* an address that fits is the id that probes give, too */
        id = (int64_t)(task->address & INT32_MAX) ^ (id >> 1 & INT32_MAX);
    while (id <= 0 || json_object_getn(taken, (const char *)&id, sizeof id) ||
           (id != task->stub_thread && has_thread(threads, count, id)))
        id = id < 0 ? 1 : id % INT32_MAX + 1;
    task->thread = id;
    return json_object_setn_new_nocheck(taken, (const char *)&id, sizeof id, json_true()) == 0;
}

static bool number_tasks(struct census *census, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(census->source, &threads, &count, error))
        return false;
    json_t *taken = json_object();
    bool numbered = true;
    for (size_t i = 0; numbered && i < census->count; i++) {
        place_task(&census->tasks[i], threads, count);
        numbered = number_task(&census->tasks[i], taken, threads, count);
    }
    json_decref(taken);
    return numbered || error_no_memory(error);
}

struct link {
    size_t holder; /* its index, counted from 1 */
    size_t visit;  /* likewise, of the task from which the first search came here */
};

static void add_circle(struct census *census, const struct link *links, size_t first)
{
    struct deadlock *circle = &census->deadlocks.circles[census->deadlocks.count++];
    size_t count = 1;
    for (size_t i = links[first].holder - 1; i != first; i = links[i].holder - 1)
        count++;
    circle->threads = arena_array(&census->arena, count, sizeof *circle->threads);
    for (size_t i = first; circle->threads && circle->count < count; i = links[i].holder - 1)
        circle->threads[circle->count++] = census->tasks[i].thread;
}

/* A task waits for one other at most, so a search that meets its own trail has found a circle. */
void census_find_deadlocks(struct census *census)
{
    struct link *links = arena_array(&census->arena, census->count, sizeof *links);
    struct deadlock *circles = arena_array(&census->arena, census->count, sizeof *circles);
    if (!links || !circles)
        return;
    census->deadlocks = (struct deadlocks){circles, 0};
    for (size_t i = 0; i < census->count; i++) {
        struct os_task *task = &census->tasks[i];
        const struct os_task *holder = task->holder ? census_find(census, task->holder) : NULL;
        if (!holder)
            continue;
        task->facts.waits_on.holder = known_number(holder->thread);
        links[i].holder = (size_t)(holder - census->tasks) + 1;
    }
    for (size_t first = 1; first <= census->count; first++) {
        size_t at = first;
        for (; at && !links[at - 1].visit; at = links[at - 1].holder)
            links[at - 1].visit = first;
        if (at && links[at - 1].visit == first)
            add_circle(census, links, at - 1);
    }
}

static void explain_absence(struct census *census)
{
    if (census->source->traits.is_process)
        return; /* its threads are all that there is */
    warn(&census->warnings, "noTasks",
         "no operating system was recognised, so there are no tasks; for an RTOS, give the "
         "firmware's ELF file with its symbols; Linux needs QEMU, and must have booted");
}

static bool take(struct census *census, struct error *error)
{
    if (!census->source->traits.is_process && !recognise(census, error))
        return false;
    if (!census->scheduler) {
        if (census->scope == TASKS_ALL || census->scope == TASKS_SAMPLED)
            explain_absence(census);
        return true;
    }
    census->lists_all = census->scope == TASKS_ALL ||
                        (census->scope == TASKS_IF_FEW && !census->scheduler->has_many_tasks);
    if (!census->scheduler->list(census, error))
        return false;
    if (census->count == 0)
        return true;
    if (!number_tasks(census, error))
        return false;
    if (census->lists_all)
        census_find_deadlocks(census);
    return !census->arena.failed || error_no_memory(error);
}

bool census_take(struct census *census, enum task_scope scope, struct error *error)
{
    if (census->is_taken && census->scope == scope)
        return true;
    census_clear(census);
    census->scope = scope;
    census->is_taken = take(census, error);
    if (!census->is_taken)
        census_clear(census);
    return census->is_taken;
}

bool census_restore(struct census *census, struct error *error)
{
    if (census->count == 0 || !census->scheduler->restore)
        return true;
    return census->scheduler->restore(census, error) &&
           (!census->arena.failed || error_no_memory(error));
}

void census_empty(struct census *census)
{
    warnings_clear(&census->warnings);
    arena_free(&census->arena);
    census->count = 0;
    census->deadlocks = (struct deadlocks){0};
    census->runs_no_task = false;
    census->constants = NULL;
}

void census_clear(struct census *census)
{
    census_empty(census);
    free(census->tasks);
    census->tasks = NULL;
    census->capacity = 0;
    census->is_taken = census->lists_all = false;
    census->scope = TASKS_RUNNING;
}

void census_free(struct census *census)
{
    census_clear(census);
    forget_scheduler(census);
}
