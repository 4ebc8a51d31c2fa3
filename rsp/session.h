/* The inside of a client, shared by the files of rsp/ and by nobody else. */
#ifndef RSP_SESSION_H
#define RSP_SESSION_H

#include "rsp/children.h"
#include "rsp/clusters.h"
#include "rsp/failure.h"
#include "rsp/ledger.h"
#include "rsp/memory.h"
#include "rsp/nonstop.h"
#include "rsp/objects.h"
#include "rsp/offer.h"
#include "rsp/pause.h"
#include "rsp/physical.h"
#include "rsp/quirks.h"
#include "rsp/registers.h"
#include "rsp/relay/private.h"
#include "rsp/run.h"
#include "rsp/threads.h"
#include "unwind/arena.h"

struct rsp_client {
    struct rsp_exchange exchange;
    const struct rsp_quirks *quirks;
    struct rsp_offer offer;
    const char *features; /* the reply to qSupported */
    size_t packet_size;   /* 0 if the stub names none */
    bool owes_no_ack;     /* the request for it is to head the opening batch */

    struct arena lasting;    /* freed with the client */
    struct arena this_stop;  /* freed when the target resumes */
    struct arena last_reply; /* of rsp_ask() */

    /* A peek cannot fail, so the next fetch does it in its place. */
    bool wish_failed;
    struct rsp_error wish_error;

    struct rsp_run run;
    struct rsp_nonstop nonstop;
    struct rsp_ledger ledger;
    struct rsp_children children;
    struct rsp_pause pause;
    struct rsp_clusters clusters;
    struct rsp_registers registers;
    struct rsp_threads threads;
    struct rsp_objects objects;
    struct rsp_memory memory;
    struct rsp_physical physical;
    struct rsp_file_reading *file_reading; /* only during rsp_file_read() */
    struct rsp_relay relay;
};

/* Whether the stub announced this, as in "qXfer:auxv:read+". */
bool rsp_supports(const struct rsp_client *client, const char *feature);

/* Fails unless the stub can take a request: any byte would pause a running qemu-system. */
bool rsp_check_stopped(const struct rsp_client *client, struct rsp_error *error);

/* Adds the requests for all wishes. */
void rsp_plan_wishes(struct rsp_client *client, struct rsp_batch *batch);
/* As rsp_fetch(), with a planner that adds to rsp_plan_wishes(). */
bool rsp_fetch_planned(struct rsp_client *client, rsp_planner *plan, struct rsp_error *error);
/* Notes that a wish found no memory, and gives RSP_MISSING. */
enum rsp_datum rsp_wish_lacks_memory(struct rsp_client *client);

/* Drops all that belongs to the stop. */
void rsp_forget_stop(struct rsp_client *client);

#endif
