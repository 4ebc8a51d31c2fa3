/* qemu-user's threads, once they meet breakpoints. Each that stops waits in a read of the one
 * socket, perhaps with no word to us, and a resume frees only the thread that happens to read it.
 * So a step may be taken late, and the rest must be fetched out one by one.
 *
 * Our nudge for that is a bare `c`. If no thread waits, it stays in the socket, where the next to
 * stop takes its bytes for refusals, and just repeats its stop reply. Spare acks would not do: from
 * 8.1 on, QEMU reports no stop after any byte that follows a resume. */
#ifndef RSP_CROWD_H
#define RSP_CROWD_H

#include "rsp/client.h"

/* Starts out zeroed. */
struct rsp_crowd {
    bool is_threaded;    /* at a breakpoint, now or earlier */
    bool has_met;        /* two of them have been in the stub together */
    unsigned strays;     /* the count of stray stops, as this run began */
    bool may_wait;       /* some thread, in the stub */
    bool has_stragglers; /* that was so as this run began */
    bool is_nudged;      /* in this run */
    double nudge_at;     /* 0 once it is sent */
    bool was_excused;    /* the last stop, for a trap at this address */
    uint64_t excused_pc;
    unsigned repeats;
};

/* Before a resume. */
bool rsp_crowd_prepare_run(struct rsp_client *client, struct rsp_error *error);
/* While it runs: sends a nudge if one is due. */
void rsp_crowd_nudge(struct rsp_client *client);
/* After a stop has been taken in. */
bool rsp_crowd_take_stop(struct rsp_client *client, struct rsp_error *error);
/* For one that is no stop: a thread that has missed its ack repeats the last reply. */
bool rsp_crowd_excuses_packet(struct rsp_client *client);

#endif
