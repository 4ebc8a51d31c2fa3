/* What clients ask of run control. Each request is carried out whole, even if it is cancelled. */
#include "server/target/announce.h"
#include "server/target/internal.h"

static bool begin(struct target *target, struct error *error)
{
    if (!control_lock(target, error))
        return false;
    task_shield();
    return true;
}

static bool finish(struct target *target, bool succeeded, bool wait, struct stop *stop,
                   struct error *error)
{
    task_unshield();
    if (control_notice_loss(target, succeeded, error) && wait &&
        target->stop.state == TARGET_RUNNING)
        return unlock_and_await_stop(target, stop, error);
    *stop = target->stop;
    task_unlock(&target->lock);
    return succeeded;
}

static bool resume_stopped(struct target *target, const char *until, struct error *error)
{
    struct error ignored;
    bool aims = until || target->until.standing;
    if ((!aims || until_set(target, until, error)) && control_run(target, error))
        return true;
    until_clear(target, &ignored);
    return false;
}

/* A goal that is refused leaves the target running as it was, towards any earlier goal. */
static bool redirect_running(struct target *target, const char *until, struct error *error)
{
    struct control *control = &target->control;
    struct error ignored;
    if (until && !control_halt(target, error))
        return false;
    if (target->stop.state != TARGET_RUNNING)
        return true;
    if (until && !until_set(target, until, error)) {
        control_restore(target, &ignored);
        return false;
    }
    control->stepping = false; /* a step that is stuck in a system call becomes a run */
    return control_restore(target, error);
}

static bool resume(struct target *target, const struct resume_options *options, struct error *error)
{
    if (!target_check_unshared(target, error))
        return false;
    if (!(target->stop.state == TARGET_RUNNING ? redirect_running(target, options->until, error)
                                               : resume_stopped(target, options->until, error)))
        return false;
    if (options->timeout > 0 && target->stop.state == TARGET_RUNNING) {
        target->control.deadline = task_now() + options->timeout;
        task_wake_all(&target->control.monitor);
    }
    return true;
}

bool target_resume(struct target *target, const struct resume_options *options, struct stop *stop,
                   struct error *error)
{
    return begin(target, error) &&
           finish(target, resume(target, options, error), options->wait, stop, error);
}

static bool interrupt(struct target *target, struct error *error)
{
    return target->debugger.state == DEBUGGER_PRESENT
               ? debugger_interrupt(target, error)
               : control_halt_and_announce(target, STOP_INTERRUPT, error);
}

bool target_interrupt(struct target *target, struct stop *stop, struct error *error)
{
    return begin(target, error) && finish(target, interrupt(target, error), true, stop, error);
}

static bool step(struct target *target, const int64_t *thread, struct error *error)
{
    struct control *control = &target->control;
    if (!target_check_unshared(target, error))
        return false;
    if (target->stop.state == TARGET_RUNNING)
        return error_set(error, ERROR_RUNNING, "the target is running; interrupt it first");
    control->step_thread = thread ? *thread : control->thread;
    if ((control->step_thread != control->thread &&
         !threads_check(target, control->step_thread, error)) ||
        !step_begin(&control->step_origin, &target->stub, control->step_thread, error))
        return false;
    control->stepping = true;
    control->stepping = control_run(target, error);
    return control->stepping;
}

bool target_step(struct target *target, const int64_t *thread, struct stop *stop,
                 struct error *error)
{
    return begin(target, error) && finish(target, step(target, thread, error), true, stop, error);
}
