/* The one table of our breakpoints, and stepping past them. The caller holds the source's lock, and
 * the target is halted. */
#ifndef SERVER_STUB_BREAKPOINTS_H
#define SERVER_STUB_BREAKPOINTS_H

#include "server/stub/stub.h"

enum { BREAKPOINT_LIMIT = 64 };

struct breakpoint {
    uint64_t address;
    unsigned kind;
    bool is_watch; /* it tells the plan of something, rather than being a goal */
    bool inserted;
};

/* Zero is empty. */
struct breakpoints {
    struct breakpoint list[BREAKPOINT_LIMIT];
    size_t count;
    /* One is out of the way for a single instruction of this thread, which is the next to run. */
    bool lifted;
    int64_t lifted_thread;
    /* Or that instruction is to show whether a trap at this address was the program's own. */
    bool doubts_trap;
    uint64_t doubted_pc;
};

/* Sets it, unless there is one at that address. One that is refused is not kept. */
bool breakpoints_add(struct stub *stub, struct breakpoint breakpoint, struct error *error);

/* Call it after the last change before a run: a stub stops again where it stands on one. */
bool breakpoints_lift_at_pc(struct stub *stub, struct error *error);

/* Removes all from the target and from the table, even if the first fails. `old` may be NULL, and
 * otherwise gets what breakpoints_put_back() needs. */
bool breakpoints_clear(struct stub *stub, struct breakpoints *old, struct error *error);
void breakpoints_put_back(struct stub *stub, const struct breakpoints *old);

/* Removes those whose code has gone. */
void breakpoints_prune(struct stub *stub, bool (*is_there)(void *context, uint64_t address),
                       void *context);

bool breakpoints_have_goal(const struct stub *stub);

enum trap_verdict { TRAP_NOT_OURS, TRAP_REACHED, TRAP_GO_ON, TRAP_PROGRAMS_OWN };

/* Judges a SIGTRAP, and passes that of a watch to the plan. */
bool breakpoints_take_trap(struct stub *stub, bool may_be_late, enum trap_verdict *verdict,
                           struct error *error);

#endif
