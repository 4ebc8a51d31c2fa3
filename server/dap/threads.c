/* Threads. An operating system's tasks are among them, and a processor then goes by the id of the
 * task that it runs. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <inttypes.h>
#include <stdio.h>

enum { NAME_SIZE = 160 };

bool threads_refresh(struct session *session, struct error *error)
{
    struct thread_listing listing;
    if (!target_threads(session->target, session->tasks, NULL, &listing, error)) {
        arena_free(&listing.arena);
        return false;
    }
    arena_free(&session->threads.arena);
    session->threads = listing;
    session_warn(session, &listing.warnings);
    return true;
}

static const struct listed_thread *find_thread(const struct thread_listing *listing, int64_t id)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->threads[i].id == id)
            return &listing->threads[i];
    }
    return NULL;
}

int64_t thread_on_processor(const struct session *session, int64_t processor)
{
    for (size_t i = 0; i < session->threads.count; i++) {
        const struct listed_thread *thread = &session->threads.threads[i];
        if (thread->task && thread->task->cpu.is_known && thread->task->cpu.value == processor)
            return thread->id;
    }
    return processor;
}

bool processor_of_thread(const struct session *session, int64_t *thread, struct error *error)
{
    const struct listed_thread *listed = find_thread(&session->threads, *thread);
    if (!listed || !listed->task)
        return true;
    if (!listed->task->cpu.is_known)
        return error_set(error, ERROR_UNSUPPORTED,
                         "this task is not running, so it cannot be stepped; set a breakpoint in "
                         "it, and continue");
    *thread = listed->task->cpu.value;
    return true;
}

/* The result is borrowed from the thread, or lies in `buffer`. The threads of a process often share
 * a name, so the id is added. */
static const char *name_of(const struct listed_thread *thread, char buffer[NAME_SIZE])
{
    if (thread->task && thread->task->name)
        return thread->task->name;
    snprintf(buffer, NAME_SIZE, "Thread %" PRId64 "%s%s", thread->id, thread->name ? ": " : "",
             thread->name ? thread->name : "");
    return buffer;
}

static bool is_deadlocked(const struct deadlocks *deadlocks, int64_t thread)
{
    for (size_t i = 0; i < deadlocks->count; i++) {
        for (size_t member = 0; member < deadlocks->circles[i].count; member++) {
            if (deadlocks->circles[i].threads[member] == thread)
                return true;
        }
    }
    return false;
}

/* As in "logger (blocked on mutex bus_lock, held by sensor)". */
static json_t *title_of(const struct thread_listing *listing, const struct listed_thread *thread)
{
    char own[NAME_SIZE], other[NAME_SIZE];
    const char *name = name_of(thread, own);
    if (!thread->task || !thread->task->state)
        return json_text(name);
    const char *state =
        is_deadlocked(&listing->deadlocks, thread->id) ? "deadlocked" : thread->task->state;
    const struct wait_facts *wait = &thread->task->waits_on;
    if (!wait->kind)
        return json_sprintf("%s (%s)", name, state);
    const struct listed_thread *holder =
        wait->holder.is_known ? find_thread(listing, wait->holder.value) : NULL;
    return json_sprintf("%s (%s on %s%s%s%s%s)", name, state, wait->kind, wait->name ? " " : "",
                        wait->name ? wait->name : "", holder ? ", held by " : "",
                        holder ? name_of(holder, other) : "");
}

/* Editors ask at any time, and that is no reason to halt the target. */
json_t *dap_threads(struct session *session, json_t *arguments, struct error *error)
{
    (void)arguments;
    enum target_state state =
        session->target ? target_status(session->target).state : TARGET_EXITED;
    if (state == TARGET_STOPPED && !threads_refresh(session, error))
        return NULL;
    error_no_memory(error);
    const struct thread_listing *listing = &session->threads;
    size_t count = state == TARGET_STOPPED || state == TARGET_RUNNING ? listing->count : 0;
    json_t *list = json_array();
    bool complete = true;
    for (const struct listed_thread *each = listing->threads; complete && count-- > 0; each++) {
        char buffer[NAME_SIZE];
        /* What a task was doing at the last stop is no longer true. */
        json_t *name =
            state == TARGET_STOPPED ? title_of(listing, each) : json_text(name_of(each, buffer));
        json_t *entry = json_wrap("name", name);
        complete =
            json_push(list, json_finish(entry, json_put(entry, "id", json_integer(each->id))));
    }
    return json_wrap("threads", json_finish(list, complete));
}
