#include "server/target/internal.h"
#include "server/warnings.h"

#include <signal.h>

static const double HALT_SECONDS = 5;
enum { RSP_SIGSTOP = 17 };

/* Lives on the stack of the task that waits. */
struct stop_waiter {
    struct stop_waiter *next;
    struct wait_queue queue;
    struct stop *stop;
    struct error *error;
    bool answered, failed;
};

static const struct rsp_traits *traits(const struct target *target)
{
    return rsp_traits(target->stub.rsp);
}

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

static void set_halted(struct control *control, bool halted)
{
    control->halted_seconds = control_halted_seconds(control);
    control->halted_since = task_now();
    control->halted = halted;
}

double control_halted_seconds(const struct control *control)
{
    return control->halted_seconds + (control->halted ? task_now() - control->halted_since : 0);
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

static void close_link(struct target *target)
{
    task_wake_all(&target->control.monitor);
    link_close(&target->link);
    set_halted(&target->control, false);
    walks_clear(&target->walks);
}

static void disconnect(struct target *target, const struct error *cause)
{
    set_state(target, TARGET_DISCONNECTED, STOP_NONE);
    close_link(target);
    targets_announce(target);
    answer_waiters(target, cause);
}

/* Call it after anything that used the link. Passes `succeeded` on. */
static bool notice_loss(struct target *target, bool succeeded, const struct error *error)
{
    if (!succeeded && target_is_alive(target) && rsp_broken(target->stub.rsp))
        disconnect(target, error);
    return succeeded;
}

static void announce_exit(struct target *target, const struct rsp_stop *event)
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
    close_link(target);
    targets_announce(target);
    answer_waiters(target, NULL);
}

/* `failure` tells waiters why this is not the stop that they asked for, and may be NULL. */
static bool announce_stop(struct target *target, enum stop_reason reason, int signal,
                          const struct error *failure, struct error *error)
{
    if (!until_clear(target, error) && rsp_broken(target->stub.rsp))
        return false;
    set_state(target, TARGET_STOPPED, reason);
    target->stop.thread = target->control.thread;
    target->stop.signal = signal;
    targets_announce(target);
    answer_waiters(target, failure);
    return true;
}

/* Lets a halted target go on with what it was asked to do. */
static bool proceed(struct target *target, struct error *error)
{
    struct control *control = &target->control;
    struct rsp_error failure;
    bool one_instruction = control->stepping || target->until.lifted;
    walks_clear(&target->walks);
    modules_forget_stop(&target->modules);
    if (!rsp_resume(target->stub.rsp, one_instruction, control->thread, control->signal, &failure))
        return stub_fail(&target->stub, &failure, error);
    control->signal = 0;
    set_halted(control, false);
    task_wake_all(&control->monitor); /* the next stop may have come with the ack */
    return true;
}

static bool is_our_interrupt(const struct target *target, int signal)
{
    if (!target->control.interrupt_owed)
        return false;
    if (!traits(target)->is_process)
        return signal == RSP_SIGTRAP || !rsp_signal_is_crash(signal);
    return target->emulator ? signal == RSP_SIGTRAP
                            : signal == RSP_SIGINT || signal == RSP_SIGSTOP || signal == 0;
}

static bool take_trap(struct target *target, bool *explained, struct error *error)
{
    struct control *control = &target->control;
    enum until_verdict verdict;
    *explained = true;
    if (control->stepping) {
        bool unfinished;
        return step_check(&control->step_origin, &target->stub, control->thread, &unfinished,
                          error) &&
               (unfinished || announce_stop(target, STOP_STEP, 0, NULL, error));
    }
    if (!until_take_trap(target, &verdict, error)) {
        struct error failure = *error;
        return !rsp_broken(target->stub.rsp) &&
               announce_stop(target, STOP_BREAKPOINT, 0, &failure, error);
    }
    *explained = verdict != UNTIL_NOT_OURS;
    return verdict != UNTIL_REACHED || announce_stop(target, STOP_BREAKPOINT, 0, NULL, error);
}

/* Afterwards the target is halted or gone. If clients still see it as running, the stop was none of
 * their business, and the caller either uses the halt or proceeds. */
static bool take_event(struct target *target, const struct rsp_stop *event, struct error *error)
{
    struct control *control = &target->control;
    if (event->kind != RSP_STOPPED) {
        announce_exit(target, event);
        return true;
    }
    set_halted(control, true);
    control->thread = event->thread;
    bool explained = false;
    if (event->signal == RSP_SIGTRAP && !take_trap(target, &explained, error))
        return false;
    if (!explained && is_our_interrupt(target, event->signal)) {
        control->interrupt_owed = false;
        return true;
    }
    /* A machine's stub drops an interrupt that finds it stopped. */
    control->interrupt_owed &= traits(target)->is_process;
    if (explained)
        return true;
    if (!traits(target)->is_process) {
        bool paused = event->signal == RSP_SIGINT || event->signal == 0;
        return announce_stop(target, paused ? STOP_INTERRUPT : STOP_SIGNAL,
                             paused ? 0 : event->signal, NULL, error);
    }
    control->signal = event->signal;
    return !rsp_signal_is_crash(event->signal) ||
           announce_stop(target, STOP_SIGNAL, event->signal, NULL, error);
}

