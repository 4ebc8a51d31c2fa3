/* Letting a target go on, and taking turns on it. */
#include "rsp/relay/relay.h"
#include "server/stub/announce.h"
#include "server/stub/internal.h"

void control_set_halted(struct control *control, bool halted)
{
    control->halted_seconds = control_halted_seconds(control);
    control->halted_since = task_now();
    control->halted = halted;
    control->next_check = control->halted_since + CHECK_SECONDS;
}

double control_halted_seconds(const struct control *control)
{
    return control->halted_seconds + (control->halted ? task_now() - control->halted_since : 0);
}

bool control_runs(const struct stub *stub)
{
    return stub->source.stop.state == TARGET_RUNNING && !stub->control.halted;
}

bool control_notice_loss(struct stub *stub, bool succeeded, const struct error *error)
{
    if (!succeeded && stub_is_alive(stub) && rsp_broken(stub->rsp))
        announce_loss(stub, error);
    return succeeded;
}

int64_t control_thread_to_resume(const struct stub *stub)
{
    const struct control *control = &stub->control;
    if (stub->breakpoints.lifted)
        return stub->breakpoints.lifted_thread;
    if (control->stepping)
        return control->step_thread;
    return control->signal ? control->signal_thread : stub->source.stopped_thread;
}

/* Lets a halted target go on with what it was asked to do. */
static bool proceed(struct stub *stub, struct error *error)
{
    struct control *control = &stub->control;
    struct rsp_error failure;
    int64_t thread = control_thread_to_resume(stub);
    /* Where the other threads cannot be held, neither can their signals. */
    bool delivers = thread == control->signal_thread || stub_traits(stub)->stops_one_thread;
    control->runs_one_instruction =
        control->stepping || stub->breakpoints.lifted || rsp_relay_steps(stub->rsp);
    stub_tell(stub, NEWS_OF_RUN);
    if (!rsp_resume(stub->rsp, control->runs_one_instruction, thread,
                    delivers ? control->signal : 0, &failure))
        return stub_fail(stub, &failure, error);
    if (delivers)
        control->signal = 0;
    control_set_halted(control, false);
    task_wake_all(&control->monitor); /* the next stop may have come with the ack */
    return true;
}

bool control_plan_run(struct stub *stub, const struct resume_options *options, struct error *error)
{
    return stub->owner->plan_run(stub->context, options, error) &&
           breakpoints_lift_at_pc(stub, error);
}

bool control_end_run(struct stub *stub, bool is_in_order, struct error *error)
{
    plans_end(stub, is_in_order);
    return breakpoints_clear(stub, error);
}

bool control_run(struct stub *stub, struct error *error)
{
    detours_review(stub);
    if (!proceed(stub, error))
        return false;
    announce_running(stub);
    return true;
}

/* Under qemu-user, another thread may end the program during a halt. */
static bool has_exited_meanwhile(struct stub *stub)
{
    struct rsp_stop event;
    struct rsp_error ignored;
    bool arrived;
    if (!stub->control.halted || !rsp_poll(stub->rsp, 0, &arrived, &event, &ignored) || !arrived ||
        event.kind == RSP_STOPPED)
        return false;
    announce_exit(stub, &event);
    return true;
}

bool control_admit_halt(struct stub *stub, const struct error *failure)
{
    struct error ignored;
    if (rsp_broken(stub->rsp) || stub->source.stop.state != TARGET_RUNNING ||
        has_exited_meanwhile(stub))
        return false;
    control_set_halted(&stub->control, true);
    rsp_relay_report_failure(stub->rsp);
    announce_stop(stub, STOP_INTERRUPT, 0, failure, &ignored);
    return false;
}

bool control_restore(struct stub *stub, struct error *error)
{
    return stub->source.stop.state != TARGET_RUNNING || !stub->control.halted ||
           rsp_relay_awaits_file(stub->rsp) || proceed(stub, error) ||
           control_admit_halt(stub, error);
}

static bool check_alive(const struct stub *stub, struct error *error)
{
    if (stub->source.stop.state == TARGET_EXITED)
        return error_set(error, ERROR_EXITED,
                         "the program at %s has exited with status %d; start it and attach again",
                         stub->source.name, stub->source.stop.exit_code);
    return stub_is_alive(stub) ||
           error_set(error, ERROR_DISCONNECTED,
                     "the link to %s is closed; restart the stub and attach again",
                     stub->source.name);
}

bool control_lock_unchecked(struct stub *stub, struct error *error)
{
    if (!task_lock(&stub->source.lock))
        return error_cancelled(error);
    if (check_alive(stub, error))
        return true;
    task_unlock(&stub->source.lock);
    return false;
}

bool control_lock(struct stub *stub, struct error *error)
{
    if (!control_lock_unchecked(stub, error))
        return false;
    task_shield();
    bool checked = control_notice_loss(stub, control_check_halt(stub, true, error), error);
    task_unshield();
    if (!checked)
        task_unlock(&stub->source.lock);
    return checked;
}

bool stub_hold(struct stub *stub, struct error *error)
{
    if (!control_lock(stub, error))
        return false;
    task_shield();
    bool held =
        control_notice_loss(stub, control_halt(stub, error), error) && check_alive(stub, error);
    task_unshield();
    if (!held)
        task_unlock(&stub->source.lock);
    return held;
}

void stub_let_go(struct stub *stub)
{
    struct error error;
    error_set(&error, ERROR_DISCONNECTED,
              "the link to %s has failed; restart the stub and attach again", stub->source.name);
    task_shield();
    /* We may be killed while the target stays halted. After a failure, a resume tries again. */
    if (stub->control.halted)
        rsp_end_physical_reads(stub->rsp, &(struct rsp_error){0});
    control_notice_loss(stub, !rsp_broken(stub->rsp) && control_restore(stub, &error), &error);
    task_unshield();
    task_unlock(&stub->source.lock);
}

bool stub_glance(struct stub *stub, pid_t thread, bool (*look)(void *context, struct error *error),
                 void *context, struct error *error)
{
    if (!control_lock(stub, error))
        return false;
    task_shield();
    bool done = thread ? control_halt_if_busy(stub, thread, error) : control_halt(stub, error);
    if (done && stub->source.stop.state == TARGET_RUNNING && stub->control.halted)
        done = look(context, error);
    control_notice_loss(stub, done, error);
    stub_let_go(stub);
    task_unshield();
    return done;
}
