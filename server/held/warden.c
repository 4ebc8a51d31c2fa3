#include "server/held/warden.h"

#include "server/held/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { INSTALL_TRIES = 8, HOLD_LIMIT = 64, FAMILY_LIMIT = 1024 };

static bool move_action(pid_t thread, uint64_t address, struct host_action *action, bool writes)
{
    /* No more than the smallest struct that a kernel takes. */
    size_t size = writes ? 3 * sizeof(unsigned long) + sizeof(uint64_t) : sizeof *action;
    int fd = proc_open(thread, "mem", writes ? O_WRONLY : O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t moved =
        writes ? pwrite(fd, action, size, (off_t)address) : pread(fd, action, size, (off_t)address);
    close(fd);
    return moved == (ssize_t)size;
}

/* QEMU 7.2 catches every signal that is fatal, and so dies of SIGTERM as of a crash. QEMU 10
 * is made to do the same, since `timeout` signals the whole process group. As it starts, it
 * installs its handler for SIGSEGV and then asks for the action of the others. That question is
 * turned into an exchange, with one buffer for both actions. False if the call still waits. */
static bool install_catcher(struct warden *warden, const struct filter_call *call)
{
    struct proc_status status;
    struct tracee_stop stop;
    if (!warden->catcher.handler || warden->tries_left == 0 ||
        !proc_status(call->thread, &status) || status.ignored & signal_bit(call->signal) ||
        !filter_seize_caller(call))
        return false;
    warden->tries_left--;
    if (!tracee_take_stop(call->thread, true, &stop))
        return true;
    if (stop.kind == TRACEE_INTERRUPTED) {
        tracee_run(call->thread, 0);
        if (!tracee_take_stop(call->thread, true, &stop))
            return true;
    }
    if (stop.kind == TRACEE_ENTRY &&
        move_action(call->thread, call->old_action, &warden->catcher, true))
        tracee_call_with(call->thread, call->old_action, &stop);
    tracee_detach(call->thread, stop.signal);
    return true;
}

/* QEMU sets a handler for SIGSEGV once, as it starts. */
static void note_start(struct warden *warden, const struct filter_call *call,
                       const struct host_action *action)
{
    warden->catcher = call->old_action ? *action : (struct host_action){0};
    warden->tries_left = INSTALL_TRIES;
    main_frame_save(&warden->main_frame, warden->program, call->action);
}

/* For when the guest asks for the default action, which that QEMU would pass on to the host. */
static void keep_catcher(const struct warden *warden, const struct filter_call *call,
                         struct host_action action)
{
    struct proc_status status;
    action.handler = warden->catcher.handler;
    if (action.handler && signal_bit(call->signal) & SIGNALS_LEFT_TO_HOST &&
        proc_status(call->thread, &status) && status.process == warden->program)
        move_action(call->thread, call->action, &action, true);
}

static struct held_process *find_held(struct warden *warden, pid_t process)
{
    for (size_t i = 0; i < warden->held_count; i++) {
        if (warden->held[i].process == process)
            return &warden->held[i];
    }
    return NULL;
}

static void forget(struct warden *warden, struct held_process *held)
{
    *held = warden->held[--warden->held_count];
}

/* False if the call still waits. */
static bool hold_dying(struct warden *warden, const struct filter_call *call)
{
    struct proc_status status;
    if (!proc_status(call->thread, &status))
        return false;
    struct held_process *held = find_held(warden, status.process);
    if (held && held->is_released)
        forget(warden, held);
    if (held || !warden->wants(warden->context, status.process, call->signal))
        return false;
    struct hold hold = {.process = status.process, .thread = call->thread, .signal = call->signal};
    held = array_with_room(warden->held, warden->held_count, &warden->held_capacity, sizeof *held);
    if (held)
        warden->held = held;
    else
        hold.failure = ENOMEM;
    bool is_traced = held && freeze(&hold, call);
    if (is_traced)
        held[warden->held_count++] = (struct held_process){hold.process, hold.thread, false};
    warden->tell(warden->context, &hold);
    return is_traced;
}

/* False if the call still waits. */
static bool take_call(struct warden *warden, const struct filter_call *call)
{
    char path[PATH_MAX];
    struct host_action action;
    bool is_program = call->thread == warden->program;
    if ((!call->action && !is_program) || !proc_is_emulator(call->thread, path))
        return false;
    if (!call->action)
        return install_catcher(warden, call);
    if (!move_action(call->thread, call->action, &action, false))
        return false;
    bool is_default = action.handler == (uintptr_t)SIG_DFL;
    /* QEMU gives SA_SIGINFO in every call but its last. */
    if (is_default && !call->old_action && !(action.flags & SA_SIGINFO))
        return hold_dying(warden, call);
    if (is_default)
        keep_catcher(warden, call, action);
    else if (is_program && call->signal == SIGSEGV)
        note_start(warden, call, &action);
    return false;
}

bool warden_has_room(const struct warden *warden)
{
    size_t waiting = 0;
    for (size_t i = 0; i < warden->held_count; i++)
        waiting += !warden->held[i].is_released;
    return waiting < HOLD_LIMIT;
}

void warden_answer(struct warden *warden)
{
    struct filter_call call;
    if (filter_receive(warden->listener, &call) && !take_call(warden, &call))
        filter_let_pass(&call);
}

void warden_release(struct warden *warden, pid_t process)
{
    for (size_t i = warden->held_count; i-- > 0;) {
        struct held_process *held = &warden->held[i];
        if (held->is_released || (process && held->process != process))
            continue;
        held->is_released = true;
        if (!tracee_detach(held->thread, 0))
            forget(warden, held);
    }
}

/* Whether it is an emulator. One that has no handler yet would die of being stopped. */
static bool hold_running(struct warden *warden, pid_t process)
{
    struct hold hold = {.process = process, .thread = proc_living_thread(process)};
    if (!hold.thread || find_held(warden, process) || !proc_is_loaded_emulator(hold.thread))
        return false;
    freeze(&hold, NULL);
    warden->tell(warden->context, &hold);
    return true;
}

static size_t list_children(pid_t process, pid_t *children, size_t capacity)
{
    struct array threads = {0};
    size_t count = 0;
    proc_threads(process, &threads);
    for (size_t i = 0; i < threads.count; i++)
        count += proc_children(((pid_t *)threads.items)[i], children + count, capacity - count);
    free(threads.items);
    return count;
}

void warden_hold_all(struct warden *warden)
{
    pid_t family[FAMILY_LIMIT] = {getpid()};
    size_t count = 1, holds = hold_running(warden, warden->program);
    for (size_t i = 0; i < count && holds < HOLD_LIMIT; i++) {
        if (family[i] != warden->program)
            holds += hold_running(warden, family[i]);
        count += list_children(family[i], family + count, FAMILY_LIMIT - count);
    }
}
