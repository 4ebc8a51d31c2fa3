/* Whether a machine was paused before we came, and whether it still is. QEMU's own monitor pauses
 * and resumes it, and a client is told at most of the pause. */
#ifndef RSP_PAUSE_H
#define RSP_PAUSE_H

#include "rsp/batch.h"

/* Starts out zeroed. */
struct rsp_pause {
    bool was_found;       /* and the machine has not run since */
    bool is_judged;       /* that has been settled */
    bool is_reticent;     /* this QEMU reports only the stops that a resume has asked for */
    unsigned strays_seen; /* of the exchange's stray stops in this stop */
    bool has_fingerprint;
    uint64_t fingerprint; /* of all processors' registers */
};

/* These join one batch, with some other request between them, ahead of the user's commands. */
void rsp_pause_plan_status(struct rsp_client *client, struct rsp_batch *batch);
void rsp_pause_plan_verdict(struct rsp_client *client, struct rsp_batch *batch);

#endif
