/* The one interface to targets, for the RPC methods and the commands alike.
 *
 * Call it from a task. A function that takes an error may wait, and gives false or NULL on
 * failure, ERROR_CANCELLED included. Calls from several tasks take turns on a target. A json_t
 * that is returned is the caller's, and has the form of the RPC method's result. */
#ifndef SERVER_TARGET_TARGET_H
#define SERVER_TARGET_TARGET_H

#include "server/source/client.h"
#include "server/stacks/stacks.h"
#include "server/stub/stats.h"
#include "server/target/listing.h"

enum { TARGET_LIMIT = 256, READ_MEMORY_LIMIT = 1 << 20 };

struct target;

/* Connects, and leaves the target stopped and listed. Gives a reference. */
struct target *target_attach(const struct attach_options *options, struct error *error);

struct glimpser;
struct held;

/* Takes over a held emulator, also on failure, and gives a reference to a target that is not
 * listed. `twin` is its twin's target, which must stay attached while this one is asked. */
struct target *target_of_held(struct held *held, struct target *twin,
                              const struct attach_options *options, struct error *error);

/* For one of those whose emulator was never stopped: lets a sampler take its stacks. */
bool target_follow(struct target *target, const struct glimpser *glimpser, struct error *error);

/* Gives a reference to a listed target. An `id` of 0 means the only one. */
struct target *target_find(int64_t id, struct error *error);
struct target *target_retain(struct target *target);
void target_release(struct target *target); /* takes NULL */

/* Removes our breakpoints, leaves the stub, and takes the target off the list, also when it fails.
 * It cannot be cancelled. If it succeeds it may add to `warnings`, unless that is NULL. */
bool target_detach(struct target *target, enum leaving leaving, struct warnings *warnings,
                   struct error *error);
/* The same where nobody awaits a result: the warnings go to standard error. */
void target_abandon(struct target *target, enum leaving leaving);

/* Fails with ERROR_BUSY while a debugger has run control through `share`, as resuming and stepping
 * do. Detaching does not: it hangs up on the debugger. It does not wait. */
bool target_check_unshared(const struct target *target, struct error *error);

/* Detaches from every target, and refuses new ones. Their tasks then end. */
void targets_close(bool stay);

/* For each Ctrl-C. After the first, a stub's silence is explained on standard error; after one
 * more, it ends the link. It needs no task. */
void targets_hurry(void);

/* Is told of each change in any target's state, from its attach on. `on_change` must not wait, and
 * must not add or remove a watcher. */
struct state_watcher {
    void (*on_change)(void *context, const struct stop *stop);
    void *context;
    struct state_watcher *next;
};

/* The watcher is borrowed until it is removed. Removing one that is not there does nothing. */
void targets_watch(struct state_watcher *watcher);
void targets_unwatch(struct state_watcher *watcher);

/* These do not wait. */
json_t *targets_list(void);
json_t *target_summary(const struct target *target); /* target, endpoint, path, arch, state */
struct stub_stats target_stats(const struct target *target);
struct stop target_status(const struct target *target);
bool target_is_alive(const struct target *target);   /* running or stopped */
bool target_is_process(const struct target *target); /* rather than a machine */
bool target_can_be_interrupted(const struct target *target);
/* Each halt throws away an emulator's translated code, at a cost that we cannot see. */
bool target_discards_code(const struct target *target);
/* The stub has shown that the machine was halted before we came, and it has not run since. */
bool target_was_found_halted(const struct target *target);

/* Halts a running target briefly. The bytes are the caller's. With `device`, they are read
 * anywhere, afresh and just once. */
uint8_t *target_read_memory(struct target *target, uint64_t address, size_t length, bool device,
                            struct error *error);

/* Before a run whose stacks will be asked for: the program's file is indexed meanwhile. */
void target_expect_stacks(struct target *target);

/* Runs until a crash signal, and passes on all others. `stop` is the state at return. A target
 * that is running already just gets the options. */
bool target_resume(struct target *target, const struct resume_options *options, struct stop *stop,
                   struct error *error);
/* A target that is stopped already gives that stop. */
bool target_interrupt(struct target *target, struct stop *stop, struct error *error);
/* Waits for the step's end, which is the only stop that watchers hear of. A crash, an interrupt,
 * and but for STEP_INSTRUCTION a lasting breakpoint or fault, may come first. At a fault, only
 * STEP_INSTRUCTION moves. */
