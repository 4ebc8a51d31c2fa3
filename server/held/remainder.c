#include "server/held/remainder.h"

#include "server/held/proc.h"
#include "server/held/transfer.h"

#include <signal.h>

/* On some hosts it is QEMU that starts a call again, and that may make a few others first. */
enum { ENTRY_LIMIT = 16 };

struct remainder {
    pid_t thread;
    struct transfer transfer;
    uint64_t done;         /* bytes */
    uint64_t blocked;      /* the thread's own mask */
    unsigned entries_left; /* to other calls, on its way back; 0 once it is in the call */
};

static struct remainder *find(const struct remainders *all, pid_t thread)
{
    struct remainder *list = all->list.items;
    for (size_t i = 0; i < all->list.count; i++) {
        if (list[i].thread == thread)
            return &list[i];
    }
    return NULL;
}

bool remainder_is_due(const struct remainders *all, pid_t thread)
{
    return find(all, thread) != NULL;
}

static void forget(struct remainders *all, struct remainder *remainder)
{
    *remainder = ((struct remainder *)all->list.items)[--all->list.count];
}

/* These disturb only a thread that is traced. */
static uint64_t ignored_signals(const struct proc_status *status)
{
    uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGWINCH) | signal_bit(SIGURG);
    return status->ignored | (by_default & ~status->caught);
}

/* No handler may run before the entry, or QEMU would start the call afresh after the guest's. */
static bool go_back(const struct remainders *all, struct remainder *remainder,
                    const struct proc_status *status)
{
    pid_t thread = remainder->thread;
    if (!tracee_set(thread, all->places[TRACEE_RESULT], (uint64_t)-TRACEE_RESTART))
        return false;
    tracee_block(thread, remainder->blocked | ~ignored_signals(status));
    remainder->entries_left = ENTRY_LIMIT;
    tracee_run(thread, 0);
    return true;
}

/* False unless the call is a transfer, and we know the registers that would have to change. */
static bool prepare(struct remainders *all, struct remainder *remainder,
                    const struct tracee_stop *entry, int memory)
{
    if (!transfer_read(&remainder->transfer, remainder->thread, memory, entry))
        return false;
    if (!all->has_places)
        tracee_find_places(all->places);
    all->has_places = true;
    struct tracee_stop rest = transfer_rest(&remainder->transfer, 1);
    for (size_t i = 0; i < TRACEE_RESULT; i++) {
        if (rest.values[i] != entry->values[i] && all->places[i] < 0)
            return false;
    }
    remainder->blocked = tracee_blocked(remainder->thread);
    return true;
}

/* One that the kernel is about to start again may have its number in place of a result. */
static bool begin_after_cut(struct remainders *all, struct remainder *remainder, int memory)
{
    struct proc_status status;
    struct tracee_stop entry;
    pid_t thread = remainder->thread;
    return tracee_last_call(thread, &entry) && prepare(all, remainder, &entry, memory) &&
           tracee_get(thread, all->places[TRACEE_RESULT], &remainder->done) &&
           remainder->done > 0 && remainder->done < remainder->transfer.size &&
           remainder->done != entry.call && proc_status(thread, &status) &&
           go_back(all, remainder, &status);
}

bool remainder_begin(struct remainders *all, pid_t thread, const struct tracee_stop *stop,
                     int memory)
{
    if (!array_push(&all->list, &(struct remainder){.thread = thread}, sizeof(struct remainder)))
        return false;
    struct remainder *remainder = find(all, thread);
    if (stop->kind == TRACEE_INTERRUPTED && begin_after_cut(all, remainder, memory))
        return true;
    /* To be let go at the entry would cut it short as a stop does. */
    if (stop->kind == TRACEE_ENTRY && prepare(all, remainder, stop, memory)) {
        tracee_run(thread, 0);
        return true;
    }
    forget(all, remainder);
    return false;
}

/* Turns the call for what is left after `from` bytes into that for what is left after `to`. */
static void move_call(const struct remainders *all, const struct remainder *remainder,
                      uint64_t from, uint64_t to, int memory)
{
    struct tracee_stop before = transfer_rest(&remainder->transfer, from),
                       after = transfer_rest(&remainder->transfer, to);
    for (size_t i = 0; i < TRACEE_RESULT; i++) {
        if (before.values[i] != after.values[i])
            tracee_set(remainder->thread, all->places[i], after.values[i]);
    }
    transfer_write_vector(&remainder->transfer, memory, to);
}

/* Where QEMU has started it again, its vector is a new one. False if its descriptor has changed. */
static bool enter(const struct remainders *all, struct remainder *remainder,
                  const struct tracee_stop *stop, int memory)
{
    struct transfer again;
    if (!transfer_read(&again, remainder->thread, memory, stop) ||
        again.size != remainder->transfer.size)
        return false;
    remainder->transfer = again;
    remainder->entries_left = 0;
    move_call(all, remainder, 0, remainder->done, memory);
    tracee_block(remainder->thread, remainder->blocked);
    return true;
}

/* True if the call was cut short again, only by our tracing, and is made once more. */
static bool leave(const struct remainders *all, struct remainder *remainder,
                  const struct tracee_stop *stop, int memory)
{
    uint64_t size = remainder->transfer.size;
    struct proc_status status;
    move_call(all, remainder, remainder->done, 0, memory);
    if (stop->values[TRACEE_RESULT] <= size - remainder->done) /* so it is no error */
        remainder->done += stop->values[TRACEE_RESULT];
    if (remainder->done == 0)
        return false;
    if (remainder->done < size && proc_status(remainder->thread, &status)) {
        uint64_t pending = status.pending & ~remainder->blocked;
        if (pending && !(pending & ~ignored_signals(&status)) && go_back(all, remainder, &status))
            return true;
    }
    tracee_set(remainder->thread, all->places[TRACEE_RESULT], remainder->done);
    return false;
}

/* False once the thread is to be let go. */
static bool take_stop(const struct remainders *all, struct remainder *remainder,
                      const struct tracee_stop *stop, int memory)
{
    const struct tracee_stop *first = &remainder->transfer.entry;
    if (remainder->entries_left == 0)
        return leave(all, remainder, stop, memory);
    bool is_ours = stop->call == first->call && stop->values[0] == first->values[0];
    if (stop->kind == TRACEE_ENTRY &&
        (is_ours ? !enter(all, remainder, stop, memory) : --remainder->entries_left == 0)) {
        tracee_block(remainder->thread, remainder->blocked);
        return false;
    }
    tracee_run(remainder->thread, stop->signal);
    return true;
}

bool remainder_advance(struct remainders *all, pid_t thread, int memory)
{
    struct remainder *remainder = find(all, thread);
    struct tracee_stop stop;
    if (!remainder)
        return false;
    bool has_stopped = tracee_take_stop(thread, false, &stop);
    if (has_stopped && take_stop(all, remainder, &stop, memory))
        return true;
    if (has_stopped)
        tracee_detach(thread, stop.signal);
    forget(all, remainder);
    return has_stopped;
}
