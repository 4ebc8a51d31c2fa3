/* Why the target stopped: the event, and the details of a signal or a fault. */
#include "server/dap/session.h"

#include "server/base/json.h"

enum { CAUSE_DEPTH = 64 }; /* how far a fault's handler may be from its boundary */

static struct backtrace *innermost_frames(struct session *session, int64_t thread,
                                          struct error *error)
{
    return session_backtrace(session, thread, (struct backtrace_options){.max_frames = CAUSE_DEPTH},
                             error);
}

/* A machine's fault is no signal: it shows as a boundary on the stack of its handler. */
static const struct named_frame *innermost_boundary(const struct named_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (stack->frames[i].cause && stack->frames[i].cause->name)
            return &stack->frames[i];
    }
    return NULL;
}

static bool put_exception(json_t *event, const char *name)
{
    return json_put_text(event, "reason", "exception") &&
           json_put_text(event, "description", name) && json_put_text(event, "text", name);
}

static bool put_fault(struct session *session, json_t *event)
{
    struct error ignored; /* the editor's request for the stack will meet it too */
    struct backtrace *backtrace = innermost_frames(session, session->stopped_thread, &ignored);
    const struct named_frame *boundary = backtrace ? innermost_boundary(backtrace->threads) : NULL;
    session->handler_frames = boundary ? (size_t)(boundary - backtrace->threads->frames) : 0;
    bool complete = put_exception(event, boundary ? boundary->cause->name : "fault");
    backtrace_free(backtrace);
    return complete;
}

static bool put_reason(struct session *session, json_t *event, const struct stop *stop)
{
    if (*stop->signal)
        return put_exception(event, stop->signal);
    switch (stop->reason) {
    case STOP_FAULT:
        return put_fault(session, event);
    case STOP_BREAKPOINT:
        return json_put_text(event, "reason", "breakpoint") && breakpoints_put_hits(session, event);
    case STOP_ATTACH:
        return json_put_text(event, "reason", "entry");
    case STOP_STEP:
        return json_put_text(event, "reason", "step");
    default:
        return json_put_text(event, "reason", "pause");
    }
}

void session_tell_stop(struct session *session, const struct stop *stop)
{
    struct error error;
    session->told_running = false;
    session->handler_frames = 0;
    handles_clear(&session->handles);
    if (!target_is_process(session->target) && !threads_refresh(session, &error))
        peer_say(&session->peer, error.message);
    session->stopped_thread = thread_on_processor(session, stop->thread);
    json_t *event = json_pack("{sI sb}", "threadId", (json_int_t)session->stopped_thread,
                              "allThreadsStopped", true);
    event = json_finish(event, put_reason(session, event, stop));
    console_catch_up(&session->console);
    peer_event(&session->peer, "stopped", event);
}

json_t *dap_exception_info(struct session *session, json_t *arguments, struct error *error)
{
    struct stop stop = target_status(session->target);
    int64_t thread = param_value(arguments, "threadId") ? param_integer(arguments, "threadId")
                                                        : session->stopped_thread;
    struct backtrace *backtrace = innermost_frames(session, thread, error);
    if (!backtrace)
        return NULL;
    const struct named_stack *stack = backtrace->threads;
    const struct named_frame *boundary = innermost_boundary(stack);
    json_t *body = NULL;
    if (*stop.signal && thread == session->stopped_thread)
        body = signal_to_dap(&stop, stack->cause);
    else if (boundary)
        body = cause_to_dap(boundary->cause);
    else if (stop.reason == STOP_FAULT)
        body = cause_to_dap(&(struct named_cause){.name = "fault"});
    else
        error_set(error, ERROR_UNSUPPORTED, "this thread was not stopped by a signal or a fault");
    backtrace_free(backtrace);
    return body;
}
