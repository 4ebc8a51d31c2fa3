/* Run control: halting, resuming, what is done with each stop, and the task that watches a target
 * between requests. Unless a function says otherwise, its caller holds the target's lock. */
#ifndef SERVER_STUB_CONTROL_H
#define SERVER_STUB_CONTROL_H

#include "rsp/client.h"
#include "server/loop/task.h"
#include "server/stub/step_end.h"
#include "server/stub/stub.h"

struct stop_waiter;

struct control {
    bool halted;   /* in truth, whatever clients are told */
    bool stranded; /* it was halted, or asked to halt, when the link was lost */
    int signal;    /* to deliver when its thread next runs, or 0 */
    int64_t signal_thread;

    bool stepping; /* a client wants the target to stop after one instruction */
    int64_t step_thread;
    struct step_origin step_origin;
    bool runs_one_instruction; /* how it was last resumed, whatever is wanted by now */

    enum {
        INTERRUPT_NONE,
        INTERRUPT_SENT,
        /* Another stop came first, and an emulator has kept our signal for the next run. The
         * protocol client deals with stubs that keep an interrupt. */
        INTERRUPT_OWED,
    } interrupt;
    pid_t interrupted_thread; /* of the emulator, if the signal went to one alone */
    double deadline;          /* FOREVER if there is none */
    double next_check;        /* of a halted machine that its own monitor may resume */
    double halted_since, halted_seconds;

    struct wait_queue monitor;
    struct stop_waiter *waiters;
};

/* Takes over a target that has just stopped for our connection, and starts watching it. */
bool control_start(struct stub *stub, const struct rsp_stop *first, struct error *error);

double control_halted_seconds(const struct control *control);

/* Takes the lock, which the caller does not hold, unless the target is dead. It makes sure that a
 * target which clients take to be stopped still is; the second form does not. */
bool control_lock(struct stub *stub, struct error *error);
bool control_lock_unchecked(struct stub *stub, struct error *error);
/* That check. It tells clients what the machine's own monitor has done, and lets that stand. Only
 * if it `compares` does it notice a run that is over. */
bool control_check_halt(struct stub *stub, bool compares, struct error *error);
/* Call it after anything that used the link. Passes `succeeded` on. */
bool control_notice_loss(struct stub *stub, bool succeeded, const struct error *error);

/* On success the target is halted or has exited. A stop of its own that came first is announced;
 * otherwise clients still see it as running. */
bool control_halt(struct stub *stub, struct error *error);
bool control_halt_and_announce(struct stub *stub, enum stop_reason reason, struct error *error);
/* Ends a halt that clients were not told of, if there is one. */
bool control_restore(struct stub *stub, struct error *error);
/* Lets a stopped target go, and tells clients. */
bool control_run(struct stub *stub, struct error *error);

/* Tells the plan, and removes our breakpoints. They are forgotten even if that fails. */
bool control_end_run(struct stub *stub, bool is_in_order, struct error *error);

void control_set_halted(struct control *control, bool halted);

#endif
