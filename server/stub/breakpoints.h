/* The one table of our breakpoints, and stepping past them. The caller holds the source's lock, and
 * the target is halted. */
#ifndef SERVER_STUB_BREAKPOINTS_H
#define SERVER_STUB_BREAKPOINTS_H

#include "server/stub/plan.h"
#include "unwind/array.h"

enum { BREAKPOINT_LIMIT = 1024 };

struct point {
    uint64_t address;
    unsigned kind; /* as in a Z0 packet */
};

/* For a board, which has few. */
enum urgency {
    URGENCY_SPARE,  /* it is never written into memory there, and the last of these yields first */
    URGENCY_USEFUL, /* the plan can do without */
    URGENCY_NEEDED,
};

/* Sets it for a plan, unless there is one at that address. One that is refused is not kept. */
bool breakpoints_add(struct stub *stub, enum plan_role role, struct point point,
                     enum urgency urgency, struct error *error);

/* Removes those of a plan's that it no longer wants; all, if `is_wanted` is NULL. */
void breakpoints_keep(struct stub *stub, enum plan_role role,
                      bool (*is_wanted)(const void *context, uint64_t address),
                      const void *context);

/* The rest is for run control. */

/* Zero is empty. */
struct breakpoints {
    struct array list;
    /* One is out of the way for a single instruction of this thread, which is the next to run. */
    bool lifted;
    int64_t lifted_thread;
    uint64_t lifted_pc;
    /* Or that instruction is to show whether a trap at that address was the program's own. */
    bool doubts_trap;
};

bool breakpoints_include(const struct breakpoints *table, uint64_t address);

/* Call it after the last change before a run: a stub stops again where it stands on one. */
bool breakpoints_lift_at_pc(struct stub *stub, struct error *error);
/* Ends that. */
bool breakpoints_lower(struct stub *stub, struct error *error);

/* Removes all from the target and from the table, even if the first fails. */
bool breakpoints_clear(struct stub *stub, struct error *error);
/* For a target that has lost them, or has gone. */
void breakpoints_forget(struct breakpoints *table);

/* Fills in the event's `pc` and `roles`, if its thread stands at one. */
bool breakpoints_find_at_pc(struct stub *stub, struct event *event, struct error *error);

/* For a SIGTRAP that ends no plan's step. It stays EVENT_SIGNAL unless it is ours. */
bool breakpoints_explain_trap(struct stub *stub, bool may_be_late, struct event *event,
                              struct error *error);

#endif
