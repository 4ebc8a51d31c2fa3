/* A target's state, as clients see it. */
#ifndef SERVER_SOURCE_STOP_H
#define SERVER_SOURCE_STOP_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    STOP_FAULT, /* of a bare machine, which stands at the start of its handler */
};

/* Several statements may begin at one address, also in calls that are inlined there. This is the
 * one that a step or a line's breakpoint has reached. Zero is that of the instruction itself. */
struct statement_view {
    unsigned hidden_calls;       /* the innermost inlined ones, which have yet to begin */
    unsigned file, line, column; /* the file by its number in the unit */
};

enum { PLACE_TEXT_SIZE = 256 };

struct stop {
    int target;
    enum target_state state;
    enum stop_reason reason;
    uint64_t count;  /* of stops so far */
    int64_t thread;  /* if stopped */
    char signal[32]; /* of a stop or a death, as "SIGSEGV"; "" if there is none or we caused it */
    int host_signal; /* the number that this host gives it, or 0 */
    int exit_code;   /* if exited; after a death, 128 + the host's number for the signal */
    char place[PLACE_TEXT_SIZE]; /* the one that was hit, as it was asked for; or "" */
    struct statement_view view;  /* of the thread's first frame */
    bool ends_failed_run; /* we could not go on with it; a waiter or a warning has the cause */
};

json_t *stop_to_json(const struct stop *stop);
/* Adds `place`, `signal` and `exitCode`, where they apply. False when out of memory. */
bool stop_put_outcome(json_t *object, const struct stop *stop);
const char *target_state_name(enum target_state state);
const char *stop_reason_name(enum stop_reason reason); /* NULL for STOP_NONE */
enum stop_reason stop_reason_named(const char *name);  /* STOP_NONE if it is unknown */

enum leaving {
    LEAVE_RUNNING,
    LEAVE_HALTED,
    LEAVE_AS_FOUND, /* halted only if target_was_found_halted() */
};

static inline enum leaving leaving_for(bool stay)
{
    return stay ? LEAVE_HALTED : LEAVE_RUNNING;
}

struct resume_options {
    const char *const *until; /* places, as in docs/stopping.md */
    size_t until_count;
    bool skips_prologue; /* a function among them stops where its arguments can be read */
    bool faults;         /* a bare machine also stops at a fault */
    bool wait;           /* for the next stop or exit. Cancelling ends only the waiting */
    double timeout;      /* seconds until we interrupt it; 0 for never */
};

enum step_by {
    STEP_INSTRUCTION,
    STEP_LINE,             /* to the next line, also into a call whose code has lines */
    STEP_OVER,             /* to the next line of this function, or of a caller */
    STEP_OUT,              /* until this function, inlined or not, is left */
    STEP_OVER_INSTRUCTION, /* one instruction, where a call counts as one */
};

struct step_options {
    const int64_t *thread; /* NULL for the one that stopped */
    enum step_by by;
    /* At a crash it stops again in place, since the signal might end the program. Only
     * STEP_INSTRUCTION does otherwise, unless this is set. */
    bool keeps_crash;
};

#endif
