/* Leaving a stub, so that the program is none the worse for our visit. */
#include "server/base/warnings.h"
#include "server/stub/announce.h"
#include "server/stub/internal.h"

/* An interrupt of ours that is still on its way would kill a program that we have left. It comes
 * ahead of any instruction, so clients need not hear of this run. */
static bool collect_owed_interrupt(struct stub *stub, struct error *error)
{
    enum { TRIES = 8 };
    struct control *control = &stub->control;
    for (int i = 0; i < TRIES && control->interrupt == INTERRUPT_OWED && stub_is_alive(stub) &&
                    !rsp_signal_is_crash(control->signal);
         i++) {
        stub->source.stop.state = TARGET_RUNNING;
        if (!control_restore(stub, error) || !control_halt(stub, error))
            return false;
    }
    return true;
}

static bool leave_running(struct stub *stub, struct error *error)
{
    const struct control *control = &stub->control;
    struct rsp_error failure;
    bool must_return;
    if (!rsp_detach(stub->rsp,
                    control->signal ? control->signal_thread : stub->source.stopped_thread,
                    control->signal, &must_return, &failure))
        return stub_fail(stub, &failure, error);
    return !must_return ||
           (stub_reconnect(stub, error) && (rsp_detach(stub->rsp, 0, 0, &must_return, &failure) ||
                                            stub_fail(stub, &failure, error)));
}

/* After a failure, even one to stop, the target may be halted already, and must not be left so. */
static bool halt(struct stub *stub, struct error *error)
{
    struct control *control = &stub->control;
    bool has_waited = control->interrupt == INTERRUPT_SENT && !stub->emulator;
    if (!has_waited) {
        if (control_halt(stub, error) || (control->halted && !rsp_broken(stub->rsp)))
            return true;
        if (error->kind != ERROR_TIMEOUT || rsp_broken(stub->rsp))
            return false;
    }
    rsp_assume_stopped(stub->rsp);
    control_set_halted(control, true);
    return true;
}

static bool stays(const struct stub *stub, enum leaving leaving)
{
    return leaving == LEAVE_HALTED || (leaving == LEAVE_AS_FOUND && stub_was_found_halted(stub));
}

static bool leave(struct stub *stub, enum leaving leaving, struct warnings *warnings,
                  struct error *error)
{
    const struct rsp_traits *traits = stub_traits(stub);
    struct rsp_error failure;
    control_check_halt(stub, false, error);
    bool stay = stays(stub, leaving);
    debugger_dismiss(stub);
    if (!halt(stub, error)) {
        if (error->kind != ERROR_CANNOT_INTERRUPT)
            return false;
        warn(warnings, "detach",
             "%s runs on, but will die at its next stop; 'farstack run' stays with it",
             traits->name);
        return true;
    }
    if (!control_end_run(stub, false, error) && rsp_broken(stub->rsp))
        return false;
    if ((!stay || traits->runs_on_close) && !collect_owed_interrupt(stub, error))
        return false;
    if (!stub_is_alive(stub))
        return true;
    if (stay && traits->runs_on_close)
        warn(warnings, "detach",
             "%s lets the program go when its client leaves; to keep it halted, stay attached "
             "with 'farstack serve'",
             traits->name);
    /* What goes on anyway has to get its signal. An emulator that we have started ends with us. */
    if (!stay || (traits->runs_on_close && !stub->emulator))
        return leave_running(stub, error);
    return rsp_leave_halted(stub->rsp, &failure) || stub_fail(stub, &failure, error);
}

static void warn_of_harm(const struct stub *stub, bool stay, struct warnings *warnings)
{
    /* An emulator that we have started ends with us. */
    if (!stub->rsp || stub->emulator || stub->source.stop.state == TARGET_EXITED)
        return;
    if (rsp_may_have_breakpoints(stub->rsp))
        warn(warnings, "breakpoint",
             "a breakpoint may be left in the target at %s, which would %s there; restart it to "
             "be safe",
             stub->source.name, stub_traits(stub)->is_process ? "die of SIGTRAP" : "halt");
    if (stub->control.stranded && !stay && !stub_traits(stub)->runs_on_close)
        warn(warnings, "detach",
             "the link to %s was lost while the target was halted, and it may still be; "
             "'farstack bt --resume' lets it run",
             stub->source.name);
}

bool stub_leave(struct stub *stub, enum leaving leaving, struct warnings *warnings,
                struct error *error)
{
    bool left = !stub_is_alive(stub) || leave(stub, leaving, warnings, error);
    if (!left && stub_is_alive(stub))
        announce_loss(stub, error);
    warn_of_harm(stub, stays(stub, leaving), warnings);
    if (!left)
        warnings_print(warnings);
    struct error detached;
    error_set(&detached, ERROR_DISCONNECTED, "the target at %s was detached; attach again",
              stub->source.name);
    if (stub_is_alive(stub))
        announce_loss(stub, &detached);
    stub->control.stranded = false;
    return left;
}
