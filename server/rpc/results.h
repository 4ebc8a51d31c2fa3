/* What results hold, as data for `rpc.discover`. The tests check every reply against it. */
#ifndef SERVER_RPC_RESULTS_H
#define SERVER_RPC_RESULTS_H

#include <stdbool.h>

enum field_type {
    FIELD_BOOLEAN,
    FIELD_INTEGER,
    FIELD_NUMBER,
    FIELD_TEXT,    /* one of `choices`, if there are any */
    FIELD_ADDRESS, /* "0x…" */
    FIELD_BYTES,   /* pairs of hex digits */
    FIELD_LIST,    /* of what `parts` describes */
    FIELD_MAP,     /* an object with any keys, whose values `parts` describes */
    FIELD_RECORD,  /* an object of the fields in `parts`, or any object without those */
};

/* A table of them ends with one that has no name. */
struct field {
    const char *name;
    enum field_type type;
    const char *summary;
    bool optional;
    const char *choices; /* separated by spaces */
    const struct field *parts;
};

extern const struct field hello_result[], target_result[], detach_result[], targets_result[],
    threads_result[], modules_result[], backtrace_result[], unwind_result[], stop_result[],
    memory_result[], value_result[], stats_result[], profile_result[], discover_result[],
    empty_result[];

#endif
