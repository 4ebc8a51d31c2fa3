/* The one interface to targets, for the RPC methods and the commands alike.
 *
 * Call it from a task. A function that takes an error may wait, and gives false or NULL on
 * failure, ERROR_CANCELLED included. Calls from several tasks take turns on a target. A json_t
 * that is returned is the caller's, and has the form of the RPC method's result. */
#ifndef SERVER_TARGET_TARGET_H
#define SERVER_TARGET_TARGET_H

#include "server/error.h"
#include "server/source_map.h"
#include "unwind/view.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    TARGET_LIMIT = 256,
    DEFAULT_MAX_FRAMES = 1024,
    FRAME_LIMIT = 1000000,
    READ_MEMORY_LIMIT = 1 << 20,
};

struct target;

struct elf_operand {
    const char *path;
    bool has_bias;
    uint64_t bias;
};

struct named_value {
    const char *name;
    uint64_t value;
};

/* All but `endpoint` may be zero. Nothing here needs to outlive the call. */
struct attach_options {
    const char *endpoint;
    const struct elf_operand *elf; /* the main program first */
    size_t elf_count;
    const char *sysroot;
    const char *const *debug_dirs;
    size_t debug_dir_count;
    const struct path_mapping *source_map;
    size_t source_map_count;
    const char *arch;
    unsigned baud;
    const struct address_range *ram; /* where a machine's stacks may lie */
    size_t ram_count;
    const struct named_value *registers; /* values for registers that the stub lacks */
    size_t register_count;
    const char *const *monitor; /* commands for the stub, sent on connecting */
    size_t monitor_count;
    bool allow_writes;
    const char *share; /* an endpoint at which a debugger may reach the stub through us */
    double patience;   /* seconds to keep trying an endpoint where nothing listens yet */
    double deadline;   /* on task_now(): from then on, a silent stub is given up */
    pid_t emulator;    /* a qemu-user that we started, and so may interrupt with a signal */
    bool is_brief;     /* it is never left halted for long, so nobody else will resume it */
    bool verbose;      /* log packets to standard error */
};

enum target_state { TARGET_RUNNING, TARGET_STOPPED, TARGET_EXITED, TARGET_DISCONNECTED };

enum stop_reason {
    STOP_NONE, /* running or disconnected */
    STOP_ATTACH,
    STOP_SIGNAL,
    STOP_BREAKPOINT,
    STOP_STEP,
    STOP_INTERRUPT,
    STOP_TIMEOUT,
    STOP_EXIT,
};

struct stop {
    int target;
    enum target_state state;
    enum stop_reason reason;
    uint64_t count; /* of stops so far */
    int64_t thread; /* if stopped */
    int signal;     /* GDB's number, of a stop or a death; 0 if there is none or we caused it */
    int exit_code;  /* if exited; after a death, 128 + the host's number for the signal */
};

json_t *stop_to_json(const struct stop *stop);
/* Adds `signal` and `exitCode`, where they apply. False when out of memory. */
bool stop_put_outcome(json_t *object, const struct stop *stop);
const char *target_state_name(enum target_state state);

/* Connects, and leaves the target stopped and listed. Gives a reference. */
struct target *target_attach(const struct attach_options *options, struct error *error);

/* Gives a reference to a listed target. An `id` of 0 means the only one. */
struct target *target_find(int64_t id, struct error *error);
struct target *target_retain(struct target *target);
void target_release(struct target *target); /* takes NULL */

enum leaving {
    LEAVE_RUNNING,
    LEAVE_HALTED,
    LEAVE_AS_FOUND, /* halted only if target_was_found_halted() */
};

static inline enum leaving leaving_for(bool stay)
{
    return stay ? LEAVE_HALTED : LEAVE_RUNNING;
}

/* Removes our breakpoints, leaves the stub, and takes the target off the list, also when it fails.
 * It cannot be cancelled. The result may hold `warnings`. */
