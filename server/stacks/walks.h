/* Drives the unwinder: all threads advance together, so that their reads share a batch. The walks
 * keep their place until the target runs, so a second look costs nothing. The caller holds the
 * source's lock, and the target is halted. */
#ifndef SERVER_STACKS_WALKS_H
#define SERVER_STACKS_WALKS_H

#include "server/modules/list.h"
#include "server/os/space.h"
#include "server/stacks/overrides.h"
#include "server/stacks/stacks.h"
#include "server/stacks/windows.h"
#include "unwind/row_cache.h"
#include "unwind/walk.h"

struct thread_walk {
    int64_t thread;       /* the source's, through which it reads */
    int64_t id;           /* as clients know it */
    const char *name;     /* may be NULL */
    struct os_task *task; /* in the census; may be NULL */
    bool is_saved;        /* it starts from that task's context, and not from a processor */
    bool wanted;          /* by the request at hand */
    struct walk walk;
    struct space *space;   /* that it has gone on in; NULL while it is in the source's own */
    size_t first_in_space; /* the index of a frame */
    struct windows windows;
    struct address_range stack_read; /* from the lowest byte that it has read to the highest */
    size_t reviewed;                 /* frames that walks_review() has seen */
    struct omission omission;
    struct bookmark *bookmark; /* may be NULL */
};

/* Its owner fills in the first four, and zeroes the rest. */
struct walks {
    struct source *source;       /* borrowed */
    struct module_list *modules; /* borrowed */
    struct overrides overrides;
    bool allows_writes;

    struct thread_walk *threads; /* in the source's order, and then the tasks that it lacks */
    size_t count;
    struct census census;
    bool keep_registers;
    bool from_context; /* they do not start from the threads' own registers */
    bool is_abridged;  /* one has an omission, so they serve no other request */
    bool has_doubts;   /* about a module that a frame lies in */
    bool main_suffices;
    struct row_cache rows;
    struct catalog *catalog;                      /* may be NULL */
    unsigned rows_generation, catalog_generation; /* of the module list */
};

/* Makes one walk for each thread, unless this stop has suitable ones already. Then roll_choose()
 * tells which are wanted. */
bool walks_begin(struct walks *walks, const struct backtrace_options *options, struct error *error);

/* Makes `count` wanted walks with no word to the source. The caller names their threads, and clears
 * them before it gives up the lock. */
bool walks_begin_blank(struct walks *walks, size_t count, struct error *error);

/* Takes each wanted walk to its end or to `frames` frames. A failure keeps the frames so far. */
bool walks_advance(struct walks *walks, size_t frames, struct error *error);

/* The same for just one. */
bool walks_advance_one(struct walks *walks, struct thread_walk *thread, size_t frames,
                       struct error *error);

/* Runs `look` on a thread's view, again and again until it has missed nothing. */
bool walks_look(struct walks *walks, struct thread_walk *thread,
                void (*look)(struct attempt *attempt, void *context), void *context,
                struct error *error);

/* Runs `look` once, with `attempt` on the thread's view. Then gets the module, or the part of one,
 * that it has asked for, and sets `has_served` if there was any. Other wishes wait for a fetch. */
bool walks_try(struct walks *walks, struct thread_walk *thread, struct attempt *attempt,
               void (*look)(struct attempt *attempt, void *context), void *context,
               bool *has_served, struct error *error);

/* Fetches the deferred registers of the wanted walks' first `frames` frames. */
bool walks_fetch_registers(struct walks *walks, size_t frames, struct error *error);

/* As walks_look(), for one of the source's threads that need have no walk. */
bool walks_inquire(struct walks *walks, int64_t thread,
                   void (*ask)(struct attempt *attempt, void *context), void *context,
                   struct error *error);

/* Forgets the stop, but keeps the rows and the catalog. */
void walks_clear(struct walks *walks);
void walks_free(struct walks *walks);

#endif
