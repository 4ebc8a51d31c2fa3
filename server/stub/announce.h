/* What clients are told of a target's state, and those who wait for its next stop. The caller holds
 * the target's lock. */
#ifndef SERVER_STUB_ANNOUNCE_H
#define SERVER_STUB_ANNOUNCE_H

#include "rsp/client.h"
#include "server/stub/plan.h"
#include "server/stub/stub.h"

void announce_running(struct stub *stub);
/* Removes our breakpoints first, and fails only if that loses the link. `failure` tells
 * waiters why this is not the stop that they asked for, and may be NULL. */
bool announce_stop(struct stub *stub, enum stop_reason reason, int signal,
                   const struct error *failure, struct error *error);
bool announce_decision(struct stub *stub, const struct decision *decision,
                       const struct error *failure, struct error *error);
/* These two close the link. */
void announce_exit(struct stub *stub, const struct rsp_stop *event);
void announce_loss(struct stub *stub, const struct error *cause);

/* Ends the waiting, though the state is as it was. */
void announce_failure(struct stub *stub, const struct error *failure);

/* Gives up the lock, and waits for the next stop or the exit. Cancelling ends only the waiting. */
bool unlock_and_await_stop(struct stub *stub, struct stop *stop, struct error *error);

#endif
