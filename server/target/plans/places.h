/* The plan that stops at places: those of one run, and those that last. It also finds them in
 * libraries that come later. */
#ifndef SERVER_TARGET_PLANS_PLACES_H
#define SERVER_TARGET_PLANS_PLACES_H

#include "server/target/plans/goal.h"

struct place_list {
    struct wanted_place *items;
    size_t count;
};

/* Zero is none. */
struct places {
    struct place_list until, lasting;
    struct place_list spent; /* the last run's, for what their searches have found */
    struct goal loader;      /* where the dynamic linker tells of each change */
    bool is_reached;
    void (*on_change)(void *context);
    void *context;
};

/* As `plan_run` in struct stub_owner. */
bool places_plan(struct target *target, const struct resume_options *options, struct error *error);
void places_free(struct places *places);

#endif
