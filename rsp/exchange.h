/* Pairs requests with replies. Replies carry no id, so one that is lost or doubled would shift all
 * that follow: a batch counts only if exactly its replies came, and after any doubt the exchange
 * resynchronises before it sends anything else.
 *
 * A surplus reply may come too late to be seen as one, but it repeats the reply before it. So a
 * batch with such a twin counts only once a seal, a request with a reply like no other, has been
 * answered in its turn. */
#ifndef RSP_EXCHANGE_H
#define RSP_EXCHANGE_H

#include "rsp/wire.h"
#include "unwind/arena.h"

/* How often to send what gets RSP_GARBLED. */
enum { RSP_TRIES = 5 };

struct rsp_request;

/* Takes in a reply, which it may change but not keep. */
typedef bool rsp_handler(struct rsp_client *client, const struct rsp_request *request,
                         struct rsp_packet reply, struct rsp_error *error);

struct rsp_request {
    const char *text;
    size_t size; /* may be left 0 unless the text holds a NUL */
    bool expects_stop;
    bool is_laborious;    /* the stub may take long over it, as over halting thousands of threads */
    bool stands_alone;    /* it may be sent again without those before it */
    bool ends_at_ack;     /* the stub does the rest of its work only once the reply is acked */
    bool acked_ahead;     /* its reply's ack leaves with the request */
    rsp_handler *handler; /* these two are not the exchange's concern */
    void *subject;
    struct rsp_packet reply;
};

/* Starts out zeroed but for the wire's link. */
struct rsp_exchange {
    struct rsp_wire wire;
    bool pipelines;
    bool threads_share_link; /* as in rsp_quirks */
    bool may_be_crowded;     /* there are several, so one of them may eat a request */
    bool out_of_step;
    unsigned upsets;        /* exchanges that have failed, or had to be tried again */
    unsigned crowd_seconds; /* that each reply may take besides, for the threads last listed */
    /* A harmless request and its known reply, by which to resynchronise. Borrowed. */
    const char *marker, *marker_reply;
    unsigned stray_stops; /* stop replies that nobody asked for; the owner resets the count */
    char stray_exit[32];  /* the first of them that told of the program's end, or "" */
    struct buffer previous_reply;
    bool owes_seal;        /* a twin has come since the last one */
    bool knows_seal;       /* until the stub has answered one in full, an empty reply will do */
    unsigned broken_seals; /* in a row */
};

void rsp_exchange_free(struct rsp_exchange *exchange);

/* Sends the requests, together if it pipelines, and copies each one's reply into `arena`. Never
 * RSP_QUIET. After RSP_GARBLED, which sets the error too, another try may work. */
enum rsp_outcome rsp_exchange_run(struct rsp_exchange *exchange, struct rsp_request *requests,
                                  size_t count, struct arena *arena, struct rsp_error *error);

/* Takes in, for so long, what a stopped target sends unasked. Ends early at its exit. */
bool rsp_exchange_idle(struct rsp_exchange *exchange, double seconds, struct rsp_error *error);

/* Where threads share the link: for a stop that others may well be making too. */
bool rsp_exchange_await_others(struct rsp_exchange *exchange, struct rsp_error *error);

/* Sends a command that sets the target running, so that the next packet to arrive answers it. */
bool rsp_exchange_launch(struct rsp_exchange *exchange, const char *command,
                         struct rsp_error *error);
/* The stop that ends such a run is as good as a seal. */
void rsp_exchange_note_stop(struct rsp_exchange *exchange);

#endif