static bool await_event(struct target *target, double seconds, struct error *error)
{
    struct rsp_stop event;
    struct rsp_error failure;
    bool arrived;
    if (!rsp_poll(target->stub.rsp, seconds, &arrived, &event, &failure))
        return stub_fail(&target->stub, &failure, error);
    return !arrived || take_event(target, &event, error);
}

static bool runs(const struct target *target)
{
    return target->stop.state == TARGET_RUNNING && !target->control.halted;
}

static bool ask_to_halt(struct target *target, struct error *error)
{
    struct rsp_error failure;
    if (target->control.interrupt_owed && traits(target)->is_process)
        return true;
    if (target->emulator)
        kill(target->emulator, SIGTRAP); /* QEMU 10 dies of SIGINT */
    else if (traits(target)->ignores_interrupt)
        return error_set(error, ERROR_CANNOT_INTERRUPT,
                         "%s cannot be interrupted through its stub; start the program with "
                         "'farstack run', or wait for it to stop",
                         traits(target)->name);
    else if (!rsp_interrupt(target->stub.rsp, &failure))
        return stub_fail(&target->stub, &failure, error);
    target->control.interrupt_owed = true;
    return true;
}

/* On success the target is halted or has exited. A stop of its own that came first is announced. */
static bool halt(struct target *target, struct error *error)
{
    if (runs(target) && !await_event(target, 0, error))
        return false;
    if (runs(target) && !(ask_to_halt(target, error) && await_event(target, HALT_SECONDS, error)))
        return false;
    return !runs(target) ||
           error_set(error, ERROR_TIMEOUT,
                     "%s: the target did not stop within %.0f s; check that it is powered and not "
                     "held in reset",
                     target->name, HALT_SECONDS);
}

static bool halt_and_announce(struct target *target, enum stop_reason reason, struct error *error)
{
    return halt(target, error) &&
           (target->stop.state != TARGET_RUNNING || announce_stop(target, reason, 0, NULL, error));
}

/* Ends a halt that clients were not told of. */
static bool restore(struct target *target, struct error *error)
{
    return target->stop.state != TARGET_RUNNING || !target->control.halted ||
           proceed(target, error);
}

static bool attend(struct target *target, struct error *error)
{
    if (!await_event(target, 0, error))
        return false;
    if (target->stop.state != TARGET_RUNNING || task_now() < target->control.deadline)
        return restore(target, error);
    target->control.deadline = FOREVER;
    return halt_and_announce(target, STOP_TIMEOUT, error);
}

static void monitor(void *argument)
{
    struct target *target = argument;
    struct control *control = &target->control;
    while (task_lock(&target->lock)) {
        struct error error;
        bool was_halted = control->halted;
        uint64_t packets = rsp_stats(target->stub.rsp)->packets;
        if (target_is_alive(target) && !notice_loss(target, attend(target, &error), &error))
            answer_waiters(target, &error);
        /* After a resume of our own, the next stop may be in the client's buffer already. */
        bool again = !was_halted && runs(target) && rsp_stats(target->stub.rsp)->packets != packets;
        task_unlock(&target->lock);
        if (!target_is_alive(target))
            break;
        if (again)
            task_yield();
        else
            task_wait_or_readable(&control->monitor, target->link.fd,
                                  control->deadline - task_now());
    }
    target_release(target);
}

