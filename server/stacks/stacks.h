/* Stacks as addresses. They hold what naming them needs, and outlive the stop and the target. */
#ifndef SERVER_STACKS_STACKS_H
#define SERVER_STACKS_STACKS_H

#include "server/base/error.h"
#include "server/os/tasks.h"
#include "server/source/options.h"
#include "server/stacks/backtrace.h"
#include "server/stacks/bookmark.h"
#include "server/stacks/fault.h"
#include "server/stacks/omission.h"
#include "unwind/register_log.h"

enum { DEFAULT_MAX_FRAMES = 1024, FRAME_LIMIT = 1000000 };

struct source;
struct walks;

struct backtrace_options {
    const int64_t *thread; /* NULL for all */
    size_t start;          /* frames to leave out, inlined ones counted */
    size_t max_frames;     /* 0 for the default */
    bool follows_overflow; /* to its outer end, unless one of those two is given */
    bool registers;
    bool arguments, locals;   /* the second implies the first */
    const char *const *print; /* expressions */
    size_t print_count;
    enum task_scope tasks;
    const char *process; /* NULL, or the name or number of the only one; it implies all tasks */
    bool snapshot;       /* of all threads, whatever the other options say */
    /* Only for the last look at a target: main's callers are not worth opening a library, and one
     * with no file may be left without its tables. */
    bool main_suffices;
    const struct named_value *from; /* a saved context to start from, in place of the thread's */
    size_t from_count;
};

static inline bool options_want_values(const struct backtrace_options *options)
{
    return options->arguments || options->locals || options->print_count > 0;
}

struct thread_stack {
    int64_t id;
    char *name;                    /* may be NULL */
    const struct task_facts *task; /* may be NULL */
    bool unstable;
    struct frame *frames; /* each holds a reference to its module */
    size_t count;
    /* Where they begin in the whole stack. Past its start, they begin with the callee of that. */
    struct stack_place first;
    struct omission omission;
    struct cause *causes;
    struct register_log registers;     /* for each frame, if they were asked for */
    const struct frame_values *values; /* by their level, less the start */
    size_t value_count;
    struct ending end; /* why there are no more than these */
};

struct stacks {
    const struct arch *arch;
    struct stop stop;
    size_t start, max_frames;
    bool shows_registers, shows_values;
    bool is_from_context;         /* rather than from a thread's own registers */
    struct thread_stack *threads; /* the one that caused the stop first */
    size_t count;
    struct fault fault;        /* of the first thread */
    bool follows_overflow;     /* so `max_frames` does not hold for that one */
    struct bookmark *bookmark; /* of the first thread, when it is paged; otherwise NULL */
    struct deadlocks deadlocks;
    struct log_lines log;
    struct arena tasks;               /* holds those, and the threads' tasks */
    const struct value_list *printed; /* NULL unless there are expressions */
    struct arena values;              /* holds those, and the frames' */
    struct warnings warnings;
    uint8_t *snapshot; /* NULL unless it was asked for, and could be taken */
    size_t snapshot_size;
    json_t *source_map; /* {from: to}; may be NULL */
};

/* Has no threads yet. NULL on failure. */
struct stacks *stacks_new(const struct walks *walks, const struct backtrace_options *options,
                          struct error *error);
/* Takes in the source's stop and its warnings. */
void stacks_note_stop(struct stacks *stacks, const struct source *source);
/* Walks the threads of a target that is held. If the source fails on the way, the frames found so
 * far stand, with a warning. */
bool stacks_collect(struct stacks *stacks, struct walks *walks,
                    const struct backtrace_options *options, struct error *error);
/* Names the frames, on a worker. What it gives is the caller's, and outlives the stacks, whose
 * values it takes away. */
struct backtrace *stacks_name(struct stacks *stacks, struct error *error);
/* The same, as the result of `backtrace`, and with the stacks left whole. */
json_t *stacks_describe(const struct stacks *stacks, struct error *error);
void stacks_free(struct stacks *stacks); /* takes NULL */

#endif
