/* A target, as the files behind target.h see it: a source, and what we know of its program. */
#ifndef SERVER_TARGET_INTERNAL_H
#define SERVER_TARGET_INTERNAL_H

#include "server/modules/list.h"
#include "server/stacks/walks.h"
#include "server/stub/stub.h"
#include "server/target/pace.h"
#include "server/target/plans/faults.h"
#include "server/target/plans/leaps.h"
#include "server/target/plans/places.h"
#include "server/target/target.h"

struct target {
    unsigned references;
    struct target *next; /* in the list */
    char *name;          /* the endpoint as the user spelled it */
    struct endpoint endpoint;

    struct source *source; /* NULL only at first. Its lock guards the rest */
    struct stub *stub;     /* the same, if it is live; otherwise NULL */
    struct held *running;  /* the same, if it is an emulator that runs with no stub */
    struct pace pace;
    struct places places;
    struct fault_watch faults;
    struct leaps leaps;
    struct module_list modules;
    struct walks walks;
};

/* In attach.c. Opens the user's files and applies the options, for a target that has its source. */
bool target_prepare(struct target *target, const struct attach_options *options,
                    struct error *error);

/* In owner.c. Its context is the target. */
extern const struct stub_owner target_as_owner;

/* In requests.c. As stub_hold() and stub_let_go(), for any source. */
bool target_hold(struct target *target, struct error *error);
void target_let_go(struct target *target);

/* In list.c. These need no lock. */

/* Gives the first reference, or NULL. */
struct target *target_new(const char *name, struct error *error);
/* Claims the endpoint and a place, so that two attaches cannot race. Clients do not see the target
 * until it has an id. Dead targets of the same endpoint make way. */
bool targets_reserve(struct target *target, struct error *error);
bool targets_publish(struct target *target, struct error *error);
void targets_remove(struct target *target);
/* Tells the watchers of the source's stop, once that is complete. Nothing for one without an id. */
void targets_announce(const struct target *target);

#endif
