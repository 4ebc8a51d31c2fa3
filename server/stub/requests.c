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

static bool resume_stopped(struct stub *stub, const char *until, struct error *error)
{
    struct error ignored;
    if (stub->owner->aim(stub->context, until, error) && control_run(stub, error))
        return true;
    control_end_run(stub, false, &ignored);
    return false;
}

/* A goal that is refused leaves the target running as it was, towards any earlier goal. */
static bool redirect_running(struct stub *stub, const char *until, struct error *error)
{
    struct control *control = &stub->control;
    struct error ignored;
    if (until && !control_halt(stub, error))
        return false;
    if (stub->source.stop.state != TARGET_RUNNING)
        return true;
    if (until && !stub->owner->aim(stub->context, until, error)) {
        control_restore(stub, &ignored);
        return false;
    }
    control->stepping = false; /* a step that is stuck in a system call becomes a run */
    return control_restore(stub, error);
}

static bool resume(struct stub *stub, const struct resume_options *options, struct error *error)
{
    if (!stub_check_unshared(stub, error))
        return false;
    const char *until = options->until_count ? options->until[0] : NULL;
    if (!(stub->source.stop.state == TARGET_RUNNING ? redirect_running(stub, until, error)
                                                    : resume_stopped(stub, until, error)))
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

static bool step(struct stub *stub, const int64_t *thread, struct error *error)
{
    struct control *control = &stub->control;
    if (!stub_check_unshared(stub, error))
        return false;
    if (stub->source.stop.state == TARGET_RUNNING)
        return error_set(error, ERROR_RUNNING, "the target is running; interrupt it first");
    control->step_thread = thread ? *thread : stub->source.stopped_thread;
    if ((control->step_thread != stub->source.stopped_thread &&
         !source_check_thread(&stub->source, control->step_thread, error)) ||
        !step_begin(&control->step_origin, stub, control->step_thread, error))
        return false;
    control->stepping = true;
    control->stepping = control_run(stub, error);
    return control->stepping;
}

bool stub_step(struct stub *stub, const int64_t *thread, struct stop *stop, struct error *error)
{
    return begin(stub, error) && finish(stub, step(stub, thread, error), true, stop, error);
}
