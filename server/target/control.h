/* Run control: what is done with each stop, and the task that watches a target between requests.
 * Unless a function says otherwise, its caller holds the target's lock. */
#ifndef SERVER_TARGET_CONTROL_H
#define SERVER_TARGET_CONTROL_H

#include "rsp/client.h"
#include "server/loop/task.h"
#include "server/target/delay_slot.h"
#include "server/target/target.h"

struct stop_waiter;

struct control {
    bool halted;    /* in truth, whatever clients are told */
    int64_t thread; /* that stopped last */
    int signal;     /* to deliver to it on resuming */
    bool stepping;  /* for a client */
    struct step_origin step_origin;
    /* We asked for a halt, and another stop came first. Ours may still come, and is swallowed. */
    bool interrupt_owed;
    double deadline; /* FOREVER if there is none */
    double halted_since, halted_seconds;

    struct wait_queue monitor;
    struct stop_waiter *waiters;
};

/* Takes over a target that has just stopped for our connection, and starts watching it. */
bool control_start(struct target *target, const struct rsp_stop *first, struct error *error);

/* Takes the lock, which the caller does not hold, and halts a running target without telling
 * clients. It fails on a dead target. After success, call control_let_go(). */
bool control_hold(struct target *target, struct error *error);
/* Puts the target back as clients know it, and gives up the lock. */
void control_let_go(struct target *target);

/* Removes our breakpoints and leaves the stub, with the target running unless `stay`. */
bool control_leave(struct target *target, bool stay, json_t *warnings, struct error *error);

double control_halted_seconds(const struct control *control);

#endif
