#include "server/stub/announce.h"

#include "rsp/relay/relay.h"
#include "server/base/warnings.h"
#include "server/stub/internal.h"

#include <stdio.h>
#include <string.h>

/* Lives on the stack of the task that waits. */
struct stop_waiter {
    struct stop_waiter *next;
    struct wait_queue queue;
    struct stop *stop;
    struct error *error;
    bool answered, failed;
};

/* `failure` is NULL for a stop or an exit. */
static void answer_waiters(struct stub *stub, const struct error *failure)
{
    for (struct stop_waiter *waiter; (waiter = stub->control.waiters);) {
        stub->control.waiters = waiter->next;
        *waiter->stop = stub->source.stop;
        waiter->answered = true;
        waiter->failed = failure != NULL;
        if (failure)
            *waiter->error = *failure;
        task_wake_all(&waiter->queue);
    }
}

/* Being listed first, the waiter cannot miss a stop that comes at once. */
bool unlock_and_await_stop(struct stub *stub, struct stop *stop, struct error *error)
{
    struct stop_waiter waiter = {.next = stub->control.waiters, .stop = stop, .error = error};
    stub->control.waiters = &waiter;
    task_unlock(&stub->source.lock);
    task_wait(&waiter.queue, FOREVER);
    struct stop_waiter **link = &stub->control.waiters;
    while (*link && *link != &waiter)
        link = &(*link)->next;
    if (*link)
        *link = waiter.next;
    return waiter.answered ? !waiter.failed : error_cancelled(error);
}

static void set_state(struct stub *stub, enum target_state state, enum stop_reason reason)
{
    struct stop *stop = &stub->source.stop;
    *stop = (struct stop){.target = stop->target,
                          .state = state,
                          .reason = reason,
                          .count = stop->count + (reason != STOP_NONE)};
    if (state != TARGET_RUNNING)
        stub->control.deadline = FOREVER;
}

static void set_signal(struct stop *stop, int signal)
{
    const char *name = rsp_signal_name(signal);
    stop->host_signal = rsp_signal_on_host(signal);
    if (name)
        snprintf(stop->signal, sizeof stop->signal, "%s", name);
    else if (signal)
        snprintf(stop->signal, sizeof stop->signal, "SIG%d", signal);
}

void announce_running(struct stub *stub)
{
    warnings_clear(&stub->source.warnings);
    set_state(stub, TARGET_RUNNING, STOP_NONE);
    stub_tell(stub, NEWS_OF_STATE);
}

bool announce_stop(struct stub *stub, enum stop_reason reason, int signal,
                   const struct error *failure, struct error *error)
{
    return announce_decision(stub, &(struct decision){.reason = reason, .signal = signal}, failure,
                             error);
}

bool announce_decision(struct stub *stub, const struct decision *decision,
                       const struct error *failure, struct error *error)
{
    struct stop *stop = &stub->source.stop;
    if (!control_end_run(stub, !failure, error)) {
        if (rsp_broken(stub->rsp))
            return false;
        warn(&stub->source.warnings, "breakpoint", "a breakpoint may be left in the target: %s",
             error->message);
    }
    if (failure && !stub->control.waiters)
        warn(&stub->source.warnings, error_kind_name(failure->kind), "%s", failure->message);
    set_state(stub, TARGET_STOPPED, decision->reason);
    stop->ends_failed_run = failure != NULL;
    stop->thread = stub->source.stopped_thread;
    stop->view = decision->view;
    memcpy(stop->place, decision->place, sizeof stop->place);
    set_signal(stop, decision->signal);
    task_wake_all(&stub->control.monitor); /* it has other times to keep now */
    stub_tell(stub, NEWS_OF_STATE);
    answer_waiters(stub, failure);
    return true;
}

static void announce_end(struct stub *stub, const struct error *failure)
{
    plans_end(stub, !failure);
    breakpoints_forget(&stub->breakpoints);
    task_wake_all(&stub->control.monitor);
    share_close(stub->share);
    link_close(&stub->link);
    control_set_halted(&stub->control, false);
    stub_tell(stub, NEWS_OF_RUN);
    stub_tell(stub, NEWS_OF_STATE);
    answer_waiters(stub, failure);
}

void announce_exit(struct stub *stub, const struct rsp_stop *event)
{
    struct stop *stop = &stub->source.stop;
    rsp_relay_report(stub->rsp);
    set_state(stub, TARGET_EXITED, STOP_EXIT);
    if (event->kind == RSP_KILLED) {
        set_signal(stop, event->signal);
        stop->exit_code = 128 + (stop->host_signal ? stop->host_signal : event->signal);
    } else {
        stop->exit_code = event->exit_code;
    }
    announce_end(stub, NULL);
}

void announce_loss(struct stub *stub, const struct error *cause)
{
    stub->control.stranded = stub->control.halted || stub->control.interrupt == INTERRUPT_SENT;
    set_state(stub, TARGET_DISCONNECTED, STOP_NONE);
    announce_end(stub, cause);
}

void announce_failure(struct stub *stub, const struct error *failure)
{
    answer_waiters(stub, failure);
}
