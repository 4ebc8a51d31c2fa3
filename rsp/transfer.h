/* Reads one qXfer object, a piece in each round. */
#ifndef RSP_TRANSFER_H
#define RSP_TRANSFER_H

#include "rsp/batch.h"
#include "rsp/state.h"

struct rsp_object {
    const char *name;
    /* Optional: takes in the whole object. If it fails, the object is unavailable from then on. */
    bool (*digest)(struct rsp_client *client, const char *text, size_t size,
                   struct rsp_error *error);
};

/* Starts out zeroed. */
struct rsp_transfer {
    const struct rsp_object *object;
    char annex[128];
    bool wanted, complete, unavailable;
    unsigned pieces;
    struct buffer contents;
};

/* Notes the wish for the next piece, if one is missing. The first annex given counts. */
enum rsp_datum rsp_transfer_peek(struct rsp_client *client, struct rsp_transfer *transfer,
                                 const struct rsp_object *object, const char *annex);
void rsp_transfer_plan(struct rsp_client *client, struct rsp_transfer *transfer,
                       struct rsp_batch *batch);
/* Frees the contents and zeroes it. */
void rsp_transfer_reset(struct rsp_transfer *transfer);

#endif
