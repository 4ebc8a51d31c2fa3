/* A thread in a system call has its registers in memory, and is copied as it runs, since even a
 * tracer's stop cuts a long write short. One that enters a call just then is seen to by
 * remainder.c.
 *
 * Any other is sent SIGBUS, as in freeze.c, so that it leaves its translated code. QEMU's handler
 * also queues the signal for the guest. That is undone before the handler returns, so the main loop
 * finds nothing to deliver. Unlike a stop in the stub, this keeps the translated code. */
#include "server/held/glimpse.h"

#include "server/held/tracee.h"
#include "server/loop/task.h"
#include "server/stub/emulator.h"
#include "unwind/cursor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RED_ZONE = 512,
    /* Past the queue of SIGBUS on any guest, and well short of the flag that follows the last. */
    QUEUES_SIZE = 16 * (8 + 128),
    STOP_LIMIT = 64,
};

struct visit {
    struct glimpse *glimpse;
    pid_t process, thread;
    int memory;
    struct remainders *remainders;
    struct tracee_stop stop; /* the latest */
};

static bool read_at(const struct visit *visit, uint64_t address, void *bytes, size_t size)
{
    return pread(visit->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* It is not, once the thread has ended or the process has called exec. */
static bool is_its_cpu(const struct visit *visit)
{
    pid_t noted;
    return read_at(visit, visit->glimpse->cpu.task, &noted, sizeof noted) && noted == visit->thread;
}

static bool runs_guest_code(const struct visit *visit)
{
    const struct glimpse *glimpse = visit->glimpse;
    uint8_t flag;
    return read_at(visit, glimpse->cpu.object + glimpse->layout.running_at, &flag, 1) && flag;
}

/* 0 if it has none as yet. */
static uint64_t stack_pointer(const struct glimpse *glimpse)
{
    const struct cpu_layout *layout = &glimpse->layout;
    uintptr_t window = (uintptr_t)glimpse->cpu.object;
    if (layout->window_at)
        memcpy(&window, glimpse->object + layout->window_at, sizeof window);
    uint64_t at = window - glimpse->cpu.object + layout->sp_at;
    return at > layout->size - layout->word_size
               ? 0
               : bytes_to_uint(glimpse->object + at, layout->word_size,
                               __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static bool copy(const struct visit *visit)
{
    struct glimpse *glimpse = visit->glimpse;
    if (!read_at(visit, glimpse->cpu.object, glimpse->object, glimpse->layout.size))
        return false;
    uint64_t sp = stack_pointer(glimpse);
    glimpse->stack_at = glimpse->layout.base + sp - RED_ZONE;
    ssize_t size = pread(visit->memory, glimpse->stack, glimpse->depth, (off_t)glimpse->stack_at);
    glimpse->stack_size = size > 0 ? (size_t)size : 0;
    return sp != 0;
}

static struct thread_notes *notes_of(const struct visit *visit)
{
    return &visit->glimpse->notes[visit->thread % GLIMPSE_THREAD_SLOTS];
}

/* Notes its count of waits, and tells whether that has grown. */
static bool has_waited(const struct visit *visit, struct proc_status *status)
{
    struct thread_notes *notes = notes_of(visit);
    uint64_t before = notes->waits;
    notes->waits = proc_status(visit->thread, status) ? status->waits : 0;
    return notes->waits != before;
}

/* It was chosen as ready to run. But on a busy host we often get our turn just because it has begun
 * to wait, and once woken it queues for a processor. Its work would be put down to those waits. */
static bool is_in_a_wait(const struct visit *visit)
{
    struct proc_status status;
    struct thread_notes *notes = notes_of(visit);
    if (runs_guest_code(visit))
        return false;
    bool has_just_waited = has_waited(visit, &status);
    uint64_t turns = emulator_turns(visit->process, visit->thread);
    bool is_queued = turns > 0 && turns <= status.waits + status.preemptions;
    if (status.state == 'R' && !(is_queued && (has_just_waited || turns == notes->turns_at_wait)))
        return false;
    notes->turns_at_wait = turns;
    return true;
}

/* False if it is in the guest's code, or makes one short call after another. */
static bool copy_during_call(const struct visit *visit)
{
    enum { TRIES = 4 };
    const struct glimpse *glimpse = visit->glimpse;
    uint8_t after[GLIMPSE_OBJECT_LIMIT];
    for (int tries = 0; tries < TRIES && !runs_guest_code(visit); tries++) {
        if (copy(visit) && !glimpse->object[glimpse->layout.running_at] &&
            read_at(visit, glimpse->cpu.object, after, glimpse->layout.size) &&
            memcmp(after, glimpse->object, glimpse->layout.size) == 0)
            return true;
    }
    return false;
}

static bool advance(struct visit *visit)
{
    tracee_run(visit->thread, visit->stop.signal);
    return tracee_await_stop(visit->thread, &visit->stop);
}

static bool is_entering(const struct visit *visit, uint64_t call)
{
    return visit->stop.kind == TRACEE_ENTRY && visit->stop.call == call;
}

/* These give false if the thread has ended. */

/* Nothing but the thread's end breaks this off, or the guest would get the signal. */
static bool signal_unseen(struct visit *visit)
{
    uint64_t queues_at = visit->glimpse->cpu.signals;
    uint8_t queues[QUEUES_SIZE];
    syscall(SYS_tgkill, visit->process, visit->thread, SIGBUS);
    do {
        if (!advance(visit))
            return false;
    } while (visit->stop.signal != SIGBUS);
    /* One of its own was there first, and ours has merged with it. */
    if (tracee_signal_sender(visit->thread) != getpid())
        return true;
    if (!read_at(visit, queues_at, queues, sizeof queues)) {
        visit->stop.signal = 0;
        return true;
    }
    do {
        if (!advance(visit))
            return false;
    } while (!is_entering(visit, SYS_rt_sigreturn));
    (void)!pwrite(visit->memory, queues, sizeof queues, (off_t)queues_at);
    return true;
}

/* One that is about to wait for a lock of QEMU's is not waited for. */
static bool leave_guest_code(struct visit *visit)
{
    if (tracee_blocked(visit->thread) & signal_bit(SIGBUS))
        return true;
    if (!signal_unseen(visit))
        return false;
    for (int stops = 0; stops < STOP_LIMIT && runs_guest_code(visit) &&
                        !is_entering(visit, SYS_futex) && visit->stop.kind != TRACEE_GROUP_STOP;
         stops++) {
        if (!advance(visit))
            return false;
    }
    return true;
}

static bool copy_in_stop(struct visit *visit)
{
    struct glimpse *glimpse = visit->glimpse;
    if (!tracee_await_stop(visit->thread, &visit->stop))
        return false;
    double start = task_now();
    bool is_ours = is_its_cpu(visit);
    if (is_ours && !runs_guest_code(visit))
        tracee_restart_call(visit->thread);
    /* A stop for a signal of its own is no sample: it would draw them to where signals come. */
    if (is_ours && visit->stop.kind == TRACEE_INTERRUPTED) {
        if (runs_guest_code(visit) && !leave_guest_code(visit))
            return false;
        glimpse->is_taken = !runs_guest_code(visit) && copy(visit);
    }
    bool goes_on = (is_ours && remainder_begin(visit->remainders, visit->thread, &visit->stop,
                                               visit->memory)) ||
                   tracee_detach(visit->thread, visit->stop.signal);
    glimpse->halted_seconds = task_now() - start;
    return goes_on;
}

void glimpse_take(struct glimpse *glimpse, pid_t process, int memory, struct remainders *remainders)
{
    struct visit visit = {glimpse, process, glimpse->cpu.thread, memory, remainders, {0}};
    if (!is_its_cpu(&visit) || is_in_a_wait(&visit) ||
        (glimpse->is_taken = copy_during_call(&visit)) ||
        remainder_is_due(remainders, visit.thread))
        return;
    if (!tracee_seize(visit.thread)) {
        glimpse->failure = errno == ESRCH ? 0 : errno;
        return;
    }
    /* A thread that calls exec takes the id of the first. */
    if (!copy_in_stop(&visit) && visit.thread != process && tracee_interrupt(process) &&
        tracee_await_stop(process, &visit.stop))
        tracee_detach(process, visit.stop.signal);
    has_waited(&visit, &(struct proc_status){0}); /* our stops count as waits */
}
