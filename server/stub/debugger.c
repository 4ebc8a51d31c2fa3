#include "rsp/relay/relay.h"
#include "server/base/warnings.h"
#include "server/stub/announce.h"
#include "server/stub/internal.h"

#include <stdio.h>

bool stub_check_unshared(const struct stub *stub, struct error *error)
{
    return stub->debugger.state != DEBUGGER_PRESENT || !stub_is_alive(stub) ||
           error_set(error, ERROR_BUSY,
                     "a debugger controls the target at %s; do this there, or detach the debugger "
                     "first",
                     stub->source.name);
}

static enum stop_reason reason_for(const struct stub *stub, const struct event *event)
{
    if (event->kind == EVENT_INTERRUPT)
        return stub->debugger.wants_stop ? STOP_INTERRUPT : STOP_NONE;
    if (event->kind != EVENT_SIGNAL)
        return event->kind == EVENT_STEP ? STOP_STEP : STOP_BREAKPOINT;
    bool is_pause =
        event->signal == 0 || (event->signal == RSP_SIGINT && !stub_traits(stub)->is_process);
    return is_pause ? STOP_INTERRUPT : STOP_SIGNAL;
}

/* Its plan is to see every stop but our own brief ones. */
static bool decide(void *context, const struct event *event, struct decision *decision,
                   struct error *error)
{
    struct stub *stub = context;
    (void)error;
    if (!(decision->reason = reason_for(stub, event)))
        return true;
    decision->signal = decision->reason == STOP_SIGNAL ? event->signal : 0;
    stub->debugger.wants_stop = false;
    /* If the debugger leaves now, the program still has this coming. */
    if (stub_traits(stub)->is_process && decision->signal != RSP_SIGTRAP) {
        stub->control.signal = decision->signal;
        stub->control.signal_thread = event->thread;
    }
    rsp_relay_report(stub->rsp);
    return true;
}

static bool arrive(struct stub *stub, struct rsp_peer *peer, struct error *error)
{
    struct rsp_error failure;
    bool was_running = stub->source.stop.state == TARGET_RUNNING;
    if (!control_halt_and_announce(stub, STOP_INTERRUPT, error))
        return false;
    if (!stub_is_alive(stub))
        return error_set(error, ERROR_EXITED, "the program has exited");
    if (!rsp_relay_begin(stub->rsp, peer, stub->control.signal || *stub->source.stop.signal,
                         &failure))
        return stub_fail(stub, &failure, error);
    stub->debugger = (struct debugger){.state = DEBUGGER_PRESENT, .found_running = was_running};
    plan_follow(stub, PLAN_DEBUGGER, (struct plan){.decide = decide, .context = stub});
    return true;
}

bool debugger_arrive(struct stub *stub, struct rsp_peer *peer, struct error *error)
{
    if (!control_lock(stub, error))
        return false;
    bool arrived = control_notice_loss(stub, arrive(stub, peer, error), error);
    task_unlock(&stub->source.lock);
    return arrived;
}

static void clean_up(struct stub *stub)
{
    struct rsp_error failure;
    stub->debugger.state = DEBUGGER_ABSENT;
    if (!rsp_relay_end(stub->rsp, &failure))
        warn(&stub->source.warnings, "breakpoint",
             "a breakpoint of the debugger's may be left in the target: %s", failure.message);
}

void debugger_dismiss(struct stub *stub)
{
    if (stub->debugger.state != DEBUGGER_PRESENT)
        return;
    rsp_relay_drop_peer(stub->rsp);
    plan_end(stub, PLAN_DEBUGGER, true);
    stub->debugger.state = DEBUGGER_GONE;
    if (stub->control.halted)
        clean_up(stub);
}

/* A target that cannot be halted is cleaned up whenever it stops by itself. */
static void depart(struct stub *stub, bool lets_run)
{
    struct error error;
    if (stub->debugger.state != DEBUGGER_PRESENT)
        return;
    control_check_halt(stub, false, &error);
    debugger_dismiss(stub);
    bool restored =
        control_halt(stub, &error) &&
        (lets_run && stub->source.stop.state == TARGET_STOPPED ? control_run(stub, &error)
                                                               : control_restore(stub, &error));
    control_notice_loss(stub, restored, &error);
}

void debugger_depart(struct stub *stub)
{
    task_shield();
    task_lock(&stub->source.lock);
    depart(stub, false);
    task_unlock(&stub->source.lock);
    task_unshield();
}

