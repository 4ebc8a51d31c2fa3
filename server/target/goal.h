/* The plan of a run to a function or an address: finds the places in the modules, also in libraries
 * that come later. The caller holds the lock of a live target, which is halted. */
#ifndef SERVER_TARGET_GOAL_H
#define SERVER_TARGET_GOAL_H

#include "server/base/error.h"

#include <jansson.h>

/* Zero is none. */
struct goal {
    char *function;   /* NULL if it is an address */
    bool pending;     /* it was in no module when it was asked for */
    json_t *standing; /* places that are a goal of every run, or NULL; they outlast a stop */
};

/* As struct stub_owner describes them. The context is the target. */
bool goal_aim(void *context, const char *place, struct error *error);
bool goal_take_loader_event(void *context, struct error *error);
bool goal_follow_exec(void *context, struct error *error);
void goal_end_run(void *context, bool is_in_order);

void goal_free(struct goal *goal);

#endif