bool control_start(struct target *target, const struct rsp_stop *first, struct error *error)
{
    struct control *control = &target->control;
    set_state(target, TARGET_STOPPED, STOP_ATTACH);
    set_halted(control, true);
    target->stop.thread = control->thread = first->thread;
    /* A program that was left at a crash still has it coming. */
    if (traits(target)->is_process && first->signal != RSP_SIGTRAP &&
        rsp_signal_is_crash(first->signal))
        target->stop.signal = control->signal = first->signal;
    if (!task_spawn(monitor, target))
        return error_no_memory(error);
    target->references++;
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

static bool lock_alive(struct target *target, struct error *error)
{
    if (!task_lock(&target->lock))
        return error_cancelled(error);
    if (check_alive(target, error))
        return true;
    task_unlock(&target->lock);
    return false;
}

bool control_hold(struct target *target, struct error *error)
{
    if (!lock_alive(target, error))
        return false;
    task_shield();
    bool held = notice_loss(target, halt(target, error), error) && check_alive(target, error);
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
    if (!notice_loss(target, !rsp_broken(target->stub.rsp) && restore(target, &error), &error))
        answer_waiters(target, &error);
    task_unshield();
    task_unlock(&target->lock);
}

/* Gives up the lock. Being listed first, the waiter cannot miss a stop that comes at once. */
static bool unlock_and_await_stop(struct target *target, struct stop *stop, struct error *error)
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

/* Gives up the lock. */
static bool finish(struct target *target, bool succeeded, bool wait, struct stop *stop,
                   struct error *error)
{
    if (notice_loss(target, succeeded, error) && wait && target->stop.state == TARGET_RUNNING)
        return unlock_and_await_stop(target, stop, error);
    *stop = target->stop;
    task_unlock(&target->lock);
    return succeeded;
}

static bool set_running(struct target *target, struct error *error)
{
    if (!proceed(target, error))
        return false;
    json_array_clear(target->warnings);
    set_state(target, TARGET_RUNNING, STOP_NONE);
    targets_announce(target);
    return true;
}

static bool resume(struct target *target, const struct resume_options *options, struct error *error)
{
    bool was_running = target->stop.state == TARGET_RUNNING;
    if (options->until && !halt(target, error))
        return false;
    if (was_running && target->stop.state != TARGET_RUNNING)
        return true;
    struct error ignored;
    if ((options->until && !until_set(target, options->until, error)) ||
        !(was_running ? restore(target, error) : set_running(target, error))) {
        until_clear(target, &ignored);
        restore(target, &ignored);
        return false;
    }
    if (options->timeout > 0) {
        target->control.deadline = task_now() + options->timeout;
        task_wake_all(&target->control.monitor);
    }
    return true;
}

bool target_resume(struct target *target, const struct resume_options *options, struct stop *stop,
                   struct error *error)
{
    if (!lock_alive(target, error))
        return false;
    task_shield();
    bool resumed = resume(target, options, error);
    task_unshield();
    return finish(target, resumed, options->wait, stop, error);
}

bool target_interrupt(struct target *target, struct stop *stop, struct error *error)
{
    if (!lock_alive(target, error))
        return false;
    task_shield();
    bool halted = halt_and_announce(target, STOP_INTERRUPT, error);
    task_unshield();
    return finish(target, halted, false, stop, error);
}

static bool step(struct target *target, const int64_t *thread, struct error *error)
{
    struct control *control = &target->control;
    if (target->stop.state == TARGET_RUNNING)
        return error_set(error, ERROR_RUNNING, "the target is running; interrupt it first");
    if (thread && *thread != control->thread) {
        if (!threads_check(target, *thread, error))
            return false;
        control->thread = *thread;
        control->signal = 0; /* a fault comes again when its own thread runs */
    }
    if (!step_begin(&control->step_origin, &target->stub, control->thread, error))
        return false;
    control->stepping = true;
    control->stepping = set_running(target, error);
    return control->stepping;
}

bool target_step(struct target *target, const int64_t *thread, struct stop *stop,
                 struct error *error)
{
    return lock_alive(target, error) &&
           finish(target, step(target, thread, error), true, stop, error);
}

/* An interrupt of ours that is still on its way would kill a program that we have left. */
static bool collect_owed_interrupt(struct target *target, struct error *error)
{
    enum { TRIES = 8 };
    struct control *control = &target->control;
    control->stepping = false;
    for (int i = 0; i < TRIES && control->interrupt_owed && target_is_alive(target) &&
                    control->halted && !rsp_signal_is_crash(control->signal);
         i++) {
        if (!set_running(target, error) || !halt(target, error))
            return false;
    }
    return true;
}

static bool leave_running(struct target *target, json_t *warnings, struct error *error)
{
    struct rsp_error failure;
    bool ended = false;
    if (!collect_owed_interrupt(target, error))
        return false;
    if (!target_is_alive(target))
        return true;
    if (!rsp_detach(target->stub.rsp, target->control.thread, target->control.signal, &ended,
                    &failure))
        return stub_fail(&target->stub, &failure, error);
    if (!ended && traits(target)->dies_after_detach)
        warn(warnings, "detach",
             "%s takes no second connection, and may die at the program's next signal; "
             "'farstack run' stays with it",
             traits(target)->name);
    return true;
}

static bool leave(struct target *target, bool stay, json_t *warnings, struct error *error)
{
    if (!halt(target, error)) {
        if (error->kind != ERROR_CANNOT_INTERRUPT)
            return false;
        warn(warnings, "detach",
             "%s runs on, but will die at its next stop; 'farstack run' stays with it",
             traits(target)->name);
        return true;
    }
    if (!target_is_alive(target))
        return true;
    if (!until_clear(target, error) && rsp_broken(target->stub.rsp))
        return false;
    if (!stay)
        return leave_running(target, warnings, error);
    if (traits(target)->runs_on_close)
        warn(warnings, "detach",
             "%s lets the program go when its client leaves; to keep it halted, stay attached "
             "with 'farstack serve'",
             traits(target)->name);
    return true;
}

bool control_leave(struct target *target, bool stay, json_t *warnings, struct error *error)
{
    if (!target_is_alive(target))
        return true;
    bool left = leave(target, stay, warnings, error);
    struct error detached;
    error_set(&detached, ERROR_DISCONNECTED, "the target at %s was detached; attach again",
              target->name);
    if (target_is_alive(target))
        disconnect(target, &detached);
    return left;
}