bool debugger_interrupt(struct stub *stub, struct error *error)
{
    if (stub->source.stop.state != TARGET_RUNNING)
        return true;
    stub->debugger.wants_stop = true;
    if (control_halt(stub, error))
        return true;
    stub->debugger.wants_stop &= error->kind != ERROR_CANNOT_INTERRUPT;
    return false;
}

void debugger_take_interrupt(struct stub *stub)
{
    struct error error;
    if (!control_lock(stub, &error))
        return;
    if (!control_notice_loss(stub, debugger_interrupt(stub, &error), &error)) {
        char line[128];
        snprintf(line, sizeof line, "farstack: %s %s\n", stub_traits(stub)->name,
                 error.kind == ERROR_CANNOT_INTERRUPT ? "cannot be interrupted"
                                                      : "does not stop the target");
        rsp_relay_print(stub->rsp, line);
    }
    task_unlock(&stub->source.lock);
}

static bool resume(struct stub *stub, struct error *error)
{
    stub->control.signal = 0;                      /* the debugger has seen it, and decides */
    if (stub->source.stop.state == TARGET_RUNNING) /* it has answered a file request */
        return control_restore(stub, error) &&
               (!stub->debugger.wants_stop || control_halt(stub, error));
    if (control_run(stub, error))
        return true;
    rsp_relay_report_failure(stub->rsp);
    return false;
}

static bool serve(struct stub *stub, struct rsp_peer *peer, struct error *error)
{
    enum rsp_effect effect;
    struct rsp_error failure;
    /* The machine's own monitor has resumed it, and the debugger takes it to be stopped. */
    if (stub->source.stop.state == TARGET_RUNNING && !rsp_relay_awaits_stop(stub->rsp) &&
        !control_halt_and_announce(stub, STOP_INTERRUPT, error))
        return false;
    bool served = rsp_relay_serve(stub->rsp, &effect, &failure) || stub_fail(stub, &failure, error);
    switch (effect) {
    case RSP_EFFECT_WRITE:
        stub_tell(stub, NEWS_OF_WRITE);
        break;
    case RSP_EFFECT_RESUME:
        return resume(stub, error);
    case RSP_EFFECT_DETACH:
    case RSP_EFFECT_KILL:
        /* The answer comes last, so that whoever hears it finds run control free. */
        depart(stub, effect == RSP_EFFECT_DETACH && stub->debugger.found_running);
        rsp_relay_part(peer);
        break;
    case RSP_EFFECT_NONE:
        break;
    }
    return served;
}

bool debugger_serve(struct stub *stub, struct rsp_peer *peer)
{
    struct error error;
    if (!control_lock_unchecked(stub, &error))
        return false;
    if (!control_notice_loss(stub, serve(stub, peer, &error), &error))
        task_wake_all(&stub->control.monitor); /* an exit may have come in place of the reply */
    bool stays = stub_is_alive(stub) && stub->debugger.state == DEBUGGER_PRESENT;
    task_unlock(&stub->source.lock);
    return stays;
}

/* A function that GDB has called may return to a breakpoint on the stack, where no code can run. */
static bool is_fault_at_breakpoint(struct stub *stub, int signal)
{
    struct source *source = &stub->source;
    struct error ignored;
    uint64_t pc;
    return signal == RSP_SIGSEGV &&
           source_read_register(source, source->stopped_thread, source->arch->pc, &pc, &ignored) ==
               READ_OK &&
           rsp_relay_has_breakpoint(stub->rsp, pc);
}

bool debugger_explain(struct stub *stub, bool may_be_ours, struct event *event)
{
    if (stub->debugger.state == DEBUGGER_ABSENT)
        return false;
    enum rsp_trap trap =
        event->signal == RSP_SIGTRAP ? rsp_relay_explain_trap(stub->rsp) : RSP_TRAP_FOREIGN;
    if (stub->debugger.state == DEBUGGER_GONE) {
        clean_up(stub);
        event->kind = trap == RSP_TRAP_FOREIGN ? EVENT_SIGNAL : EVENT_NONE;
        return event->kind == EVENT_NONE;
    }
    if (rsp_relay_awaits_file(stub->rsp))
        event->kind = EVENT_NONE;
    else if (trap == RSP_TRAP_STEP)
        event->kind = EVENT_STEP;
    else if (trap != RSP_TRAP_FOREIGN || is_fault_at_breakpoint(stub, event->signal))
        event->kind = EVENT_BREAKPOINT;
    else if (may_be_ours)
        event->kind = EVENT_INTERRUPT;
    return true;
}
