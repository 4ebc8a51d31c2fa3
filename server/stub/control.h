/* Run control. Unless a function says otherwise, its caller holds the target's lock. */
#ifndef SERVER_STUB_CONTROL_H
#define SERVER_STUB_CONTROL_H

#include "rsp/client.h"
#include "server/loop/task.h"
#include "server/stub/plan.h"
#include "server/stub/step_end.h"
#include "server/stub/stub.h"

/* Between two looks whether a halted machine has been resumed by its own monitor. */
#define CHECK_SECONDS 0.25

struct stop_waiter;

struct control {
    bool halted;   /* in truth, whatever clients are told */
    bool stranded; /* it was halted, or asked to halt, when the link was lost */
    int signal;    /* to deliver when its thread next runs, or 0 */
    int64_t signal_thread;

    struct plan plans[PLAN_ROLE_COUNT];
    bool stepping; /* a plan wants the target to stop after one instruction */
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

/* In control.c. */

void control_set_halted(struct control *control, bool halted);
double control_halted_seconds(const struct control *control);
/* In truth, and as clients know it. */
bool control_runs(const struct stub *stub);

/* Takes the lock, which the caller does not hold, unless the target is dead. It makes sure that a
 * target which clients take to be stopped still is; the second form does not. */
bool control_lock(struct stub *stub, struct error *error);
bool control_lock_unchecked(struct stub *stub, struct error *error);
/* Call it after anything that used the link. Passes `succeeded` on. */
bool control_notice_loss(struct stub *stub, bool succeeded, const struct error *error);

/* Has the owner make the plans of a run that begins. */
bool control_plan_run(struct stub *stub, const struct resume_options *options, struct error *error);
/* The thread that is to run one instruction, or else the one that has a signal coming. */
int64_t control_thread_to_resume(const struct stub *stub);
/* Lets a stopped target go, and tells clients. */
bool control_run(struct stub *stub, struct error *error);
/* Ends a halt that clients were not told of, if there is one. */
bool control_restore(struct stub *stub, struct error *error);
/* For a target that clients take to be running, but that will not. Always false. */
bool control_admit_halt(struct stub *stub, const struct error *failure);
/* Ends the plans, and removes our breakpoints. They are forgotten even if that fails. */
bool control_end_run(struct stub *stub, bool is_in_order, struct error *error);

/* In events.c. Takes a stop, if one comes in time. The target is then halted or gone. If clients
 * still see it as running, the caller either uses the halt or restores. */
bool control_await_event(struct stub *stub, double seconds, struct error *error);

/* In halt.c. */

/* On success the target is halted or has exited. A stop of its own that came first is announced;
 * otherwise clients still see it as running. */
bool control_halt(struct stub *stub, struct error *error);
bool control_halt_and_announce(struct stub *stub, enum stop_reason reason, struct error *error);
/* Halts one thread of an emulator, but it runs on if it is waiting or slow to stop. */
bool control_halt_if_busy(struct stub *stub, pid_t thread, struct error *error);

/* In monitor.c. */

/* Takes over a target that has just stopped for our connection, and starts watching it. */
bool control_start(struct stub *stub, const struct rsp_stop *first, struct error *error);
/* What a machine's own monitor has done to it. Only if it `compares` does it notice a run that is
 * over. The second tells clients, and lets that stand. */
bool control_ask_machine(struct stub *stub, bool compares, enum rsp_meanwhile *meanwhile,
                         struct error *error);
bool control_check_halt(struct stub *stub, bool compares, struct error *error);

/* In plan.c. */

/* Asks those that the event concerns, and readies a run that goes on. */
bool plans_decide(struct stub *stub, const struct event *event, struct decision *decision,
                  struct error *error);
/* Stops the run for this error, and fails only if the link is lost. */
bool plans_fail(struct stub *stub, struct error *error);
/* If an alarm is due, it halts the running target and asks. The caller restores. */
bool plans_ring(struct stub *stub, struct error *error);
double plans_next_alarm(const struct control *control);
/* These leave the breakpoints, and do not wait. The second spares a debugger. */
void plan_end(struct stub *stub, enum plan_role role, bool is_in_order);
void plans_end(struct stub *stub, bool is_in_order);

#endif
