#include "rsp/relay/relay.h"
#include "server/target/announce.h"
#include "server/target/internal.h"
#include "server/warnings.h"

#include <stdio.h>

bool target_check_unshared(const struct target *target, struct error *error)
{
    return target->debugger.state != DEBUGGER_PRESENT || !target_is_alive(target) ||
           error_set(error, ERROR_BUSY,
                     "a debugger controls the target at %s; do this there, or detach the debugger "
                     "first",
                     target->name);
}

static bool arrive(struct target *target, struct rsp_peer *peer, struct error *error)
{
    struct rsp_error failure;
    bool was_running = target->stop.state == TARGET_RUNNING;
    if (!control_halt_and_announce(target, STOP_INTERRUPT, error))
        return false;
    if (!target_is_alive(target))
        return error_set(error, ERROR_EXITED, "the program has exited");
    if (!rsp_relay_begin(target->stub.rsp, peer, target->control.signal || target->stop.signal,
                         &failure))
        return stub_fail(&target->stub, &failure, error);
    target->debugger = (struct debugger){.state = DEBUGGER_PRESENT, .found_running = was_running};
    return true;
}

bool debugger_arrive(struct target *target, struct rsp_peer *peer, struct error *error)
{
    if (!control_lock(target, error))
        return false;
    bool arrived = control_notice_loss(target, arrive(target, peer, error), error);
    task_unlock(&target->lock);
    return arrived;
}

static void clean_up(struct target *target)
{
    struct rsp_error failure;
    target->debugger.state = DEBUGGER_ABSENT;
    if (!rsp_relay_end(target->stub.rsp, &failure))
        warn(target->warnings, "breakpoint",
             "a breakpoint of the debugger's may be left in the target: %s", failure.message);
}

void debugger_dismiss(struct target *target)
{
    if (target->debugger.state != DEBUGGER_PRESENT)
        return;
    rsp_relay_drop_peer(target->stub.rsp);
    target->debugger.state = DEBUGGER_GONE;
    if (target->control.halted)
        clean_up(target);
}

/* A target that cannot be halted is cleaned up whenever it stops by itself. */
static void depart(struct target *target, bool lets_run)
{
    struct error error;
    if (target->debugger.state != DEBUGGER_PRESENT)
        return;
    control_check_halt(target, false, &error);
    debugger_dismiss(target);
    bool restored =
        control_halt(target, &error) &&
        (lets_run && target->stop.state == TARGET_STOPPED ? control_run(target, &error)
                                                          : control_restore(target, &error));
    control_notice_loss(target, restored, &error);
}

void debugger_depart(struct target *target)
{
    task_shield();
    task_lock(&target->lock);
    depart(target, false);
    task_unlock(&target->lock);
    task_unshield();
}

bool debugger_interrupt(struct target *target, struct error *error)
{
    if (target->stop.state != TARGET_RUNNING)
        return true;
    target->debugger.wants_stop = true;
    if (control_halt(target, error))
        return true;
    target->debugger.wants_stop &= error->kind != ERROR_CANNOT_INTERRUPT;
    return false;
}

void debugger_take_interrupt(struct target *target)
{
    struct error error;
    if (!control_lock(target, &error))
        return;
    if (!control_notice_loss(target, debugger_interrupt(target, &error), &error)) {
        char line[128];
        snprintf(line, sizeof line, "farstack: %s %s\n", target_traits(target)->name,
                 error.kind == ERROR_CANNOT_INTERRUPT ? "cannot be interrupted"
                                                      : "does not stop the target");
        rsp_relay_print(target->stub.rsp, line);
    }
    task_unlock(&target->lock);
}

static bool resume(struct target *target, struct error *error)
{
    target->control.signal = 0;               /* the debugger has seen it, and decides */
    if (target->stop.state == TARGET_RUNNING) /* it has answered a file request */
        return control_restore(target, error) &&
               (!target->debugger.wants_stop || control_halt(target, error));
    if (control_run(target, error))
        return true;
    rsp_relay_report_failure(target->stub.rsp);
    return false;
}

