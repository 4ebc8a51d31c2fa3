/* The task that watches a target between requests: for its stops, for times that are due, and for
 * what a machine's own monitor does. */
#include "server/stub/announce.h"
#include "server/stub/internal.h"

bool control_ask_machine(struct stub *stub, bool compares, enum rsp_meanwhile *meanwhile,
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
    if (!control_ask_machine(stub, compares, &meanwhile, error))
        return false;
    if (meanwhile == RSP_HAS_RESTED)
        return true;
    stub_tell(stub, NEWS_OF_RUN);
    announce_running(stub);
    if (meanwhile == RSP_HAS_CHANGED)
        return announce_stop(stub, STOP_INTERRUPT, 0, NULL, error);
    struct error ignored;
    if (stub->debugger.state != DEBUGGER_PRESENT &&
        !control_plan_run(stub, &(struct resume_options){0}, &ignored))
        control_end_run(stub, false, &ignored);
    return control_restore(stub, error);
}

static bool attend(struct stub *stub, struct error *error)
{
    if (!control_await_event(stub, 0, error) ||
        (task_now() >= stub->control.next_check && !control_check_halt(stub, false, error)))
        return false;
    if (stub->source.stop.state == TARGET_RUNNING && !plans_ring(stub, error))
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
        bool again = control_runs(stub) && rsp_stats(stub->rsp)->packets != packets;
        double until = may_be_resumed_unseen(stub)
                           ? control->next_check
                           : fmin(control->deadline, plans_next_alarm(control));
        until = fmin(until, task_now() + rsp_time_to_poll(stub->rsp));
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
