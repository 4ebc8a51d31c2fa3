/* What a stop means, and what is done about it. */
#include "server/stub/announce.h"
#include "server/stub/internal.h"

static bool looks_like_interrupt(const struct stub *stub, int signal)
{
    if (!stub_traits(stub)->is_process)
        return signal == RSP_SIGTRAP || !rsp_signal_is_crash(signal);
    return stub->emulator ? signal == RSP_SIGTRAP
                          : signal == RSP_SIGINT || signal == RSP_SIGSTOP || signal == 0;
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

static bool explain_trap(struct stub *stub, bool may_be_late, struct event *event,
                         struct error *error)
{
    struct control *control = &stub->control;
    bool ends_step = control->stepping && control_thread_to_resume(stub) == control->step_thread;
    bool unfinished;
    if (ends_step && !breakpoints_find_at_pc(stub, event, error))
        return false;
    /* Where other threads run on during a step, one of them may meet a breakpoint. */
    if (!ends_step || (event->roles && event->thread != control->step_thread))
        return breakpoints_explain_trap(stub, may_be_late, event, error);
    if (!step_check(&control->step_origin, stub, may_be_late, &unfinished, error))
        return false;
    control->stepping = unfinished;
    event->kind = unfinished ? EVENT_NONE : EVENT_STEP;
    return unfinished || breakpoints_lower(stub, error);
}

static bool excuse_straggler(struct stub *stub, struct event *event, struct error *error)
{
    struct source *source = &stub->source;
    uint64_t pc;
    enum reading reading =
        source_read_register(source, event->thread, source->arch->pc, &pc, error);
    if (reading == READ_OK &&
        rsp_is_stragglers_trap(stub->rsp, arch_code_address(source->arch, pc).address))
        event->kind = EVENT_NONE;
    return reading != READ_FAILED;
}

/* A stop is the program's own signal, unless something of ours accounts for it. */
static bool explain(struct stub *stub, const struct rsp_stop *stop, struct event *event,
                    struct error *error)
{
    struct control *control = &stub->control;
    *event = (struct event){.kind = EVENT_SIGNAL, .thread = stop->thread, .signal = stop->signal};
    bool may_be_ours =
        control->interrupt != INTERRUPT_NONE && looks_like_interrupt(stub, stop->signal);
    /* A signal that was kept comes ahead of any instruction. */
    bool is_owed = may_be_ours && control->interrupt == INTERRUPT_OWED;
    if (control->interrupt == INTERRUPT_SENT)
        control->interrupt = stub->emulator ? INTERRUPT_OWED : INTERRUPT_NONE;
    if (stop->is_exec)
        stub_tell(stub, NEWS_OF_EXEC);
    if (debugger_explain(stub, may_be_ours, event))
        return true;
    if (stop->is_exec) { /* it is no crash, though it is told as a SIGTRAP */
        breakpoints_forget(&stub->breakpoints);
        event->kind = EVENT_EXEC;
        return true;
    }
    bool is_trap = stop->signal == RSP_SIGTRAP;
    if (is_trap && !is_owed && !explain_trap(stub, stop->may_be_late, event, error))
        return false;
    if (event->kind != EVENT_SIGNAL)
        return true;
    if (!may_be_ours && is_trap && stub_traits(stub)->stops_one_thread)
        return excuse_straggler(stub, event, error);
    if (!may_be_ours)
        return !is_trap || !stop->is_rewound || undo_rewind(&stub->source, error);
    control->interrupt = INTERRUPT_NONE;
    event->kind = EVENT_INTERRUPT;
    return true;
}

/* Whatever halts a machine stops the run. A process gets its signal, and stops only for a crash. */
static bool decide_on_signal(struct stub *stub, const struct event *event,
                             struct decision *decision, struct error *error)
{
    bool is_process = stub_traits(stub)->is_process;
    if (is_process) {
        stub->control.signal = event->signal;
        stub->control.signal_thread = event->thread;
    } else if (event->signal == RSP_SIGINT || event->signal == 0) {
        /* Its monitor may have paused it for just a moment. */
        enum rsp_meanwhile meanwhile;
        if (!control_ask_machine(stub, false, &meanwhile, error))
            return false;
        decision->reason = meanwhile == RSP_WAS_RESUMED ? STOP_NONE : STOP_INTERRUPT;
        return true;
    }
    if (!is_process || rsp_signal_is_crash(event->signal))
        *decision = (struct decision){.reason = STOP_SIGNAL, .signal = event->signal};
    return true;
}

static bool take_stop(struct stub *stub, const struct rsp_stop *stop, struct error *error)
{
    struct event event;
    struct decision decision = {0};
    if (stop->kind != RSP_STOPPED) {
        announce_exit(stub, stop);
        return true;
    }
    control_set_halted(&stub->control, true);
    stub->source.stopped_thread = stop->thread;
    if (!explain(stub, stop, &event, error) || !plans_decide(stub, &event, &decision, error))
        return plans_fail(stub, error);
    if (!decision.reason && event.kind == EVENT_SIGNAL &&
        !decide_on_signal(stub, &event, &decision, error))
        return false;
    if (!decision.reason && event.kind == EVENT_SIGNAL && !detours_begin(stub, error))
        return plans_fail(stub, error);
    return !decision.reason || announce_decision(stub, &decision, NULL, error);
}

bool control_await_event(struct stub *stub, double seconds, struct error *error)
{
    struct rsp_stop stop;
    struct rsp_error failure;
    bool arrived;
    if (rsp_poll(stub->rsp, seconds, &arrived, &stop, &failure))
        return !arrived || take_stop(stub, &stop, error);
    stub_fail(stub, &failure, error);
    return control_admit_halt(stub, error); /* on a link that still works, the resume was refused */
}