static bool serve(struct target *target, struct rsp_peer *peer, struct error *error)
{
    enum rsp_effect effect;
    struct rsp_error failure;
    /* The machine's own monitor has resumed it, and the debugger takes it to be stopped. */
    if (target->stop.state == TARGET_RUNNING && !rsp_relay_awaits_stop(target->stub.rsp) &&
        !control_halt_and_announce(target, STOP_INTERRUPT, error))
        return false;
    bool served = rsp_relay_serve(target->stub.rsp, &effect, &failure) ||
                  stub_fail(&target->stub, &failure, error);
    switch (effect) {
    case RSP_EFFECT_WRITE:
        walks_clear(&target->walks);
        modules_doubt(&target->modules);
        break;
    case RSP_EFFECT_RESUME:
        return resume(target, error);
    case RSP_EFFECT_DETACH:
    case RSP_EFFECT_KILL:
        /* The answer comes last, so that whoever hears it finds run control free. */
        depart(target, effect == RSP_EFFECT_DETACH && target->debugger.found_running);
        rsp_relay_part(peer);
        break;
    case RSP_EFFECT_NONE:
        break;
    }
    return served;
}

bool debugger_serve(struct target *target, struct rsp_peer *peer)
{
    struct error error;
    if (!control_lock_unchecked(target, &error))
        return false;
    if (!control_notice_loss(target, serve(target, peer, &error), &error))
        task_wake_all(&target->control.monitor); /* an exit may have come in place of the reply */
    bool stays = target_is_alive(target) && target->debugger.state == DEBUGGER_PRESENT;
    task_unlock(&target->lock);
    return stays;
}

static bool report(struct target *target, enum stop_reason reason, int signal, struct error *error)
{
    struct control *control = &target->control;
    target->debugger.wants_stop = false;
    /* If the debugger leaves now, the program still has this coming. */
    if (target_traits(target)->is_process && signal != RSP_SIGTRAP) {
        control->signal = signal;
        control->signal_thread = control->thread;
    }
    rsp_relay_report(target->stub.rsp);
    return announce_stop(target, reason, signal, NULL, error);
}

/* A function that GDB has called may return to a breakpoint on the stack, where no code can run. */
static bool is_fault_at_breakpoint(struct target *target, int signal)
{
    struct stub *stub = &target->stub;
    struct error ignored;
    uint64_t pc;
    return signal == RSP_SIGSEGV &&
           stub_read_register(stub, target->control.thread, stub->arch->pc, &pc, &ignored) ==
               READ_OK &&
           rsp_relay_has_breakpoint(stub->rsp, pc);
}

bool debugger_take_stop(struct target *target, int signal, bool may_be_ours, bool *explained,
                        struct error *error)
{
    const struct rsp_client *rsp = target->stub.rsp;
    enum rsp_trap trap = signal == RSP_SIGTRAP ? rsp_relay_explain_trap(rsp) : RSP_TRAP_FOREIGN;
    if (target->debugger.state == DEBUGGER_GONE) {
        *explained = trap != RSP_TRAP_FOREIGN;
        clean_up(target);
        return true;
    }
    *explained = target->debugger.state == DEBUGGER_PRESENT;
    if (!*explained || rsp_relay_awaits_file(rsp))
        return true;
    if (is_fault_at_breakpoint(target, signal))
        trap = RSP_TRAP_BREAKPOINT;
    if (trap != RSP_TRAP_FOREIGN)
        return report(target, trap == RSP_TRAP_STEP ? STOP_STEP : STOP_BREAKPOINT, 0, error);
    if (may_be_ours && !target->debugger.wants_stop)
        return true;
    if (may_be_ours || signal == 0 || (signal == RSP_SIGINT && !target_traits(target)->is_process))
        return report(target, STOP_INTERRUPT, 0, error);
    return report(target, STOP_SIGNAL, signal, error);
}
