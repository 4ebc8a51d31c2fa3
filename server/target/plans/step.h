/* The plan of a step by more than an instruction. */
#ifndef SERVER_TARGET_PLANS_STEP_H
#define SERVER_TARGET_PLANS_STEP_H

#include "server/stub/plan.h"

struct target;

/* As `plan_step` in struct stub_owner. */
bool step_plan(struct target *target, int64_t thread, enum step_by by, struct decision *decision,
               struct error *error);

#endif
