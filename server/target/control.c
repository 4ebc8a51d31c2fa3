#include "rsp/relay/relay.h"
#include "server/target/announce.h"
#include "server/target/emulator.h"
#include "server/target/internal.h"

#include <signal.h>

static const double HALT_SECONDS = 5;
/* How long to wait for a stop that is due by itself, before asking for another. */
static const double DUE_SECONDS = 0.25;
/* Between two looks whether a halted machine has been resumed by its own monitor. */
static const double CHECK_SECONDS = 0.25;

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

bool control_notice_loss(struct target *target, bool succeeded, const struct error *error)
{
    if (!succeeded && target_is_alive(target) && rsp_broken(target->stub.rsp))
        announce_loss(target, error);
    return succeeded;
}

/* The thread that is to run one instruction, or else the one that has a signal coming. */
static int64_t thread_to_resume(const struct target *target)
{
    const struct control *control = &target->control;
    if (control->stepping)
        return control->step_thread;
    if (target->until.lifted)
        return target->until.lifted_thread;
    return control->signal ? control->signal_thread : control->thread;
}

/* Lets a halted target go on with what it was asked to do. */
static bool proceed(struct target *target, struct error *error)
{
    struct control *control = &target->control;
    struct rsp_error failure;
    int64_t thread = thread_to_resume(target);
    /* Where the other threads cannot be held, neither can their signals. */
    bool delivers = thread == control->signal_thread || target_traits(target)->stops_one_thread;
    control->runs_one_instruction =
        control->stepping || target->until.lifted || rsp_relay_steps(target->stub.rsp);
    walks_clear(&target->walks);
    modules_forget_stop(&target->modules);
    if (!rsp_resume(target->stub.rsp, control->runs_one_instruction, thread,
                    delivers ? control->signal : 0, &failure))
        return stub_fail(&target->stub, &failure, error);
    if (delivers)
        control->signal = 0;
    control_set_halted(control, false);
    task_wake_all(&control->monitor); /* the next stop may have come with the ack */
    return true;
}

bool control_run(struct target *target, struct error *error)
{
    if (!proceed(target, error))
        return false;
    announce_running(target);
    return true;
}

static void take_exit(struct target *target, const struct rsp_stop *event)
{
    rsp_relay_report(target->stub.rsp);
    announce_exit(target, event);
}

/* Under qemu-user, another thread may end the program during a halt. */
static bool has_exited_meanwhile(struct target *target)
{
    struct rsp_stop event;
    struct rsp_error ignored;
    bool arrived;
    if (!target->control.halted || !rsp_poll(target->stub.rsp, 0, &arrived, &event, &ignored) ||
        !arrived || event.kind == RSP_STOPPED)
        return false;
    take_exit(target, &event);
    return true;
}

/* For a target that clients take to be running, but that will not. Always false. */
static bool admit_halt(struct target *target, const struct error *failure)
{
    struct error ignored;
    if (rsp_broken(target->stub.rsp) || target->stop.state != TARGET_RUNNING ||
        has_exited_meanwhile(target))
        return false;
    control_set_halted(&target->control, true);
    rsp_relay_report_failure(target->stub.rsp);
    announce_stop(target, STOP_INTERRUPT, 0, failure, &ignored);
    return false;
}

bool control_restore(struct target *target, struct error *error)
{
    return target->stop.state != TARGET_RUNNING || !target->control.halted ||
           rsp_relay_awaits_file(target->stub.rsp) || proceed(target, error) ||
           admit_halt(target, error);
}

static bool looks_like_interrupt(const struct target *target, int signal)
{
    if (!target_traits(target)->is_process)
        return signal == RSP_SIGTRAP || !rsp_signal_is_crash(signal);
    return target->emulator ? signal == RSP_SIGTRAP
                            : signal == RSP_SIGINT || signal == RSP_SIGSTOP || signal == 0;
}

/* An exec is no crash, though it is told as a SIGTRAP. */
static bool take_exec(struct target *target, struct error *error)
{
    if (until_follow_exec(target, error))
        return !target->control.stepping || announce_stop(target, STOP_STEP, 0, NULL, error);
    struct error failure = *error;
    return !rsp_broken(target->stub.rsp) &&
           announce_stop(target, STOP_BREAKPOINT, 0, &failure, error);
}