json_t *target_detach(struct target *target, enum leaving leaving, struct error *error);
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
json_t *target_stats(const struct target *target);
struct stop target_status(const struct target *target);
double target_halted_seconds(const struct target *target);
bool target_is_alive(const struct target *target);   /* running or stopped */
bool target_is_process(const struct target *target); /* rather than a machine */
bool target_can_be_interrupted(const struct target *target);
/* The stub has shown that the machine was halted before we came, and it has not run since. */
bool target_was_found_halted(const struct target *target);

/* On a running target these halt it briefly. */
json_t *target_threads(struct target *target, struct error *error);
json_t *target_modules(struct target *target, struct error *error);
/* With `device`, the bytes are read anywhere, afresh and just once. */
json_t *target_read_memory(struct target *target, uint64_t address, size_t length, bool device,
                           struct error *error);

struct resume_options {
    const char *until; /* a function or an address; may be NULL */
    bool wait;         /* for the next stop or exit. Cancelling ends only the waiting */
    double timeout;    /* seconds until we interrupt it; 0 for never */
};

/* Runs until a crash signal, and passes on all others. `stop` is the state at return. A target
 * that is running already just gets the options. */
bool target_resume(struct target *target, const struct resume_options *options, struct stop *stop,
                   struct error *error);
/* A target that is stopped already gives that stop. */
bool target_interrupt(struct target *target, struct stop *stop, struct error *error);
/* `thread` may be NULL for the one that stopped. */
bool target_step(struct target *target, const int64_t *thread, struct stop *stop,
                 struct error *error);

enum { PLACE_LIMIT = 32 };

enum place_state { PLACE_FOUND, PLACE_PENDING /* a library may yet bring it */, PLACE_UNKNOWN };

struct place_request {
    const char *place; /* a function or an address */
    enum place_state state;
};

/* Replaces the places at which this run and every later one also stop, and fills in each `state`.
 * It ends an `until` that is under way. After a failure there are none. */
bool target_set_breakpoints(struct target *target, struct place_request *places, size_t count,
                            struct error *error);

struct backtrace_options {
    const int64_t *thread; /* NULL for all */
    size_t start;          /* frames to leave out, inlined ones counted */
    size_t max_frames;     /* 0 for the default */
    bool registers;
    bool omits_sp; /* frames of one address then share an object, which is far cheaper */
    /* Only for the last look at a target: main's callers are not worth a module's tables from
     * target memory, and such a module stays without them. */
    bool main_suffices;
    const struct named_value *from; /* a saved context to start from, in place of the thread's */
    size_t from_count;
};

/* Stacks as addresses. They hold what naming them needs, and outlive the stop and the target. */
struct stacks;

/* Halts a running target briefly. One that has exited gives no threads. If the link fails on the
 * way, the frames found so far are returned, with a warning. */
struct stacks *target_collect(struct target *target, const struct backtrace_options *options,
                              struct error *error);
/* Names the frames, on a worker, and gives the result of `backtrace`. */
json_t *stacks_describe(struct stacks *stacks, struct error *error);
void stacks_free(struct stacks *stacks); /* takes NULL */

struct sampler;
struct walk;

struct sampler_options {
    const int64_t *thread; /* NULL for all; it must outlive the sampler */
    size_t max_frames;     /* a walk with more than these was cut short */
    double period;         /* the seconds that are meant to pass between samples */
    /* Borrows one thread's stack during the halt, and must not wait. False when out of memory. */
    bool (*take)(void *context, const struct walk *walk);
    void *context;
};

/* The cheap way to take stacks again and again. It borrows the target, and does not wait. */
struct sampler *sampler_new(struct target *target, const struct sampler_options *options,
                            struct error *error);
void sampler_free(struct sampler *sampler); /* takes NULL */
/* Halts a running target briefly, and counts the `stacks` that it hands over. A stopped target
 * gives none, and under qemu-user neither does a thread that is waiting. */
bool sampler_take(struct sampler *sampler, size_t *stacks, struct error *error);
/* All that stacks_describe() needs but the threads. It is borrowed. */
const struct stacks *sampler_setting(struct sampler *sampler);

#endif
