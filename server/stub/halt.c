/* Halting a target that runs. */
#include "server/stub/announce.h"
#include "server/stub/emulator.h"
#include "server/stub/internal.h"

#include <signal.h>

static const double HALT_SECONDS = 5;
/* How long to wait for a stop that is due by itself, before asking for another. */
static const double DUE_SECONDS = 0.25;

/* qemu-user's threads share one flag that tells them to go on. If another stops before the last has
 * seen it, both stay in the stub and take each other's packets. */
static void let_last_thread_leave(const struct stub *stub)
{
    const double patience = 1, pause = 1e-3;
    while (task_now() < stub->control.halted_since + patience &&
           emulator_may_be_in_stub(stub->emulator, (pid_t)stub->source.stopped_thread) &&
           task_sleep(pause) == WAKE_TIMEOUT)
        ;
}

static bool ask_to_halt(struct stub *stub, struct error *error)
{
    struct rsp_error failure;
    if (stub->emulator)
        kill(stub->emulator, SIGTRAP); /* QEMU 10 dies of SIGINT */
    else if (stub_traits(stub)->ignores_interrupt)
        return error_set(error, ERROR_CANNOT_INTERRUPT,
                         "%s cannot be interrupted through its stub; start the program with "
                         "'farstack run', or wait for it to stop",
                         stub_traits(stub)->name);
    else if (!rsp_interrupt(stub->rsp, &failure))
        return stub_fail(stub, &failure, error);
    stub->control.interrupt = INTERRUPT_SENT;
    stub->control.interrupted_thread = 0;
    return true;
}

/* An interrupt that meets the end of a step leaves us unsure whether the instruction has run. */
static double time_to_stop_unasked(const struct control *control)
{
    bool is_due = control->runs_one_instruction || control->interrupt != INTERRUPT_NONE;
    return is_due ? fmax(0, control->halted_since + DUE_SECONDS - task_now()) : 0;
}

bool control_halt(struct stub *stub, struct error *error)
{
    if (control_runs(stub) && stub->emulator)
        let_last_thread_leave(stub);
    if (control_runs(stub) &&
        !control_await_event(stub, time_to_stop_unasked(&stub->control), error))
        return false;
    if (control_runs(stub) &&
        !(ask_to_halt(stub, error) && control_await_event(stub, HALT_SECONDS, error)))
        return false;
    return !control_runs(stub) ||
           error_set(error, ERROR_TIMEOUT,
                     "%s: the target did not stop within %.0f s; check that %s", stub->source.name,
                     HALT_SECONDS,
                     stub_traits(stub)->is_process
                         ? "its stub still runs, and that it does not block the stub's signal"
                         : "it is powered and not held in reset");
}

/* Only one signal of ours may be under way, or the second would pass for the program's own. */
static bool may_signal_emulator(const struct stub *stub)
{
    const struct control *control = &stub->control;
    return control->interrupt == INTERRUPT_NONE ||
           (control->interrupted_thread &&
            !emulator_has_thread(stub->emulator, control->interrupted_thread));
}

bool control_halt_if_busy(struct stub *stub, pid_t thread, struct error *error)
{
    if (control_runs(stub))
        let_last_thread_leave(stub);
    if (control_runs(stub) && !control_await_event(stub, 0, error))
        return false;
    /* A stop of the program's own is no sample: it would draw them to where signals come. */
    if (!control_runs(stub))
        return control_restore(stub, error);
    if (!may_signal_emulator(stub) || !emulator_signal_if_busy(stub->emulator, thread))
        return true;
    stub->control.interrupt = INTERRUPT_SENT;
    stub->control.interrupted_thread = thread;
    return control_await_event(stub, DUE_SECONDS, error);
}

bool control_halt_and_announce(struct stub *stub, enum stop_reason reason, struct error *error)
{
    return control_halt(stub, error) && (stub->source.stop.state != TARGET_RUNNING ||
                                         announce_stop(stub, reason, 0, NULL, error));
}
