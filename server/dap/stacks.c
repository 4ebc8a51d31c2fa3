/* Threads, their frames, and each frame's registers. */
#include "server/dap/session.h"

#include "server/base/json.h"
#include "server/dap/frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    PAGE_LIMIT = 1 << 16, /* frames in one response, which an editor must be able to show */
    CAUSE_DEPTH = 64,     /* how far a fault's handler may be from its boundary */
};

void session_warn(struct session *session, const struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        const char *kind = warnings->items[i].kind, *message = warnings->items[i].message;
        /* That one is a hint about the command line. */
        if (strcmp(kind, "notStarted") != 0 && !json_object_get(session->warned, message) &&
            json_put(session->warned, message, json_true()))
            peer_say(&session->peer, message);
    }
}

static json_t *thread_entry(const struct listed_thread *thread)
{
    char numbered[32];
    snprintf(numbered, sizeof numbered, "Thread %" PRId64, thread->id);
    return json_pack("{sI ss}", "id", (json_int_t)thread->id, "name",
                     thread->name ? thread->name : numbered);
}

static bool refresh_threads(struct session *session, struct error *error)
{
    struct thread_listing listing;
    json_t *list = json_array();
    bool complete = target_threads(session->target, TASKS_RUNNING, NULL, &listing, error) && list;
    for (size_t i = 0; complete && i < listing.count; i++)
        complete = json_push(list, thread_entry(&listing.threads[i]));
    arena_free(&listing.arena);
    json_decref(session->threads);
    session->threads = json_finish(list, complete);
    return complete;
}

/* Editors ask at any time, and that is no reason to halt the target. */
json_t *dap_threads(struct session *session, json_t *arguments, struct error *error)
{
    (void)arguments;
    enum target_state state =
        session->target ? target_status(session->target).state : TARGET_EXITED;
    if (state == TARGET_STOPPED && !refresh_threads(session, error))
        return NULL;
    bool known = (state == TARGET_STOPPED || state == TARGET_RUNNING) && session->threads;
    return json_wrap("threads", known ? json_incref(session->threads) : json_array());
}

/* It has just that thread, and is the caller's. */
static struct backtrace *backtrace_of(struct session *session, int64_t thread,
                                      struct backtrace_options options, struct error *error)
{
    options.thread = &thread;
    struct stacks *stacks = target_collect(session->target, &options, error);
    struct backtrace *backtrace = stacks ? stacks_name(stacks, error) : NULL;
    stacks_free(stacks);
    if (!backtrace)
        return NULL;
    session_warn(session, &backtrace->warnings);
    if (backtrace->count > 0)
        return backtrace;
    backtrace_free(backtrace);
    error_set(error, ERROR_EXITED, "the program has exited; start it again");
    return NULL;
}

void frames_forget(struct session *session)
{
    session->stale_frames += (json_int_t)json_array_size(session->frames);
    json_array_clear(session->frames);
    json_object_clear(session->frame_ids);
}

/* A frame keeps its id for the whole stop. The result is borrowed, and NULL when out of memory. */
static json_t *frame_id(struct session *session, int64_t thread, size_t level)
{
    char key[48];
    snprintf(key, sizeof key, "%" PRId64 " %zu", thread, level);
    if (!json_object_get(session->frame_ids, key) &&
        json_push(session->frames, json_pack("[I I]", (json_int_t)thread, (json_int_t)level)))
        json_put(
            session->frame_ids, key,
            json_integer(session->stale_frames + (json_int_t)json_array_size(session->frames)));
    return json_object_get(session->frame_ids, key);
}

struct page {
    int64_t thread;
    size_t first; /* the level at which the stack begins */
    size_t start, levels;
};

