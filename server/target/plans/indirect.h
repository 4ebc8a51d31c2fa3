/* An indirect function (IFUNC), such as memset, is whatever code its resolver chooses. That is read
 * from a slot that is bound already, or else seen when the resolver returns. The rules of goal.h
 * hold. */
#ifndef SERVER_TARGET_PLANS_INDIRECT_H
#define SERVER_TARGET_PLANS_INDIRECT_H

#include "server/target/plans/goal.h"

/* After goal_locate(), which it repeats if it learns something. */
bool indirect_read_slots(struct target *target, struct goal *goal, struct error *error);

bool indirect_watches(const struct goal *goal, uint64_t address);
bool indirect_insert(struct target *target, const struct goal *goal, enum plan_role role,
                     struct error *error);
/* For any breakpoint's event. Locate the goal again afterwards. */
bool indirect_take(struct target *target, struct goal *goal, const struct event *event,
                   struct error *error);

#endif
