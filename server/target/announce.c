#include "server/target/announce.h"

#include "server/target/internal.h"
#include "server/warnings.h"

/* Lives on the stack of the task that waits. */
struct stop_waiter {
    struct stop_waiter *next;
    struct wait_queue queue;
    struct stop *stop;
    struct error *error;
    bool answered, failed;
};

/* `failure` is NULL for a stop or an exit. */
static void answer_waiters(struct target *target, const struct error *failure)
{
    for (struct stop_waiter *waiter; (waiter = target->control.waiters);) {
        target->control.waiters = waiter->next;
        *waiter->stop = target->stop;
        waiter->answered = true;
        waiter->failed = failure != NULL;
        if (failure)
            *waiter->error = *failure;
        task_wake_all(&waiter->queue);
    }
}

/* Being listed first, the waiter cannot miss a stop that comes at once. */
bool unlock_and_await_stop(struct target *target, struct stop *stop, struct error *error)
{
    struct stop_waiter waiter = {.next = target->control.waiters, .stop = stop, .error = error};
    target->control.waiters = &waiter;
    task_unlock(&target->lock);
    task_wait(&waiter.queue, FOREVER);
    struct stop_waiter **link = &target->control.waiters;
    while (*link && *link != &waiter)
        link = &(*link)->next;
    if (*link)
        *link = waiter.next;
    return waiter.answered ? !waiter.failed : error_cancelled(error);
}

static void set_state(struct target *target, enum target_state state, enum stop_reason reason)
{
    struct stop *stop = &target->stop;
    *stop = (struct stop){.target = stop->target,
                          .state = state,
                          .reason = reason,
                          .count = stop->count + (reason != STOP_NONE)};
    if (state != TARGET_RUNNING) {
        target->control.deadline = FOREVER;
        target->control.stepping = false;
    }
}

void announce_running(struct target *target)
{
    json_array_clear(target->warnings);
    set_state(target, TARGET_RUNNING, STOP_NONE);
    targets_announce(target);
}

bool announce_stop(struct target *target, enum stop_reason reason, int signal,
                   const struct error *failure, struct error *error)
{
    if (!failure)
        until_warn_if_unfound(target);
    if (!until_clear(target, error)) {
        if (rsp_broken(target->stub.rsp))
            return false;
        warn(target->warnings, "breakpoint", "a breakpoint may be left in the target: %s",
             error->message);
    }
    set_state(target, TARGET_STOPPED, reason);
    target->stop.thread = target->control.thread;
    target->stop.signal = signal;
    task_wake_all(&target->control.monitor); /* it has other times to keep now */
    targets_announce(target);
    answer_waiters(target, failure);
    return true;
}

static void announce_end(struct target *target, const struct error *failure)
{
    task_wake_all(&target->control.monitor);
    share_close(target->share);
    link_close(&target->link);
    control_set_halted(&target->control, false);
    walks_clear(&target->walks);
    targets_announce(target);
    answer_waiters(target, failure);
}

void announce_exit(struct target *target, const struct rsp_stop *event)
{
    set_state(target, TARGET_EXITED, STOP_EXIT);
    if (event->kind == RSP_KILLED) {
        int on_host = rsp_signal_on_host(event->signal);
        target->stop.signal = event->signal;
        target->stop.exit_code = 128 + (on_host ? on_host : event->signal);
    } else {
        target->stop.exit_code = event->exit_code;
    }
    until_abandon(target);
    announce_end(target, NULL);
}

void announce_loss(struct target *target, const struct error *cause)
{
    target->control.stranded =
        target->control.halted || target->control.interrupt == INTERRUPT_SENT;
    set_state(target, TARGET_DISCONNECTED, STOP_NONE);
    announce_end(target, cause);
}

void announce_failure(struct target *target, const struct error *failure)
{
    answer_waiters(target, failure);
}
