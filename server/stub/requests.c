/* What clients ask of run control. Each request is carried out whole, even if it is cancelled. */
#include "server/stub/announce.h"
#include "server/stub/internal.h"

static bool begin(struct stub *stub, struct error *error)
{
    if (!control_lock(stub, error))
        return false;
    task_shield();
    return true;
}

static bool finish(struct stub *stub, bool succeeded, bool wait, struct stop *stop,
                   struct error *error)
{
    task_unshield();
    if (control_notice_loss(stub, succeeded, error) && wait &&
        stub->source.stop.state == TARGET_RUNNING)
        return unlock_and_await_stop(stub, stop, error);
    *stop = stub->source.stop;
    task_unlock(&stub->source.lock);
    return succeeded;
}

/* Passes `begun` on. */
static bool end_unless(struct stub *stub, bool begun)
{
    struct error ignored;
    if (!begun)
        control_end_run(stub, false, &ignored);
    return begun;
}

/* A goal that is refused leaves the target running as it was, towards any earlier goal. */
static bool redirect(struct stub *stub, const struct resume_options *options, struct error *error)
{
    struct error ignored;
    bool changes_plans =
        options->until_count || (options->faults && !stub_traits(stub)->is_process);
    if (changes_plans && !control_halt(stub, error))
        return false;
    if (stub->source.stop.state != TARGET_RUNNING)
        return true;
    if (changes_plans && !stub->owner->plan_run(stub->context, options, error)) {
        control_restore(stub, &ignored);
        return false;
    }
    plan_end(stub, PLAN_STEP, true); /* a step that is stuck, as in a system call, becomes a run */
    return control_restore(stub, error);
}

static bool resume(struct stub *stub, const struct resume_options *options, struct error *error)
{
    if (!stub_check_unshared(stub, error))
        return false;
    if (!(stub->source.stop.state == TARGET_RUNNING
              ? redirect(stub, options, error)
              : end_unless(stub,
                           control_plan_run(stub, options, error) && control_run(stub, error))))
        return false;
    if (options->timeout > 0 && stub->source.stop.state == TARGET_RUNNING) {
        stub->control.deadline = task_now() + options->timeout;
        task_wake_all(&stub->control.monitor);
    }
    return true;
}

bool stub_resume(struct stub *stub, const struct resume_options *options, struct stop *stop,
                 struct error *error)
{
    return begin(stub, error) &&
           finish(stub, resume(stub, options, error), options->wait, stop, error);
}

static bool interrupt(struct stub *stub, struct error *error)
{
    return stub->debugger.state == DEBUGGER_PRESENT
               ? debugger_interrupt(stub, error)
               : control_halt_and_announce(stub, STOP_INTERRUPT, error);
}

bool stub_interrupt(struct stub *stub, struct stop *stop, struct error *error)
{
    return begin(stub, error) && finish(stub, interrupt(stub, error), true, stop, error);
}

static bool stop_at_any(void *context, const struct event *event, struct decision *decision,
                        struct error *error)
{
    (void)context, (void)event, (void)error;
    decision->reason = STOP_STEP;
    return true;
}

static bool plan_move(struct stub *stub, int64_t thread, const struct step_options *options,
                      struct decision *decision, struct error *error)
{
    const struct control *control = &stub->control;
    bool is_plain = options->by == STEP_INSTRUCTION;
    if ((options->keeps_crash || !is_plain) && rsp_signal_is_crash(control->signal)) {
        stub->source.stopped_thread = control->signal_thread;
        *decision = (struct decision){.reason = STOP_SIGNAL, .signal = control->signal};
        return true;
    }
    /* A fault's handler may reset the machine within one line. */
    if (stub->source.stop.reason == STOP_FAULT && !is_plain) {
        decision->reason = STOP_FAULT;
        return true;
    }
    if (is_plain) {
        plan_follow(stub, PLAN_STEP, (struct plan){.decide = stop_at_any});
        return plan_step(stub, thread, error);
    }
    return stub->owner->plan_step(stub->context, thread, options->by, decision, error) &&
           (decision->reason || breakpoints_lift_at_pc(stub, error));
}

static bool step(struct stub *stub, const struct step_options *options, struct error *error)
{
    struct source *source = &stub->source;
    int64_t thread = options->thread ? *options->thread : source->stopped_thread;
    struct decision decision = {0};
    if (!stub_check_unshared(stub, error))
        return false;
    if (source->stop.state == TARGET_RUNNING)
        return error_set(error, ERROR_RUNNING, "the target is running; interrupt it first");
    if ((thread != source->stopped_thread && !source_check_thread(source, thread, error)) ||
        !end_unless(stub, plan_move(stub, thread, options, &decision, error)))
        return false;
    if (!decision.reason)
        return end_unless(stub, control_run(stub, error));
    announce_running(stub);
    if (decision.reason != STOP_STEP)
        warn(&source->warnings, "step", "this step could lose the stack of the crash; resume to %s",
             decision.signal ? "deliver the signal" : "run the handler");
    return announce_decision(stub, &decision, NULL, error);
}

bool stub_step(struct stub *stub, const struct step_options *options, struct stop *stop,
               struct error *error)
{
    return begin(stub, error) && finish(stub, step(stub, options, error), true, stop, error);
}
