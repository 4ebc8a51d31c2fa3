/* Run control while a debugger has it. */
#ifndef SERVER_STUB_DEBUGGER_H
#define SERVER_STUB_DEBUGGER_H

#include "rsp/relay/peer.h"
#include "server/stub/plan.h"
#include "server/stub/stub.h"

/* Zero is none. */
struct debugger {
    enum {
        DEBUGGER_ABSENT,
        DEBUGGER_PRESENT,
        DEBUGGER_GONE, /* but its breakpoints are in the target until the next stop */
    } state;
    bool found_running;
    bool wants_stop; /* the stop of our interrupt is for it to see */
};

/* These take the lock, and are for one debugger at a time. */

/* Stops the target, and hands run control to `peer`, which is borrowed until it departs. */
bool debugger_arrive(struct stub *stub, struct rsp_peer *peer, struct error *error);
/* Serves the peer's last packet. False if the debugger has left, or the target has. */
bool debugger_serve(struct stub *stub, struct rsp_peer *peer);
void debugger_take_interrupt(struct stub *stub);
/* Removes what it has left in the target, which stays running or stopped. Harmless to repeat. */
void debugger_depart(struct stub *stub);

/* For the rest of run control, which holds the lock. */

/* Stops the target as its Ctrl-C would. While it answers a file request, the stop comes later. */
bool debugger_interrupt(struct stub *stub, struct error *error);
/* Sets the kind of an EVENT_SIGNAL by the debugger's own breakpoints and steps. False if it is for
 * us to explain. */
bool debugger_explain(struct stub *stub, bool may_be_ours, struct event *event);
/* Takes run control back, and removes its breakpoints now or at the next stop. */
void debugger_dismiss(struct stub *stub);

#endif
