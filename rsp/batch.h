/* Requests to a stopped target, singly or in batches. */
#ifndef RSP_BATCH_H
#define RSP_BATCH_H

#include "rsp/exchange.h"
#include "unwind/arena.h"

struct rsp_batch {
    struct buffer requests;
    struct arena arena;
    bool out_of_memory;
};

/* The request is valid until the next is added. NULL when out of memory, which fails the batch. */
__attribute__((format(printf, 4, 5))) struct rsp_request *rsp_batch_add(struct rsp_batch *batch,
                                                                        rsp_handler *handler,
                                                                        void *subject,
                                                                        const char *format, ...);

/* For a request whose reply does not matter. */
rsp_handler rsp_take_anything;
/* Fails unless the reply is OK. */
rsp_handler rsp_take_ok;

/* Adds the requests that are due. It is called anew if a batch has to be discarded. */
typedef void rsp_planner(struct rsp_client *client, struct rsp_batch *batch);

/* Plans a batch, exchanges it, and hands each reply to its handler, in order. */
bool rsp_run_batch(struct rsp_client *client, rsp_planner *plan, struct rsp_error *error);

/* One request that does no harm when repeated. The reply lasts until the next rsp_ask(). */
bool rsp_ask(struct rsp_client *client, const char *text, struct rsp_packet *reply,
             struct rsp_error *error);
/* The same, and it fails unless the reply is OK. */
bool rsp_demand(struct rsp_client *client, const char *text, struct rsp_error *error);
/* As rsp_ask(), for a request that is more than its text. */
bool rsp_ask_for(struct rsp_client *client, struct rsp_request *request, struct rsp_error *error);

/* Fails with what suits a reply that is not the one hoped for: empty, an error, or nonsense. */
bool rsp_fail_reply(struct rsp_error *error, const char *request, struct rsp_packet reply);

#endif