static bool take_trap(struct target *target, bool may_be_late, bool *explained, struct error *error)
{
    struct control *control = &target->control;
    enum until_verdict verdict;
    *explained = true;
    if (control->stepping) {
        bool unfinished;
        return step_check(&control->step_origin, &target->stub, &target->modules, control->thread,
                          may_be_late, &unfinished, error) &&
               (unfinished || announce_stop(target, STOP_STEP, 0, NULL, error));
    }
    if (!until_take_trap(target, may_be_late, &verdict, error)) {
        struct error failure = *error;
        return !rsp_broken(target->stub.rsp) &&
               announce_stop(target, STOP_BREAKPOINT, 0, &failure, error);
    }
    /* A step that nobody wants any more ends with a trap too. */
    *explained =
        verdict == UNTIL_NOT_OURS ? control->runs_one_instruction : verdict != UNTIL_PROGRAMS_OWN;
    return verdict != UNTIL_REACHED || announce_stop(target, STOP_BREAKPOINT, 0, NULL, error);
}

static bool check_halt(struct target *target, bool compares, enum rsp_meanwhile *meanwhile,
                       struct error *error)
{
    struct rsp_error failure;
    *meanwhile = RSP_HAS_RESTED;
    if (!target_traits(target)->has_own_monitor)
        return true;
    bool checked = rsp_check_halt(target->stub.rsp, compares, meanwhile, &failure);
    target->control.next_check = task_now() + CHECK_SECONDS;
    return checked || stub_fail(&target->stub, &failure, error);
}

static bool may_be_resumed_unseen(const struct target *target)
{
    return target->stop.state == TARGET_STOPPED && target_traits(target)->has_own_monitor &&
           !target->is_brief;
}

bool control_check_halt(struct target *target, bool compares, struct error *error)
{
    enum rsp_meanwhile meanwhile;
    if (!may_be_resumed_unseen(target))
        return true;
    if (!check_halt(target, compares, &meanwhile, error))
        return false;
    if (meanwhile == RSP_HAS_RESTED)
        return true;
    walks_clear(&target->walks);
    modules_forget_stop(&target->modules);
    announce_running(target);
    if (meanwhile == RSP_HAS_CHANGED)
        return announce_stop(target, STOP_INTERRUPT, 0, NULL, error);
    struct error ignored;
    if (target->until.standing)
        until_set(target, NULL, &ignored);
    return control_restore(target, error);
}

static bool take_signal(struct target *target, int signal, struct error *error)
{
    struct control *control = &target->control;
    if (!target_traits(target)->is_process) {
        bool paused = signal == RSP_SIGINT || signal == 0;
        enum rsp_meanwhile meanwhile = RSP_HAS_RESTED;
        /* The monitor may have paused it for just a moment. */
        if (paused && !check_halt(target, false, &meanwhile, error))
            return false;
        if (meanwhile == RSP_WAS_RESUMED)
            return true;
        return announce_stop(target, paused ? STOP_INTERRUPT : STOP_SIGNAL, paused ? 0 : signal,
                             NULL, error);
    }
    control->signal = signal;
    control->signal_thread = control->thread;
    return !rsp_signal_is_crash(signal) || announce_stop(target, STOP_SIGNAL, signal, NULL, error);
}

/* Afterwards the target is halted or gone. If clients still see it as running, the stop was none of
 * their business, and the caller either uses the halt or restores. */
