/* A run follows plans, which are asked at each stop whether it goes on. They set breakpoints, may
 * ask for a single instruction, and end at the first stop that clients hear of.
 *
 * The caller holds the source's lock, and the target is halted. */
#ifndef SERVER_STUB_PLAN_H
#define SERVER_STUB_PLAN_H

#include "server/base/error.h"
#include "server/source/stop.h"

struct stub;

/* There is at most one of each. They are asked in this order, until one stops the run. */
enum plan_role {
    PLAN_DEBUGGER, /* it is alone, and outlasts a stop */
    PLAN_PLACES,
    PLAN_FAULTS,
    PLAN_STEP,
    PLAN_ROLE_COUNT
};

enum event_kind {
    EVENT_NONE,       /* it concerns no plan, as when a breakpoint has been stepped past */
    EVENT_BREAKPOINT, /* one of the plan's own */
    EVENT_STEP,       /* the instruction that it asked for has run, or a handler has come first */
    EVENT_ALARM,
    EVENT_EXEC, /* the process has become another program, which has no breakpoints */
    /* Only a debugger is asked about these. Otherwise a crash stops the run, and the rest pass. */
    EVENT_INTERRUPT,
    EVENT_SIGNAL,
};

struct event {
    enum event_kind kind;
    int64_t thread;
    int signal;
    uint64_t pc;    /* of a breakpoint */
    unsigned roles; /* a bit for each plan that has one there */
};

/* Zero lets the run go on. */
struct decision {
    enum stop_reason reason;
    int signal;
    char place[PLACE_TEXT_SIZE];
    struct statement_view view;
};

struct plan {
    /* A failure stops the run, and goes to those who wait for it. */
    bool (*decide)(void *context, const struct event *event, struct decision *decision,
                   struct error *error);
    /* Optional. It must not wait. */
    void (*end)(void *context, bool is_in_order);
    void *context;
    double alarm; /* on task_now(): when to halt the target for EVENT_ALARM; 0 for never */
};

/* Takes the place of the one in that role, which is not told. Its breakpoints stay. */
void plan_follow(struct stub *stub, enum plan_role role, struct plan plan);

/* For PLAN_STEP: only this thread runs next, for one instruction. A branch and its delay slot count
 * as one. */
bool plan_step(struct stub *stub, int64_t thread, struct error *error);

#endif
