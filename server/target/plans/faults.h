/* The plan that stops a bare machine where its fault handlers begin. */
#ifndef SERVER_TARGET_PLANS_FAULTS_H
#define SERVER_TARGET_PLANS_FAULTS_H

#include "server/base/error.h"
#include "unwind/faults.h"

struct target;

/* What it keeps from run to run. Starts zeroed. */
struct fault_watch {
    bool is_lasting;
    bool is_for_run;
    bool is_caught; /* but the handler has to run a little before the stack can be seen */
    struct fault_entries entries; /* the present ones first, and then all that there have been */
    unsigned foreseen;            /* 1 more than the modules' generation when they were read */
    unsigned visits;              /* to the handlers, by any exception */
    double pause;                 /* before the next look at the vectors */

    /* The last fault that clients were told of, until its handler is seen to have been left. */
    bool is_told;
    bool handler_loops; /* back to its first instruction, which would pass for a new fault */
    uint64_t told_at;
};

/* As `plan_run` in struct stub_owner. `wanted` is for this run. */
bool faults_plan(struct target *target, bool wanted, struct error *error);

#endif
