/* The stub's side of a connection: a debugger's packets, acks and interrupts. Its bytes are not
 * trusted, and any fault of the link or the framing just ends the connection. */
#ifndef RSP_RELAY_PEER_H
#define RSP_RELAY_PEER_H

#include "rsp/client.h"
#include "rsp/packet.h"

/* Starts out zeroed but for `link`. */
struct rsp_peer {
    struct rsp_link link;
    bool no_ack;
    bool gone;
    bool has_spoken;  /* it has sent a packet */
    unsigned resends; /* that are left for `output` */
    struct buffer output;
    struct rsp_decoder decoder;
    size_t input_used, input_size;
    uint8_t input[1 << 12];
};

void rsp_peer_free(struct rsp_peer *peer);

enum rsp_call { RSP_CALL_NONE, RSP_CALL_PACKET, RSP_CALL_INTERRUPT, RSP_CALL_GONE };

/* Waits at most `seconds`. A packet is acknowledged, and lasts until the next call. */
enum rsp_call rsp_peer_await(struct rsp_peer *peer, double seconds);
struct rsp_packet rsp_peer_packet(const struct rsp_peer *peer);

/* What is sent must be escaped already. */
void rsp_peer_send(struct rsp_peer *peer, const char *text, size_t size);
void rsp_peer_say(struct rsp_peer *peer, const char *text);

/* Answers the first packet with an error that GDB shows. */
void rsp_peer_refuse(struct rsp_peer *peer, const char *reason);
/* Gives it a moment to hang up first: GDB fails if it cannot acknowledge the last reply. */
void rsp_peer_linger(struct rsp_peer *peer);

#endif