/* A stack that did not reach its true end has one more frame, which says so. */
static json_t *page_to_body(struct session *session, const struct page *page,
                            const struct named_stack *stack)
{
    bool goes_on = stack->end == END_LIMIT;
    bool beyond_end = page->first > 0 && stack->count == 0;
    size_t known = page->first + stack->count;
    size_t total = known + (!goes_on && !beyond_end && stack->end != END_OUTERMOST);

    json_t *list = json_array();
    bool complete = true;
    for (size_t level = page->start;
         complete && level < total && level < page->start + page->levels; level++) {
        json_t *entry = level < known
                            ? frame_to_dap(&stack->frames[level - page->first], session->origin)
                            : ending_to_dap(stack);
        json_t *id = json_incref(frame_id(session, page->thread, level));
        complete = json_push(list, json_finish(entry, json_put(entry, "id", id)));
    }
    /* The depth is not known until the end is reached, so one more page is promised. */
    json_t *body = json_wrap("stackFrames", json_finish(list, complete));
    total += goes_on ? page->levels : 0;
    return json_finish(body, beyond_end ||
                                 json_put(body, "totalFrames", json_integer((json_int_t)total)));
}

json_t *dap_stack_trace(struct session *session, json_t *arguments, struct error *error)
{
    int64_t levels = param_integer(arguments, "levels");
    struct page page = {
        .thread = param_integer(arguments, "threadId"),
        .start = (size_t)param_integer(arguments, "startFrame"),
        .levels = levels > 0 && levels < PAGE_LIMIT ? (size_t)levels : PAGE_LIMIT,
    };
    /* The frame before the page tells one that starts at the end from one that starts past it. */
    page.first = page.start - (page.start > 0);
    struct backtrace_options options = {.start = page.first,
                                        .max_frames = page.start - page.first + page.levels};
    struct backtrace *backtrace = backtrace_of(session, page.thread, options, error);
    json_t *body = backtrace ? page_to_body(session, &page, backtrace->threads) : NULL;
    backtrace_free(backtrace);
    return body;
}

/* The result is borrowed. */
static const json_t *find_frame(const struct session *session, int64_t id, struct error *error)
{
    const json_t *frame = json_array_get(session->frames, (size_t)(id - session->stale_frames - 1));
    if (!frame)
        error_set(error, ERROR_INVALID_PARAMS,
                  "there is no frame %" PRId64 " at this stop; ask for the stack again", id);
    return frame;
}

json_t *dap_scopes(struct session *session, json_t *arguments, struct error *error)
{
    int64_t id = param_integer(arguments, "frameId");
    if (!find_frame(session, id, error))
        return NULL;
    return json_pack("{s[{ss ss sI sb}]}", "scopes", "name", "Registers", "presentationHint",
                     "registers", "variablesReference", (json_int_t)id, "expensive", false);
}

json_t *dap_variables(struct session *session, json_t *arguments, struct error *error)
{
    const json_t *frame =
        find_frame(session, param_integer(arguments, "variablesReference"), error);
    if (!frame)
        return NULL;
    struct backtrace_options options = {.start =
                                            (size_t)json_integer_value(json_array_get(frame, 1)),
                                        .max_frames = 1,
                                        .registers = true};
    struct backtrace *backtrace =
        backtrace_of(session, json_integer_value(json_array_get(frame, 0)), options, error);
    if (!backtrace)
        return NULL;
    const struct named_stack *stack = backtrace->threads;
    json_t *body = json_wrap("variables", registers_to_dap(stack->count ? stack->frames : NULL));
    backtrace_free(backtrace);
    return body;
}

/* A machine's fault is no signal: it shows as a boundary on the stack of its handler. */
static json_t *innermost_exception(const struct named_stack *stack, struct error *error)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct named_cause *cause = stack->frames[i].cause;
        if (cause && cause->name)
            return cause_to_dap(cause);
    }
    error_set(error, ERROR_UNSUPPORTED, "the target was not stopped by a signal or an exception");
    return NULL;
}

json_t *dap_exception_info(struct session *session, json_t *arguments, struct error *error)
{
    struct stop stop = target_status(session->target);
    int64_t thread =
        param_value(arguments, "threadId") ? param_integer(arguments, "threadId") : stop.thread;
    if (*stop.signal)
        return signal_to_dap(&stop);
    struct backtrace *backtrace =
        backtrace_of(session, thread, (struct backtrace_options){.max_frames = CAUSE_DEPTH}, error);
    json_t *body = backtrace ? innermost_exception(backtrace->threads, error) : NULL;
    backtrace_free(backtrace);
    return body;
}
