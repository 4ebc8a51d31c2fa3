/* A target's state, as clients see it. */
#ifndef SERVER_SOURCE_STOP_H
#define SERVER_SOURCE_STOP_H

#include <jansson.h>
#include <stdbool.h>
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
};

struct stop {
    int target;
    enum target_state state;
    enum stop_reason reason;
    uint64_t count;  /* of stops so far */
    int64_t thread;  /* if stopped */
    char signal[32]; /* of a stop or a death, as "SIGSEGV"; "" if there is none or we caused it */
    int host_signal; /* the number that this host gives it, or 0 */
    int exit_code;   /* if exited; after a death, 128 + the host's number for the signal */
};

json_t *stop_to_json(const struct stop *stop);
/* Adds `signal` and `exitCode`, where they apply. False when out of memory. */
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
    const char *until; /* a function or an address; may be NULL */
    bool wait;         /* for the next stop or exit. Cancelling ends only the waiting */
    double timeout;    /* seconds until we interrupt it; 0 for never */
};

#endif
