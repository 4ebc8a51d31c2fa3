/* Run control, and the events that tell the editor of its outcome. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <sys/wait.h>

static void tell_stop(struct session *session, const struct stop *stop)
{
    static const char *const reasons[] = {[STOP_ATTACH] = "entry",
                                          [STOP_SIGNAL] = "exception",
                                          [STOP_BREAKPOINT] = "function breakpoint",
                                          [STOP_STEP] = "step",
                                          [STOP_INTERRUPT] = "pause",
                                          [STOP_TIMEOUT] = "pause"};
    session->stopped_thread = stop->thread;
    console_catch_up(&session->console);
    json_t *outcome = stop_to_json(stop);
    const char *signal = param_text(outcome, "signal");
    peer_event(&session->peer, "stopped",
               json_pack("{ss sI sb ss* ss*}", "reason",
                         reasons[signal ? STOP_SIGNAL : stop->reason], "threadId",
                         (json_int_t)stop->thread, "allThreadsStopped", true, "description", signal,
                         "text", signal));
    json_decref(outcome);
}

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
        session->told_running = false;
        frames_forget(session);
        breakpoints_review(session);
        tell_stop(session, &stop);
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
    if (!session->threads)
        json_decref(dap_threads(session, NULL, &ignored));
    session->told_running =
        target_resume(session->target, &(struct resume_options){0}, &stop, error);
    return session->told_running;
}

void session_begin(struct session *session, json_t *data)
{
    (void)data;
    struct error error;
    struct stop stop = target_status(session->target);
    if (task_cancelled() || stop.reason != STOP_ATTACH)
        return;
    breakpoints_review(session);
    if (!session->stops_on_entry) {
        if (resume(session, &error))
            return;
        peer_say(&session->peer, error.message);
    }
    tell_stop(session, &stop);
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

/* It takes no turn: an instruction may be a system call that only a pause ends. */
static void step(struct session *session, json_t *data)
{
    int64_t thread = param_integer(data, "threadId");
    struct stop stop;
    struct error error;
    session->told_running = true;
    struct step_options options = {.thread = param_value(data, "threadId") ? &thread : NULL};
    if (target_step(session->target, &options, &stop, &error) || task_cancelled())
        return;
    peer_say(&session->peer, error.message);
    /* The editor takes the target for running since our response. */
    stop = target_status(session->target);
    if (stop.state == TARGET_STOPPED) {
        session->told_running = false;
        tell_stop(session, &stop);
    }
}

json_t *dap_step(struct session *session, json_t *arguments, struct error *error)
{
    (void)error;
    json_t *data = arguments ? json_incref(arguments) : json_null();
    return job_start(session, step, data, false) ? json_object() : NULL;
}
