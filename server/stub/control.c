#include "rsp/relay/relay.h"
#include "server/stub/announce.h"
#include "server/stub/emulator.h"
#include "server/stub/internal.h"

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

bool control_notice_loss(struct stub *stub, bool succeeded, const struct error *error)
{
    if (!succeeded && stub_is_alive(stub) && rsp_broken(stub->rsp))
        announce_loss(stub, error);
    return succeeded;
}

/* The thread that is to run one instruction, or else the one that has a signal coming. */
static int64_t thread_to_resume(const struct stub *stub)
{
    const struct control *control = &stub->control;
    if (control->stepping)
        return control->step_thread;
    if (stub->breakpoints.lifted)
        return stub->breakpoints.lifted_thread;
    return control->signal ? control->signal_thread : stub->source.stopped_thread;
}

/* Lets a halted target go on with what it was asked to do. */
static bool proceed(struct stub *stub, struct error *error)
{
    struct control *control = &stub->control;
    struct rsp_error failure;
    int64_t thread = thread_to_resume(stub);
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

bool control_end_run(struct stub *stub, bool is_in_order, struct error *error)
{
    stub->owner->end_run(stub->context, is_in_order);
    return breakpoints_clear(stub, NULL, error);
}

bool control_run(struct stub *stub, struct error *error)
{
    if (!proceed(stub, error))
        return false;
    announce_running(stub);
    return true;
}

static void take_exit(struct stub *stub, const struct rsp_stop *event)
{
    rsp_relay_report(stub->rsp);
    announce_exit(stub, event);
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
    take_exit(stub, &event);
    return true;
}

/* For a target that clients take to be running, but that will not. Always false. */
static bool admit_halt(struct stub *stub, const struct error *failure)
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
           rsp_relay_awaits_file(stub->rsp) || proceed(stub, error) || admit_halt(stub, error);
}

static bool looks_like_interrupt(const struct stub *stub, int signal)
{
    if (!stub_traits(stub)->is_process)
        return signal == RSP_SIGTRAP || !rsp_signal_is_crash(signal);
    return stub->emulator ? signal == RSP_SIGTRAP
                          : signal == RSP_SIGINT || signal == RSP_SIGSTOP || signal == 0;
}

/* An exec is no crash, though it is told as a SIGTRAP. */
static bool take_exec(struct stub *stub, struct error *error)
{
    stub->breakpoints = (struct breakpoints){0};
    if (stub->owner->follow_exec(stub->context, error))
        return !stub->control.stepping || announce_stop(stub, STOP_STEP, 0, NULL, error);
    struct error failure = *error;
    return !rsp_broken(stub->rsp) && announce_stop(stub, STOP_BREAKPOINT, 0, &failure, error);
}

static bool take_trap(struct stub *stub, bool may_be_late, bool *explained, struct error *error)
{
    struct control *control = &stub->control;
    enum trap_verdict verdict;
    *explained = true;
    if (control->stepping) {
        bool unfinished;
        return step_check(&control->step_origin, stub, may_be_late, &unfinished, error) &&
               (unfinished || announce_stop(stub, STOP_STEP, 0, NULL, error));
    }
    if (!breakpoints_take_trap(stub, may_be_late, &verdict, error)) {
        struct error failure = *error;
        return !rsp_broken(stub->rsp) && announce_stop(stub, STOP_BREAKPOINT, 0, &failure, error);
    }
    /* A step that nobody wants any more ends with a trap too. */
    *explained =
        verdict == TRAP_NOT_OURS ? control->runs_one_instruction : verdict != TRAP_PROGRAMS_OWN;
    return verdict != TRAP_REACHED || announce_stop(stub, STOP_BREAKPOINT, 0, NULL, error);
}

static bool check_halt(struct stub *stub, bool compares, enum rsp_meanwhile *meanwhile,
                       struct error *error)
{
    struct rsp_error failure;
    *meanwhile = RSP_HAS_RESTED;
    if (!stub_traits(stub)->has_own_monitor)
        return true;
    bool checked = rsp_check_halt(stub->rsp, compares, meanwhile, &failure);
    stub->control.next_check = task_now() + CHECK_SECONDS;
    return checked || stub_fail(stub, &failure, error);
}

