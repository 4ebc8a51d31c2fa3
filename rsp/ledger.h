/* The breakpoints and watchpoints that have been set in a process, ours and a debugger's. One that
 * has been removed stays listed, since a child that is yet to be reported may have a copy of it.
 *
 * gdbserver keeps a killed client's breakpoints, hides them from reads, and leaves them in the
 * program at the next `D`. So the ledger is also written into its tracing notes, which outlast a
 * connection, for the next client to find. */
#ifndef RSP_LEDGER_H
#define RSP_LEDGER_H

#include "rsp/batch.h"

/* As in a Z packet. */
struct rsp_point {
    uint64_t type, address, kind;
};

enum { RSP_SOFTWARE_BREAKPOINT, RSP_HARDWARE_BREAKPOINT };

/* Starts out zeroed. */
struct rsp_ledger {
    struct buffer text; /* ";TYPE,ADDRESS,KIND" for each */
    size_t pruned_size; /* of the text, when it last held only those that were set */
    bool has_notes;     /* the stub keeps notes, and nobody else's are in them */
    bool is_inherited;  /* an earlier farstack has written them */
};

/* Call it before the point is set. */
bool rsp_ledger_enter(struct rsp_client *client, struct rsp_point point, struct rsp_error *error);

/* Takes each out of the selected process, if it is there. */
bool rsp_ledger_remove_all(struct rsp_client *client, struct rsp_error *error);

/* Writes the notes even if it is empty, so that the next client finds it inherited. */
bool rsp_ledger_sign(struct rsp_client *client, struct rsp_error *error);

/* Empties it, and the stub's notes. */
bool rsp_ledger_close(struct rsp_client *client, struct rsp_error *error);

/* The steps of connecting, of which the last comes after `?` and undoes what a client has left. */
void rsp_ledger_plan_reading(struct rsp_client *client, struct rsp_batch *batch);
bool rsp_ledger_expect_forks(struct rsp_client *client, struct rsp_error *error);
bool rsp_ledger_recover(struct rsp_client *client, struct rsp_error *error);

#endif
