/* Translated code keeps guest registers in the host's, and does not keep pc at all. A signal makes
 * QEMU leave that code and store them, and it never blocks SIGBUS while a guest runs. So each
 * thread is sent one, and runs up to the first system call that is not on that way. QEMU's own
 * threads do block it, where SIGSEGV would kill them. */
#include "server/held/freeze.h"

#include "server/held/proc.h"
#include "server/held/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

struct thread {
    pid_t id;
    enum { SEIZED, ON_ITS_WAY, IN_FUTEX, SETTLED } stage;
};

struct freezing {
    struct hold *hold;
    struct array threads;
};

static bool is_known(const struct freezing *freezing, pid_t id)
{
    const struct thread *threads = freezing->threads.items;
    for (size_t i = 0; i < freezing->threads.count; i++) {
        if (threads[i].id == id)
            return true;
    }
    return false;
}

/* `call` is the one in which it waits, or NULL. */
static bool seize(struct freezing *freezing, pid_t id, const struct filter_call *call)
{
    struct thread thread = {id, SEIZED};
    struct proc_status status;
    if (!array_push(&freezing->threads, &thread, sizeof thread)) {
        freezing->hold->failure = ENOMEM;
        return false;
    }
    if (call ? filter_seize_caller(call) : tracee_seize(id))
        return true;
    int cause = errno;
    if (!call && tracee_interrupt(id)) /* we trace it already, for the remainder of a call */
        return true;
    ((struct thread *)freezing->threads.items)[freezing->threads.count - 1].stage = SETTLED;
    if (proc_status(id, &status))
        freezing->hold->failure = cause;
    return false;
}

/* Whether there were any. */
static bool seize_new_threads(struct freezing *freezing)
{
    struct array listed = {0};
    size_t before = freezing->threads.count;
    if (!proc_threads(freezing->hold->process, &listed))
        freezing->hold->failure = errno;
    for (size_t i = 0; i < listed.count; i++) {
        if (!is_known(freezing, ((pid_t *)listed.items)[i]))
            seize(freezing, ((pid_t *)listed.items)[i], NULL);
    }
    free(listed.items);
    return freezing->threads.count > before;
}

/* The calls that QEMU makes from its signal handler, or from a helper of translated code. The
 * handler unblocks signals; once the registers are stored, the main loop blocks them all. */
static bool is_on_the_way(pid_t thread, const struct tracee_stop *stop)
{
    unsigned long mask;
    if (stop->call == SYS_rt_sigprocmask)
        return tracee_read_word(thread, stop->values[1], &mask) && !(mask & signal_bit(SIGBUS));
    return stop->call == SYS_rt_sigreturn || stop->call == SYS_futex || stop->call == SYS_mprotect;
}

static void advance(const struct hold *hold, struct thread *thread, const struct tracee_stop *stop)
{
    if (stop->kind == TRACEE_ENTRY && !is_on_the_way(thread->id, stop)) {
        thread->stage = SETTLED;
        return;
    }
    if (thread->stage == SEIZED)
        syscall(SYS_tgkill, hold->process, thread->id, SIGBUS);
    thread->stage = stop->kind == TRACEE_ENTRY && stop->call == SYS_futex ? IN_FUTEX : ON_ITS_WAY;
    tracee_run(thread->id, stop->signal == SIGSEGV || stop->signal == SIGBUS ? stop->signal : 0);
}

/* Whether any thread had stopped. */
static bool take_stops(struct freezing *freezing)
{
    struct thread *threads = freezing->threads.items;
    struct tracee_stop stop;
    bool any = false;
    for (size_t i = 0; i < freezing->threads.count; i++) {
        if (threads[i].stage != SETTLED && tracee_take_stop(threads[i].id, false, &stop)) {
            advance(freezing->hold, &threads[i], &stop);
            any = true;
        }
    }
    return any;
}

/* One that sleeps on a lock of QEMU's stays so once all others have settled. Should it wake, it
 * stops at the end of the call. */
static unsigned count_unsettled(const struct freezing *freezing)
{
    const struct thread *threads = freezing->threads.items;
    struct proc_status status;
    unsigned count = 0;
    for (size_t i = 0; i < freezing->threads.count; i++)
        count += threads[i].stage != SETTLED && proc_status(threads[i].id, &status) &&
                 !(threads[i].stage == IN_FUTEX && status.state == 'S');
    return count;
}

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static void settle(struct freezing *freezing)
{
    struct hold *hold = freezing->hold;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    seize_new_threads(freezing);
    time_t deadline = seconds_now() + PATIENCE_SECONDS;
    while (!hold->failure && seconds_now() <= deadline) {
        if (take_stops(freezing))
            continue;
        if (count_unsettled(freezing) > 0)
            sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = 1000000});
        else if (!seize_new_threads(freezing))
            return;
    }
    hold->unsettled = count_unsettled(freezing);
    const struct thread *threads = freezing->threads.items;
    for (size_t i = 0; i < freezing->threads.count; i++) {
        if (threads[i].stage != SETTLED)
            tracee_interrupt(threads[i].id);
    }
}

bool freeze(struct hold *hold, const struct filter_call *last_call)
{
    struct freezing freezing = {hold, {0}};
    struct tracee_stop stop;
    bool is_traced = seize(&freezing, hold->thread, last_call);
    if (is_traced && last_call) {
        ((struct thread *)freezing.threads.items)->stage = SETTLED;
        is_traced = tracee_await_stop(hold->thread, &stop);
    }
    if (is_traced)
        settle(&freezing);
    else if (!hold->failure)
        hold->failure = ESRCH;
    free(freezing.threads.items);
    return is_traced;
}
