/* What is known of the software beneath a program: a C library, a language's runtime or a kernel.
 * It begins stacks, and may leave what its tables describe. Each has a file in runtimes/. */
#ifndef UNWIND_RUNTIME_H
#define UNWIND_RUNTIME_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

struct ruling;

/* What a function is for, going by its name. Most have no table that says so. */
enum landmark {
    BEGINS_THREAD,     /* or a coroutine or a dynamic program; it may return in the parent */
    BEGINS_TASK,       /* on a bare machine */
    JUMPED_TO,         /* from the entry point, with the link cleared */
    JUMPED_TO_CHAINED, /* likewise, but only where the ABI demands a back chain */
    FINISHES_THREAD,   /* the first function returns into it, though no call has left that */
    MARKS_PROCESS,     /* one name only: a program that has it needs an operating system */
    LANDMARK_COUNT,
};

enum routine_role {
    ROLE_NONE,
    ROLE_ROOT,     /* nothing lies beyond it */
    ROLE_INJECTED, /* a signal's handler has made the interrupted code call it */
    ROLE_SWITCH,   /* it has left its frame on another stack */
    ROLE_GROWTH,   /* it has left its caller there, whose stack was too short */
};

struct runtime {
    const char *landmarks[LANDMARK_COUNT]; /* names, with spaces between; may be NULL */
    /* Both or neither. The second is asked for a frame that has a role, with its table's row. Only
     * the caller of ROLE_INJECTED may be exact. */
    enum routine_role (*role_of)(struct attempt *attempt, const struct frame *frame);
    struct ruling (*find_caller)(struct attempt *attempt, const struct position *callee,
                                 enum routine_role role, const struct row *row,
                                 struct position *caller);
};

/* For listing them all: NULL past the last. */
const struct runtime *runtime_at(size_t index);

/* `symbol` may be NULL. */
bool is_landmark(const struct symbol *symbol, enum landmark kind);

/* With a role, it gives the index of the runtime that the frame belongs to. */
enum routine_role runtime_role_of(struct attempt *attempt, const struct frame *frame,
                                  uint8_t *index);

#endif
