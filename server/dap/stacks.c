/* A thread's frames, page by page. */
#include "server/dap/session.h"

#include "server/base/json.h"
#include "server/base/json_writer.h"

#include <string.h>

enum { PAGE_LIMIT = 1 << 16 }; /* frames in one response, which an editor must be able to show */

void session_warn(struct session *session, const struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        const char *kind = warnings->items[i].kind, *message = warnings->items[i].message;
        /* One is a hint about the command line, and a step has told of its own trouble. */
        if (strcmp(kind, "notStarted") != 0 && strcmp(kind, "step") != 0 &&
            !json_object_get(session->warned, message) &&
            json_put(session->warned, message, json_true()))
            peer_say(&session->peer, message);
    }
}

struct backtrace *session_backtrace(struct session *session, int64_t thread,
                                    struct backtrace_options options, struct error *error)
{
    options.thread = &thread;
    options.tasks = session->tasks;
    struct stacks *stacks = target_collect(session->target, &options, error);
    struct backtrace *backtrace = stacks ? stacks_name(stacks, error) : NULL;
    stacks_free(stacks);
    if (!backtrace)
        return NULL;
    session_warn(session, &backtrace->warnings);
    error_no_memory(error);
    if (backtrace->count > 0)
        return backtrace;
    backtrace_free(backtrace);
    error_set(error, ERROR_EXITED, "the program has exited; start it again");
    return NULL;
}

struct page {
    int64_t thread;
    size_t first; /* the level at which the stack begins */
    size_t start, levels;
};

/* `frame` is NULL for the line that says why the stack has ended. */
static json_t *frame_entry(struct session *session, const struct named_stack *stack,
                           const struct named_frame *frame, struct handle handle)
{
    /* An editor opens the first frame that has a source, which should be the one that faulted. */
    bool is_handler =
        handle.thread == session->stopped_thread && handle.index < session->handler_frames;
    handle.kind = !frame || frame->cause ? HANDLE_LABEL
                  : frame->code->file    ? HANDLE_FRAME
                                         : HANDLE_BARE_FRAME;
    json_t *entry =
        frame ? frame_to_dap(frame, !is_handler, session->origin) : ending_to_dap(stack);
    int64_t id = handles_number(&session->handles, handle);
    return json_finish(entry, id && json_put(entry, "id", json_integer(id)));
}

/* A stack that did not reach its true end has one more frame, which says so. */
static json_t *page_to_body(struct session *session, const struct page *page,
                            const struct named_stack *stack)
{
    bool goes_on = stack->end == END_LIMIT;
    bool beyond_end = page->first > 0 && stack->count == 0;
    size_t known = page->first + stack->count;
    size_t total = known + (!goes_on && !beyond_end && stack->end != END_OUTERMOST);

    struct json_rows rows = {0};
    bool complete = true;
    for (size_t level = page->start;
         complete && level < total && level < page->start + page->levels; level++) {
        const struct named_frame *frame =
            level < known ? &stack->frames[level - page->first] : NULL;
        struct handle handle = {.thread = page->thread, .index = level};
        complete = json_rows_add(&rows, json_freeze(frame_entry(session, stack, frame, handle)), 0);
    }
    /* The depth is not known until the end is reached, so one more page is promised. */
    json_t *body = json_wrap("stackFrames", json_rows_finish(&rows, complete));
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
    struct backtrace *backtrace = session_backtrace(session, page.thread, options, error);
    json_t *body = backtrace ? page_to_body(session, &page, backtrace->threads) : NULL;
    backtrace_free(backtrace);
    return body;
}
