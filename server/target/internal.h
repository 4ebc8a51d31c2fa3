/* A target, as the files behind target.h see it. Unless a function says otherwise, its caller
 * holds the target's lock. */
#ifndef SERVER_TARGET_INTERNAL_H
#define SERVER_TARGET_INTERNAL_H

#include "rsp/state.h"
#include "server/loop/task.h"
#include "server/modules/list.h"
#include "server/share/share.h"
#include "server/target/control.h"
#include "server/target/debugger.h"
#include "server/target/endpoint.h"
#include "server/target/link.h"
#include "server/target/overrides.h"
#include "server/target/target.h"
#include "server/target/until.h"
#include "server/target/walks.h"

struct target {
    unsigned references;
    struct target *next; /* in the list */
    char *name;          /* the endpoint as the user spelled it */
    struct endpoint endpoint;
    char real_path[PATH_MAX]; /* where a path led when we connected */
    pid_t emulator;
    bool allows_writes, is_brief;

    struct task_lock lock;
    struct link link;
    struct stub stub;
    struct stop stop; /* what clients see; a brief halt does not change it */
    struct control control;
    struct until until;
    struct share *share; /* may be NULL */
    struct debugger debugger;
    struct module_list modules;
    struct walks walks;
    struct overrides overrides;
    json_t *source_map;       /* {from: to}, or NULL */
    json_t *warnings;         /* for the stacks of the next stop */
    json_t *lasting_warnings; /* for those of every stop */
};

static inline const struct rsp_traits *target_traits(const struct target *target)
{
    return rsp_traits(target->stub.rsp);
}

/* In attach.c. Closes the link and the client, and connects anew to a process that stays halted. */
bool target_reconnect(struct target *target, struct error *error);

/* In query.c. Fails with ERROR_NO_THREAD unless the halted target has this thread. */
bool threads_check(struct target *target, int64_t thread, struct error *error);

/* In list.c. These need no lock. */

/* Gives the first reference, or NULL. */
struct target *target_new(const char *name, struct error *error);
/* Claims the endpoint and a place, so that two attaches cannot race. Clients do not see the target
 * until it has an id. Dead targets of the same endpoint make way. */
bool targets_reserve(struct target *target, struct error *error);
bool targets_publish(struct target *target, struct error *error);
void targets_remove(struct target *target);
/* Tells the watchers of `target->stop`, once that is complete. Nothing for one without an id. */
void targets_announce(const struct target *target);

#endif
