/* The routines by which a call may end with no return. A step that waits for one watches these. */
#ifndef SERVER_TARGET_PLANS_LEAPS_H
#define SERVER_TARGET_PLANS_LEAPS_H

#include "server/target/plans/goal.h"

enum leap {
    LEAP_NONE,
    LEAP_JUMP,  /* the routine goes on in one of its callers */
    LEAP_CATCH, /* its caller has caught an exception */
};

enum { LEAP_ROUTINES = 5 };

/* Starts zeroed. */
struct leaps {
    struct goal routines[LEAP_ROUTINES];
};

/* Sets as many of their breakpoints for PLAN_STEP as the stub can spare. */
bool leaps_watch(struct target *target, struct leaps *leaps, struct error *error);
enum leap leaps_at(const struct leaps *leaps, uint64_t address);
void leaps_free(struct leaps *leaps);

#endif