static bool take_event(struct target *target, const struct rsp_stop *event, struct error *error)
{
    struct control *control = &target->control;
    if (event->kind != RSP_STOPPED) {
        take_exit(target, event);
        return true;
    }
    control_set_halted(control, true);
    control->thread = event->thread;
    bool may_be_ours =
        control->interrupt != INTERRUPT_NONE && looks_like_interrupt(target, event->signal);
    /* A signal that was kept comes ahead of any instruction. */
    bool is_owed = may_be_ours && control->interrupt == INTERRUPT_OWED;
    bool explained = false;
    if (control->interrupt == INTERRUPT_SENT)
        control->interrupt = target->emulator ? INTERRUPT_OWED : INTERRUPT_NONE;
    if (event->is_exec)
        modules_forget_program(&target->modules);
    if (!debugger_take_stop(target, event->signal, may_be_ours, &explained, error))
        return false;
    if (!explained && event->is_exec)
        return take_exec(target, error);
    if (!explained && event->signal == RSP_SIGTRAP && !is_owed &&
        !take_trap(target, event->may_be_late, &explained, error))
        return false;
    if (explained)
        return true;
    if (!may_be_ours)
        return take_signal(target, event->signal, error);
    control->interrupt = INTERRUPT_NONE;
    return true;
}

static bool await_event(struct target *target, double seconds, struct error *error)
{
    struct rsp_stop event;
    struct rsp_error failure;
    bool arrived;
    if (rsp_poll(target->stub.rsp, seconds, &arrived, &event, &failure))
        return !arrived || take_event(target, &event, error);
    stub_fail(&target->stub, &failure, error);
    return admit_halt(target, error); /* on a link that still works, the resume was refused */
}

static bool runs(const struct target *target)
{
    return target->stop.state == TARGET_RUNNING && !target->control.halted;
}

/* qemu-user's threads share one flag that tells them to go on. If another stops before the last has
 * seen it, both stay in the stub and take each other's packets. */
static void let_last_thread_leave(const struct target *target)
{
    const double patience = 1, pause = 1e-3;
    while (task_now() < target->control.halted_since + patience &&
           emulator_may_be_in_stub(target->emulator, (pid_t)target->control.thread) &&
           task_sleep(pause) == WAKE_TIMEOUT)
        ;
}

static bool ask_to_halt(struct target *target, struct error *error)
{
    struct rsp_error failure;
    if (target->emulator)
        kill(target->emulator, SIGTRAP); /* QEMU 10 dies of SIGINT */
    else if (target_traits(target)->ignores_interrupt)
        return error_set(error, ERROR_CANNOT_INTERRUPT,
                         "%s cannot be interrupted through its stub; start the program with "
                         "'farstack run', or wait for it to stop",
                         target_traits(target)->name);
    else if (!rsp_interrupt(target->stub.rsp, &failure))
        return stub_fail(&target->stub, &failure, error);
    target->control.interrupt = INTERRUPT_SENT;
    target->control.interrupted_thread = 0;
    return true;
}

/* An interrupt that meets the end of a step leaves us unsure whether the instruction has run. */
static double time_to_stop_unasked(const struct control *control)
{
    bool is_due = control->runs_one_instruction || control->interrupt != INTERRUPT_NONE;
    return is_due ? fmax(0, control->halted_since + DUE_SECONDS - task_now()) : 0;
}

bool control_halt(struct target *target, struct error *error)
{
    if (runs(target) && target->emulator)
        let_last_thread_leave(target);
    if (runs(target) && !await_event(target, time_to_stop_unasked(&target->control), error))
        return false;
    if (runs(target) && !(ask_to_halt(target, error) && await_event(target, HALT_SECONDS, error)))
        return false;
    return !runs(target) ||
           error_set(error, ERROR_TIMEOUT,
                     "%s: the target did not stop within %.0f s; check that %s", target->name,
                     HALT_SECONDS,
                     target_traits(target)->is_process
                         ? "its stub still runs, and that it does not block the stub's signal"
                         : "it is powered and not held in reset");
}

/* Only one signal of ours may be under way, or the second would pass for the program's own. */
static bool may_signal_emulator(const struct target *target)
{
    const struct control *control = &target->control;
    return control->interrupt == INTERRUPT_NONE ||
           (control->interrupted_thread &&
            !emulator_has_thread(target->emulator, control->interrupted_thread));
}

