/* Run control, and the events that tell the editor of its outcome. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <string.h>
#include <sys/wait.h>

/* It takes no turn, since after an exec the process may run long without its stub. */
static void tell_end(struct session *session, json_t *data)
{
    (void)data;
    struct stop stop = target_status(session->target);
    bool exited = stop.state == TARGET_EXITED;
    if (!exited)
        peer_say(&session->peer, "the link to the stub is closed, so there are no more stacks");
    if (session->launch) {
        if (launch_wait(session->launch, exited ? LAUNCH_GRACE_SECONDS : FOREVER) == WAKE_CANCELLED)
            return;
        int status = launch_end(session->launch);
        session->launch = NULL;
        if (!exited)
            stop.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        exited = true;
        console_close(&session->console);
    }
    if (exited)
        peer_event(&session->peer, "exited", json_pack("{si}", "exitCode", stop.exit_code));
    peer_event(&session->peer, "terminated", json_object());
}

static void tell_change(struct session *session, json_t *data)
{
    if (task_cancelled() || !session->target)
        return;
    struct stop stop = target_status(session->target);
    bool is_current = stop.count == (uint64_t)param_integer(data, "stop");
    if (stop.state == TARGET_EXITED || stop.state == TARGET_DISCONNECTED) {
        if (!session->ended)
            session->ended = job_start(session, tell_end, json_null(), false);
    } else if (stop.state == TARGET_STOPPED && is_current) {
        breakpoints_review(session);
        session_tell_stop(session, &stop);
    } else if (is_current && !session->told_running) {
        /* A debugger that shares the stub has resumed it. */
        session->told_running = true;
        peer_event(&session->peer, "continued",
                   json_pack("{sI sb}", "threadId", (json_int_t)session->stopped_thread,
                             "allThreadsContinued", true));
    }
}

void session_on_change(void *context, const struct stop *stop)
{
    struct session *session = context;
    if (stop->reason != STOP_ATTACH && !job_start(session, tell_change, stop_to_json(stop), true))
        channel_send(session->peer.channel, NULL);
}

static bool resume(struct session *session, struct error *error)
{
    struct error ignored;
    struct stop stop;
    if (session->threads.count == 0)
        threads_refresh(session, &ignored);
    session->told_running =
        target_resume(session->target, &(struct resume_options){0}, &stop, error);
    return session->told_running;
}

static void watch_faults(struct session *session)
{
    struct error error;
    if (!target_stop_at_faults(session->target, !session->ignores_faults, &error))
        peer_say(&session->peer, error.message);
}

/* Crash signals always stop, so faults are all that there is to choose. */
json_t *dap_set_exception_breakpoints(struct session *session, json_t *arguments,
                                      struct error *error)
{
    (void)error;
    const json_t *filters = param_value(arguments, "filters");
    session->ignores_faults = true;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        if (strcmp(json_string_value(json_array_get(filters, i)), FAULTS_FILTER) == 0)
            session->ignores_faults = false;
    }
    if (session->target && session->configured)
        watch_faults(session);
    return json_object();
}

void session_begin(struct session *session, json_t *data)
{
    (void)data;
    struct error error;
    struct stop stop = target_status(session->target);
    if (task_cancelled() || stop.reason != STOP_ATTACH)
        return;
    breakpoints_review(session);
    watch_faults(session);
    bool has_faulted = false;
    if (!session->ignores_faults && !target_claim_fault(session->target, &has_faulted, &error))
        peer_say(&session->peer, error.message);
    if (has_faulted) {
        stop.reason = STOP_FAULT;
    } else if (!session->stops_on_entry) {
        if (resume(session, &error))
            return;
        peer_say(&session->peer, error.message);
    }
    session_tell_stop(session, &stop);
}

json_t *dap_continue(struct session *session, json_t *arguments, struct error *error)
{
    (void)arguments;
    return resume(session, error) ? json_pack("{sb}", "allThreadsContinued", true) : NULL;
}

json_t *dap_pause(struct session *session, json_t *arguments, struct error *error)
{
    (void)arguments;
    struct stop stop;
    return target_interrupt(session->target, &stop, error) ? json_object() : NULL;
}

/* The editor takes the target for running since our response. */
static void tell_stop_again(struct session *session, json_t *data)
{
    struct stop stop = target_status(session->target);
    if (!task_cancelled() && stop.state == TARGET_STOPPED &&
        stop.count == (uint64_t)json_integer_value(data))
        session_tell_stop(session, &stop);
}

/* It takes no turn: a line may hold a call that only a pause ends. */
static void step(struct session *session, json_t *data)
{
    int64_t thread = param_integer(data, "thread");
    struct step_options options = {&thread, (enum step_by)param_integer(data, "by"),
                                   .keeps_crash = true};
    struct stop before = target_status(session->target), stop;
    struct error error;
    session->told_running = true;
    if (target_step(session->target, &options, &stop, &error)) {
        if (*before.signal && strcmp(before.signal, stop.signal) == 0)
            peer_alert(&session->peer, "the program has crashed, and cannot step on; continuing "
                                       "delivers the signal");
    } else if (!task_cancelled()) {
        peer_alert(&session->peer, error.message);
        if (!job_start(session, tell_stop_again, json_integer((json_int_t)before.count), true))
            channel_send(session->peer.channel, NULL);
    }
}

static json_t *start_step(struct session *session, const json_t *arguments, enum step_by by_line,
                          enum step_by by_instruction, struct error *error)
{
    int64_t thread = param_value(arguments, "threadId") ? param_integer(arguments, "threadId")
                                                        : session->stopped_thread;
    if (!processor_of_thread(session, &thread, error))
        return NULL;
    enum step_by by =
        json_text_is(arguments, "granularity", "instruction") ? by_instruction : by_line;
    json_t *data = json_pack("{sI si}", "thread", (json_int_t)thread, "by", (int)by);
    return job_start(session, step, data, false) ? json_object() : NULL;
}

json_t *dap_next(struct session *session, json_t *arguments, struct error *error)
{
    return start_step(session, arguments, STEP_OVER, STEP_OVER_INSTRUCTION, error);
}

json_t *dap_step_in(struct session *session, json_t *arguments, struct error *error)
{
    return start_step(session, arguments, STEP_LINE, STEP_INSTRUCTION, error);
}

json_t *dap_step_out(struct session *session, json_t *arguments, struct error *error)
{
    return start_step(session, arguments, STEP_OUT, STEP_OUT, error);
}