static bool may_be_resumed_unseen(const struct stub *stub)
{
    return stub->source.stop.state == TARGET_STOPPED && stub_traits(stub)->has_own_monitor &&
           !stub->is_brief;
}

bool control_check_halt(struct stub *stub, bool compares, struct error *error)
{
    enum rsp_meanwhile meanwhile;
    if (!may_be_resumed_unseen(stub))
        return true;
    if (!check_halt(stub, compares, &meanwhile, error))
        return false;
    if (meanwhile == RSP_HAS_RESTED)
        return true;
    stub_tell(stub, NEWS_OF_RUN);
    announce_running(stub);
    if (meanwhile == RSP_HAS_CHANGED)
        return announce_stop(stub, STOP_INTERRUPT, 0, NULL, error);
    struct error ignored;
    stub->owner->aim(stub->context, NULL, &ignored);
    return control_restore(stub, error);
}

static bool take_signal(struct stub *stub, int signal, struct error *error)
{
    struct control *control = &stub->control;
    if (!stub_traits(stub)->is_process) {
        bool paused = signal == RSP_SIGINT || signal == 0;
        enum rsp_meanwhile meanwhile = RSP_HAS_RESTED;
        /* The monitor may have paused it for just a moment. */
        if (paused && !check_halt(stub, false, &meanwhile, error))
            return false;
        if (meanwhile == RSP_WAS_RESUMED)
            return true;
        return announce_stop(stub, paused ? STOP_INTERRUPT : STOP_SIGNAL, paused ? 0 : signal, NULL,
                             error);
    }
    control->signal = signal;
    control->signal_thread = stub->source.stopped_thread;
    return !rsp_signal_is_crash(signal) || announce_stop(stub, STOP_SIGNAL, signal, NULL, error);
}

/* The stub has taken the program's own trap for a breakpoint. Its handler would return to it. */
static bool undo_rewind(struct source *source, struct error *error)
{
    const struct arch *arch = source->arch;
    uint64_t pc;
    enum reading reading = arch->trap_advance ? source_read_register(source, source->stopped_thread,
                                                                     arch->pc, &pc, error)
                                              : READ_ABSENT;
    if (reading != READ_OK)
        return reading != READ_FAILED;
    return source_write_register(source, source->stopped_thread,
                                 arch_register_names(arch, arch->pc), pc + arch->trap_advance,
                                 error);
}

/* Afterwards the target is halted or gone. If clients still see it as running, the stop was none of
 * their business, and the caller either uses the halt or restores. */
static bool take_event(struct stub *stub, const struct rsp_stop *event, struct error *error)
{
    struct control *control = &stub->control;
    if (event->kind != RSP_STOPPED) {
        take_exit(stub, event);
        return true;
    }
    control_set_halted(control, true);
    stub->source.stopped_thread = event->thread;
    bool may_be_ours =
        control->interrupt != INTERRUPT_NONE && looks_like_interrupt(stub, event->signal);
    /* A signal that was kept comes ahead of any instruction. */
    bool is_owed = may_be_ours && control->interrupt == INTERRUPT_OWED;
    bool explained = false;
    if (control->interrupt == INTERRUPT_SENT)
        control->interrupt = stub->emulator ? INTERRUPT_OWED : INTERRUPT_NONE;
    if (event->is_exec)
        stub_tell(stub, NEWS_OF_EXEC);
    if (!debugger_take_stop(stub, event->signal, may_be_ours, &explained, error))
        return false;
    if (!explained && event->is_exec)
        return take_exec(stub, error);
    if (!explained && event->signal == RSP_SIGTRAP && !is_owed &&
        !take_trap(stub, event->may_be_late, &explained, error))
        return false;
    if (explained)
        return true;
    if (!may_be_ours)
        return (!event->is_rewound || event->signal != RSP_SIGTRAP ||
                undo_rewind(&stub->source, error)) &&
               take_signal(stub, event->signal, error);
    control->interrupt = INTERRUPT_NONE;
    return true;
}

