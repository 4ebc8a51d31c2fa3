/* Leaving a stub, so that the program is none the worse for our visit. */
#include "server/target/announce.h"
#include "server/target/internal.h"
#include "server/warnings.h"

/* An interrupt of ours that is still on its way would kill a program that we have left. It comes
 * ahead of any instruction, so clients need not hear of this run. */
static bool collect_owed_interrupt(struct target *target, struct error *error)
{
    enum { TRIES = 8 };
    struct control *control = &target->control;
    control->stepping = false;
    for (int i = 0; i < TRIES && control->interrupt == INTERRUPT_OWED && target_is_alive(target) &&
                    !rsp_signal_is_crash(control->signal);
         i++) {
        target->stop.state = TARGET_RUNNING;
        if (!control_restore(target, error) || !control_halt(target, error))
            return false;
    }
    return true;
}

static bool leave_running(struct target *target, struct error *error)
{
    const struct control *control = &target->control;
    struct rsp_error failure;
    bool must_return;
    if (!rsp_detach(target->stub.rsp, control->signal ? control->signal_thread : control->thread,
                    control->signal, &must_return, &failure))
        return stub_fail(&target->stub, &failure, error);
    return !must_return || (target_reconnect(target, error) &&
                            (rsp_detach(target->stub.rsp, 0, 0, &must_return, &failure) ||
                             stub_fail(&target->stub, &failure, error)));
}

/* After a failure, even one to stop, the target may be halted already, and must not be left so. */
static bool halt(struct target *target, struct error *error)
{
    struct control *control = &target->control;
    bool has_waited = control->interrupt == INTERRUPT_SENT && !target->emulator;
    if (!has_waited) {
        if (control_halt(target, error) || (control->halted && !rsp_broken(target->stub.rsp)))
            return true;
        if (error->kind != ERROR_TIMEOUT || rsp_broken(target->stub.rsp))
            return false;
    }
    rsp_assume_stopped(target->stub.rsp);
    control_set_halted(control, true);
    return true;
}

static bool stays(const struct target *target, enum leaving leaving)
{
    return leaving == LEAVE_HALTED ||
           (leaving == LEAVE_AS_FOUND && target_was_found_halted(target));
}

static bool leave(struct target *target, enum leaving leaving, json_t *warnings,
                  struct error *error)
{
    const struct rsp_traits *traits = target_traits(target);
    struct rsp_error failure;
    control_check_halt(target, false, error);
    bool stay = stays(target, leaving);
    debugger_dismiss(target);
    if (!halt(target, error)) {
        if (error->kind != ERROR_CANNOT_INTERRUPT)
            return false;
        warn(warnings, "detach",
             "%s runs on, but will die at its next stop; 'farstack run' stays with it",
             traits->name);
        return true;
    }
    if (!until_clear(target, error) && rsp_broken(target->stub.rsp))
        return false;
    if ((!stay || traits->runs_on_close) && !collect_owed_interrupt(target, error))
        return false;
    if (!target_is_alive(target))
        return true;
    if (stay && traits->runs_on_close)
        warn(warnings, "detach",
             "%s lets the program go when its client leaves; to keep it halted, stay attached "
             "with 'farstack serve'",
             traits->name);
    /* What goes on anyway has to get its signal. An emulator that we have started ends with us. */
    if (!stay || (traits->runs_on_close && !target->emulator))
        return leave_running(target, error);
    return rsp_leave_halted(target->stub.rsp, &failure) ||
           stub_fail(&target->stub, &failure, error);
}

static void warn_of_harm(const struct target *target, bool stay, json_t *warnings)
{
    /* An emulator that we have started ends with us. */
    if (!target->stub.rsp || target->emulator || target->stop.state == TARGET_EXITED)
        return;
    if (rsp_may_have_breakpoints(target->stub.rsp))
        warn(warnings, "breakpoint",
             "a breakpoint may be left in the target at %s, which would %s there; restart it to "
             "be safe",
             target->name, target_traits(target)->is_process ? "die of SIGTRAP" : "halt");
    if (target->control.stranded && !stay && !target_traits(target)->runs_on_close)
        warn(warnings, "detach",
             "the link to %s was lost while the target was halted, and it may still be; "
             "'farstack bt --resume' lets it run",
             target->name);
}

bool control_leave(struct target *target, enum leaving leaving, json_t *warnings,
                   struct error *error)
{
    bool left = !target_is_alive(target) || leave(target, leaving, warnings, error);
    if (!left && target_is_alive(target))
        announce_loss(target, error);
    warn_of_harm(target, stays(target, leaving), warnings);
    if (!left)
        warnings_print(warnings);
    struct error detached;
    error_set(&detached, ERROR_DISCONNECTED, "the target at %s was detached; attach again",
              target->name);
    if (target_is_alive(target))
        announce_loss(target, &detached);
    target->control.stranded = false;
    return left;
}
