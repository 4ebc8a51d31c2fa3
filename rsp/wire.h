/* Packets over a link: acks, resends, deadlines, the log and the counts. */
#ifndef RSP_WIRE_H
#define RSP_WIRE_H

#include "rsp/client.h"
#include "rsp/packet.h"

/* Starts out zeroed but for `link`. */
struct rsp_wire {
    struct rsp_link link;
    struct rsp_stats stats;
    bool no_ack;
    bool broken;
    bool stub_acks;    /* it has been seen to */
    size_t unacked;    /* packets of the last write */
    size_t last_count; /* all the packets of the last write */
    unsigned resends;  /* in either direction, since the last write */
    size_t queued;     /* packets in `output` that await rsp_wire_flush() */
    size_t padding;    /* spare acks to send ahead of each write */
    /* If QEMU's monitor has resumed the machine, the first byte pauses it and is lost. */
    bool leads_with_ack;
    /* Such a stub waits for no ack, but is woken by each. So one for all goes with the next write.
     */
    bool has_ack_due;
    /* With padding: one of the stub's threads may still wait for an ack that another has taken, as
     * a refusal shows; and the last write must not meet such a thread. */
    bool may_owe_ack, needs_all_acked;
    /* Such a thread repeats its reply for each byte of a bare resume, and wants only one ack. */
    enum { RSP_ACK_EACH, RSP_ACK_NEXT, RSP_ACK_NO_REPEAT } acks;
    /* Optional: is shown console output. */
    void (*on_output)(void *context, struct rsp_packet packet);
    void *output_context;
    bool repeated;       /* the stub may have got, or may answer, the last write twice */
    bool has_debris;     /* bytes that make no packet have come since the last that did */
    bool has_had_damage; /* to any packet so far */
    /* The start of the stub's console output, and a hash of all of it. The owner clears both. */
    struct buffer console;
    uint64_t console_hash;
    /* A notification of a stop has come, and its stop reply unless that was damaged. The owner
     * clears both. */
    bool notified;
    struct buffer notice;
    struct buffer output;
    struct rsp_decoder decoder;
    size_t input_used, input_size;
    uint8_t input[1 << 14];
};

/* A time limit. Progress pushes `until` out to `renewal` seconds from now, never past `latest`. */
struct rsp_deadline {
    double until, renewal, latest;
    bool ends_at_ack;    /* it is over as soon as all that we sent is acknowledged */
    bool ends_at_notice; /* or as soon as the wire is `notified` */
    bool awaits_packet;  /* so on a serial line, debris and then a pause is one that was damaged */
    bool polled;         /* the link is asked once even when the time is over */
};

enum rsp_outcome {
    RSP_DONE,
    RSP_QUIET,   /* the deadline has passed */
    RSP_GARBLED, /* packets were lost or doubled, so requests and replies no longer pair up */
    RSP_FAILED,  /* the error tells why */
};

void rsp_wire_free(struct rsp_wire *wire);

/* Packets are queued, and then leave in one write. A failure drops the queue. */
bool rsp_wire_queue(struct rsp_wire *wire, const char *text, size_t size, struct rsp_error *error);
bool rsp_wire_queue_ack(struct rsp_wire *wire, struct rsp_error *error);
bool rsp_wire_flush(struct rsp_wire *wire, struct rsp_error *error);
bool rsp_wire_send(struct rsp_wire *wire, const char *text, struct rsp_error *error);
bool rsp_wire_send_break(struct rsp_wire *wire, struct rsp_error *error);
/* Keeps the stub's socket full of acks for a while. Where several threads read it, that is the
 * only way to get one to the thread that waits for it. False if the link is gone. */
bool rsp_wire_flood(struct rsp_wire *wire);
/* A `c` with no spare acks, which is never sent again. A failure shows at the next read. */
void rsp_wire_send_bare_resume(struct rsp_wire *wire);
/* For a stub that is silent or out of step. It needs no memory, and ends the use of the link. */
void rsp_wire_send_last_resume(struct rsp_wire *wire);

/* Takes text in hex as console output. */
void rsp_wire_note_output(struct rsp_wire *wire, const char *digits);
void rsp_wire_clear_console(struct rsp_wire *wire);
const char *rsp_wire_console(const struct rsp_wire *wire);

/* How long so many bytes take on a serial line; otherwise 0. */
double rsp_wire_transit(const struct rsp_wire *wire, size_t size);

struct rsp_deadline rsp_deadline_in(const struct rsp_wire *wire, double seconds, double at_most);
double rsp_time_left(const struct rsp_wire *wire, const struct rsp_deadline *deadline);

/* The next packet, acknowledged, and valid until the next call. Console output and notifications
 * are skipped, and count as progress. */
enum rsp_outcome rsp_wire_receive(struct rsp_wire *wire, struct rsp_deadline *deadline,
                                  struct rsp_packet *packet, struct rsp_error *error);

#endif
