/* The functions that ran between a caller and its callee, and left no frame because they ended in a
 * jump. Addresses are the files' own. */
#ifndef UNWIND_DEBUGINFO_TAIL_CALLS_H
#define UNWIND_DEBUGINFO_TAIL_CALLS_H

#include "unwind/elf/image.h"

enum { TAIL_CALL_LIMIT = 32 };

struct code_place {
    struct image *image;
    uint64_t address;
    const char *twin; /* as for names_find_as() */
};

struct tail_calls {
    struct tail_call {
        struct code_place jump; /* in the caller's image or the callee's */
        bool exact;             /* the jump's own address, rather than the one after it */
    } calls[TAIL_CALL_LIMIT];   /* outermost first */
    size_t count;
    const char *callee; /* which of its twins the callee was called as, or NULL */
    bool arrive;        /* the call is known to lead to the callee, by these or by none */
};

/* Slow. `caller` is a return address, and `callee` lies in the function that will return there.
 * Finds none unless the debug information leaves exactly one way. False when out of memory. */
bool tail_calls_find(struct code_place caller, struct code_place callee, struct tail_calls *found);

/* Slow. Whether the function at this entry may be entered again by its own tail calls, which may
 * also lead into `other`. False when out of memory. */
bool tail_calls_may_circle(struct code_place function, struct image *other, bool *may);

#endif