static bool await_event(struct stub *stub, double seconds, struct error *error)
{
    struct rsp_stop event;
    struct rsp_error failure;
    bool arrived;
    if (rsp_poll(stub->rsp, seconds, &arrived, &event, &failure))
        return !arrived || take_event(stub, &event, error);
    stub_fail(stub, &failure, error);
    return admit_halt(stub, error); /* on a link that still works, the resume was refused */
}

static bool runs(const struct stub *stub)
{
    return stub->source.stop.state == TARGET_RUNNING && !stub->control.halted;
}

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
    if (runs(stub) && stub->emulator)
        let_last_thread_leave(stub);
    if (runs(stub) && !await_event(stub, time_to_stop_unasked(&stub->control), error))
        return false;
    if (runs(stub) && !(ask_to_halt(stub, error) && await_event(stub, HALT_SECONDS, error)))
        return false;
    return !runs(stub) ||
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

/* Halts one thread of an emulator, but it runs on if it is waiting or slow to stop. */
static bool halt_if_busy(struct stub *stub, pid_t thread, struct error *error)
{
    if (runs(stub))
        let_last_thread_leave(stub);
    if (runs(stub) && !await_event(stub, 0, error))
        return false;
    /* A stop of the program's own is no sample: it would draw them to where signals come. */
    if (!runs(stub))
        return control_restore(stub, error);
    if (!may_signal_emulator(stub) || !emulator_signal_if_busy(stub->emulator, thread))
        return true;
    stub->control.interrupt = INTERRUPT_SENT;
    stub->control.interrupted_thread = thread;
    return await_event(stub, DUE_SECONDS, error);
}

bool control_halt_and_announce(struct stub *stub, enum stop_reason reason, struct error *error)
{
    return control_halt(stub, error) && (stub->source.stop.state != TARGET_RUNNING ||
                                         announce_stop(stub, reason, 0, NULL, error));
}

static bool attend(struct stub *stub, struct error *error)
{
    if (!await_event(stub, 0, error) ||
        (task_now() >= stub->control.next_check && !control_check_halt(stub, false, error)))
        return false;
    if (stub->source.stop.state != TARGET_RUNNING || task_now() < stub->control.deadline)
        return control_restore(stub, error);
    stub->control.deadline = FOREVER;
    return control_halt_and_announce(stub, STOP_TIMEOUT, error);
}

static void monitor(void *argument)
{
    struct stub *stub = argument;
    struct control *control = &stub->control;
    while (task_lock(&stub->source.lock)) {
        struct error error;
        uint64_t packets = rsp_stats(stub->rsp)->packets;
        if (stub_is_alive(stub) && !control_notice_loss(stub, attend(stub, &error), &error))
            announce_failure(stub, &error);
        /* After a resume of our own, the next stop may be in the client's buffer already. */
        bool again = runs(stub) && rsp_stats(stub->rsp)->packets != packets;
        double until = may_be_resumed_unseen(stub) ? control->next_check : control->deadline;
        task_unlock(&stub->source.lock);
        if (!stub_is_alive(stub))
            break;
        if (again)
            task_yield();
        else
            task_wait_or_readable(&control->monitor, stub->link.fd, until - task_now());
    }
    stub_release(stub);
}

bool control_start(struct stub *stub, const struct rsp_stop *first, struct error *error)
{
    struct control *control = &stub->control;
    control_set_halted(control, true);
    stub->source.stopped_thread = control->signal_thread = first->thread;
    /* A program that was left at a crash, or met a signal as the stub attached, has it coming. */
    if (stub_traits(stub)->is_process)
        control->signal = first->signal;
    int crash = rsp_signal_is_crash(control->signal) ? control->signal : 0;
    if (!announce_stop(stub, STOP_ATTACH, crash, NULL, error))
        return false;
    if (!task_spawn(monitor, stub))
        return error_no_memory(error);
    stub_retain(stub);
    return true;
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
    bool done = thread ? halt_if_busy(stub, thread, error) : control_halt(stub, error);
    if (done && stub->source.stop.state == TARGET_RUNNING && stub->control.halted)
        done = look(context, error);
    control_notice_loss(stub, done, error);
    stub_let_go(stub);
    task_unshield();
    return done;
}