bool target_step(struct target *target, const struct step_options *options, struct stop *stop,
                 struct error *error);

enum { PLACE_LIMIT = 256 };

enum place_state { PLACE_FOUND, PLACE_PENDING /* a library may yet bring it */, PLACE_UNKNOWN };

struct place_request {
    const char *place; /* FUNCTION, FILE:LINE, *ADDRESS and so on, as for `until` */
    /* What has become of it. */
    enum place_state state;
    uint64_t address;    /* the first of those that it has, if it is found */
    unsigned line;       /* where it has landed; 0 if that is not known */
    bool is_hit;         /* at this stop */
    const char *message; /* why it is not found; borrowed until the caller next waits */
};

/* Replaces the lasting places, at which this run and every later one also stop, and fills in what
 * has become of each. One that is unknown, or that the stub refuses, does not fail the others. A
 * function stops past its prologue. After a failure there are none. */
bool target_set_breakpoints(struct target *target, struct place_request *places, size_t count,
                            struct error *error);
/* Fills in the same again, `place` aside, for the first `count` of them. It does not wait. */
void target_review_breakpoints(const struct target *target, struct place_request *places,
                               size_t count);
/* `on_change` is told when a run finds or loses one, and must not wait. NULL ends that. */
void target_watch_breakpoints(struct target *target, void (*on_change)(void *context),
                              void *context);

/* Whether this run and every later one stop at a bare machine's faults, with STOP_FAULT. That takes
 * only the hardware breakpoints that places and steps leave. It does nothing to a process. */
bool target_stop_at_faults(struct target *target, bool stops, struct error *error);
/* Whether a stopped machine is surely in a fault's handler. No run will then stop for that one. */
bool target_claim_fault(struct target *target, bool *has_faulted, struct error *error);
bool target_can_stop_at_faults(const struct target *target); /* it does not wait */
/* Fails for a file, which cannot run. It does not wait. */
bool target_check_live(const struct target *target, struct error *error);

/* Halts a running target briefly. One that has exited gives no threads. If the link fails on the
 * way, the frames found so far are returned, with a warning. */
struct stacks *target_collect(struct target *target, const struct backtrace_options *options,
                              struct error *error);

/* A frame's variables, an expression, or some of a value's children. Halts a running target
 * briefly. Free the listing's arena after a failure too. */
bool target_values(struct target *target, const struct value_request *request,
                   struct value_listing *listing, struct error *error);

struct unwind_request {
    struct attach_options attach; /* at least one ELF file, and no endpoint */
    struct backtrace_options walk;
    struct client_state state;
    bool states_kind, is_machine; /* otherwise the program's file tells */
};

struct unwind_needs {
    struct address_range ranges[NEED_LIMIT];
    size_t count;
};

/* The stack of one thread from a client's bytes, as far as those reach. It is final if there are no
 * needs. */
struct stacks *target_unwind(const struct unwind_request *request, struct unwind_needs *needs,
                             struct error *error);

struct sampler;
struct walk;

struct sampler_options {
    const int64_t *thread; /* NULL for all; it must outlive the sampler */
    size_t max_frames;     /* a walk with more than these was cut short */
    bool tasks;            /* each stack comes with the name of the task that runs */
    const char *process;   /* NULL for all; it must outlive the sampler */
    double period;         /* the seconds that are meant to pass between samples */
    /* Borrows one thread's stack during the halt, and must not wait. `task` may be NULL. It gives
     * the same for the same stack, and NULL when out of memory. */
    void *(*take)(void *context, const struct walk *walk, const char *task);
    void (*repeat)(void *context, void *taken); /* counts a stack that it has taken once more */
    void *context;
};

/* The cheap way to take stacks again and again. It borrows the target, and does not wait. */
struct sampler *sampler_new(struct target *target, const struct sampler_options *options,
                            struct error *error);
void sampler_free(struct sampler *sampler); /* takes NULL */

struct sample {
    size_t stacks;
    double halted_seconds; /* where threads are halted one by one, the mean */
};

/* Halts a running target briefly. A stopped target gives no stacks, and under qemu-user neither
 * does a thread that is waiting. */
bool sampler_take(struct sampler *sampler, struct sample *sample, struct error *error);
/* The seconds that a sample has lately cost the target, with any sampler. */
double sampler_usual_cost(const struct sampler *sampler);
/* All that stacks_name() needs but the threads. It is borrowed. */
const struct stacks *sampler_setting(struct sampler *sampler);

#endif
