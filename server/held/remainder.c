#include "server/held/remainder.h"

#include "server/held/proc.h"
#include "server/held/transfer.h"

#include <signal.h>

/* On some hosts it is QEMU that starts a call again, and that may make a few others first. */
enum { STOP_LIMIT = 32 };

struct remainder {
    pid_t thread;
    struct tracee_stop entry; /* as the guest made it */
    uint64_t size, done;      /* bytes */
    uint64_t blocked;         /* the thread's own mask */
    unsigned stops_left;      /* on its way back to the entry; 0 once it is in the call */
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
    remainder->stops_left = STOP_LIMIT;
    tracee_run(thread, 0);
    return true;
}

/* Whether the registers of all the arguments that are to change are known. */
static bool can_move_on(const struct remainders *all, const struct tracee_stop *entry)
{
    struct tracee_stop rest = *entry;
    transfer_move_arguments(&rest, 1);
    for (size_t i = 0; i < TRACEE_RESULT; i++) {
        if (rest.values[i] != entry->values[i] && all->places[i] < 0)
            return false;
    }
    return true;
}

bool remainder_begin(struct remainders *all, pid_t thread, int memory)
{
    struct remainder remainder = {.thread = thread};
    struct proc_status status;
    if (!tracee_last_call(thread, &remainder.entry) ||
        !(remainder.size = transfer_size(thread, memory, &remainder.entry)))
        return false;
    if (!all->has_places)
        tracee_find_places(all->places);
    all->has_places = true;
    remainder.blocked = tracee_blocked(thread);
    if (!tracee_get(thread, all->places[TRACEE_RESULT], &remainder.done) || remainder.done == 0 ||
        remainder.done >= remainder.size || !can_move_on(all, &remainder.entry) ||
        !proc_status(thread, &status) || !array_push(&all->list, &remainder, sizeof remainder))
        return false;
    if (go_back(all, find(all, thread), &status))
        return true;
    all->list.count--;
    return false;
}

static void set_arguments(const struct remainders *all, pid_t thread,
                          const struct tracee_stop *from, const struct tracee_stop *to)
{
    for (size_t i = 0; i < TRACEE_RESULT; i++) {
        if (from->values[i] != to->values[i])
            tracee_set(thread, all->places[i], to->values[i]);
    }
}

static struct tracee_stop rest_of(const struct remainder *remainder)
{
    struct tracee_stop rest = remainder->entry;
    transfer_move_arguments(&rest, remainder->done);
    return rest;
}

/* False if it is another call. */
static bool enter(const struct remainders *all, struct remainder *remainder,
                  const struct tracee_stop *stop, int memory)
{
    pid_t thread = remainder->thread;
    if (stop->kind != TRACEE_ENTRY || stop->call != remainder->entry.call ||
        stop->values[0] != remainder->entry.values[0])
        return false;
    remainder->entry = *stop;
    remainder->stops_left = 0;
    struct tracee_stop rest = rest_of(remainder);
    set_arguments(all, thread, stop, &rest);
    transfer_trim_vector(memory, stop, remainder->size - remainder->done);
    tracee_block(thread, remainder->blocked);
    return true;
}

/* True if the call was cut short again, only by our tracing, and is made once more. */
static bool leave(const struct remainders *all, struct remainder *remainder,
                  const struct tracee_stop *stop)
{
    pid_t thread = remainder->thread;
    struct tracee_stop rest = rest_of(remainder);
    struct proc_status status;
    set_arguments(all, thread, &rest, &remainder->entry);
    if (stop->values[TRACEE_RESULT] <= remainder->size - remainder->done) /* so no error */
        remainder->done += stop->values[TRACEE_RESULT];
    if (remainder->done < remainder->size && proc_status(thread, &status)) {
        uint64_t pending = status.pending & ~remainder->blocked;
        if (pending && !(pending & ~ignored_signals(&status)) && go_back(all, remainder, &status))
            return true;
    }
    tracee_set(thread, all->places[TRACEE_RESULT], remainder->done);
    return false;
}

/* False once the thread is to be let go. */
static bool take_stop(const struct remainders *all, struct remainder *remainder,
                      const struct tracee_stop *stop, int memory)
{
    if (remainder->stops_left == 0)
        return leave(all, remainder, stop);
    if (!enter(all, remainder, stop, memory) && --remainder->stops_left == 0) {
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