bool control_halt_if_busy(struct target *target, pid_t thread, struct error *error)
{
    if (runs(target))
        let_last_thread_leave(target);
    if (runs(target) && !await_event(target, 0, error))
        return false;
    /* A stop of the program's own is no sample: it would draw them to where signals come. */
    if (!runs(target))
        return control_restore(target, error);
    if (!may_signal_emulator(target) || !emulator_signal_if_busy(target->emulator, thread))
        return true;
    target->control.interrupt = INTERRUPT_SENT;
    target->control.interrupted_thread = thread;
    return await_event(target, DUE_SECONDS, error);
}

bool control_halt_and_announce(struct target *target, enum stop_reason reason, struct error *error)
{
    return control_halt(target, error) &&
           (target->stop.state != TARGET_RUNNING || announce_stop(target, reason, 0, NULL, error));
}

static bool attend(struct target *target, struct error *error)
{
    if (!await_event(target, 0, error) ||
        (task_now() >= target->control.next_check && !control_check_halt(target, false, error)))
        return false;
    if (target->stop.state != TARGET_RUNNING || task_now() < target->control.deadline)
        return control_restore(target, error);
    target->control.deadline = FOREVER;
    return control_halt_and_announce(target, STOP_TIMEOUT, error);
}

static void monitor(void *argument)
{
    struct target *target = argument;
    struct control *control = &target->control;
    while (task_lock(&target->lock)) {
        struct error error;
        uint64_t packets = rsp_stats(target->stub.rsp)->packets;
        if (target_is_alive(target) && !control_notice_loss(target, attend(target, &error), &error))
            announce_failure(target, &error);
        /* After a resume of our own, the next stop may be in the client's buffer already. */
        bool again = runs(target) && rsp_stats(target->stub.rsp)->packets != packets;
        double until = may_be_resumed_unseen(target) ? control->next_check : control->deadline;
        task_unlock(&target->lock);
        if (!target_is_alive(target))
            break;
        if (again)
            task_yield();
        else
            task_wait_or_readable(&control->monitor, target->link.fd, until - task_now());
    }
    target_release(target);
}

bool control_start(struct target *target, const struct rsp_stop *first, struct error *error)
{
    struct control *control = &target->control;
    control_set_halted(control, true);
    control->thread = control->signal_thread = first->thread;
    /* A program that was left at a crash, or met a signal as the stub attached, has it coming. */
    if (target_traits(target)->is_process)
        control->signal = first->signal;
    int crash = rsp_signal_is_crash(control->signal) ? control->signal : 0;
    if (!announce_stop(target, STOP_ATTACH, crash, NULL, error))
        return false;
    if (!task_spawn(monitor, target))
        return error_no_memory(error);
    target_retain(target);
    return true;
}

static bool check_alive(const struct target *target, struct error *error)
{
    if (target->stop.state == TARGET_EXITED)
        return error_set(error, ERROR_EXITED,
                         "the program at %s has exited with status %d; start it and attach again",
                         target->name, target->stop.exit_code);
    return target_is_alive(target) ||
           error_set(error, ERROR_DISCONNECTED,
                     "the link to %s is closed; restart the stub and attach again", target->name);
}

bool control_lock_unchecked(struct target *target, struct error *error)
{
    if (!task_lock(&target->lock))
        return error_cancelled(error);
    if (check_alive(target, error))
        return true;
    task_unlock(&target->lock);
    return false;
}

bool control_lock(struct target *target, struct error *error)
{
    if (!control_lock_unchecked(target, error))
        return false;
    task_shield();
    bool checked = control_notice_loss(target, control_check_halt(target, true, error), error);
    task_unshield();
    if (!checked)
        task_unlock(&target->lock);
    return checked;
}

bool control_hold(struct target *target, struct error *error)
{
    if (!control_lock(target, error))
        return false;
    task_shield();
    bool held = control_notice_loss(target, control_halt(target, error), error) &&
                check_alive(target, error);
    task_unshield();
    if (!held)
        task_unlock(&target->lock);
    return held;
}

void control_let_go(struct target *target)
{
    struct error error;
    error_set(&error, ERROR_DISCONNECTED,
              "the link to %s has failed; restart the stub and attach again", target->name);
    task_shield();
    control_notice_loss(target, !rsp_broken(target->stub.rsp) && control_restore(target, &error),
                        &error);
    task_unshield();
    task_unlock(&target->lock);
}
