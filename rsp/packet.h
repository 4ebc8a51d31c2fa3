/* The framing of packets: "$body#checksum", run-length coding and escapes. */
#ifndef RSP_PACKET_H
#define RSP_PACKET_H

#include "unwind/buffer.h"

enum { RSP_PACKET_LIMIT = 1 << 20 };

/* A packet's body, with runs expanded. A NUL follows it, and binary data may hold more. */
struct rsp_packet {
    char *text;
    size_t size;
};

enum rsp_token {
    RSP_TOKEN_NONE, /* more bytes are needed */
    RSP_TOKEN_ACK,
    RSP_TOKEN_NAK,
    RSP_TOKEN_PACKET,
    RSP_TOKEN_NOTIFICATION, /* a '%' frame, which takes no ack */
    RSP_TOKEN_CORRUPT,      /* a wrong checksum, a run of nothing, or no memory to hold it */
    RSP_TOKEN_CORRUPT_NOTIFICATION,
    RSP_TOKEN_OVERSIZE,
};

/* Starts out zeroed. The owner frees `body`. */
struct rsp_decoder {
    enum { RSP_BETWEEN, RSP_IN_BODY, RSP_IN_RUN, RSP_IN_SUM_HIGH, RSP_IN_SUM_LOW } place;
    bool is_notification;
    bool corrupt;
    bool was_cut_short; /* some packet so far */
    bool lacked_memory; /* for the latest packet */
    uint8_t sum;
    struct buffer body;
};

/* Consumes bytes from `*next` up to `end`, or until they complete a token. */
enum rsp_token rsp_decode(struct rsp_decoder *decoder, const uint8_t **next, const uint8_t *end);

/* The packet or notification just decoded, until the decoder is fed again. */
struct rsp_packet rsp_decoded(const struct rsp_decoder *decoder);

/* Appends a frame around `text`, which must be escaped already. False when out of memory. */
bool rsp_encode_bytes(struct buffer *output, const char *text, size_t size);

/* Undoes the escapes of binary data in place. False if it ends in the middle of one. */
bool rsp_unescape(struct rsp_packet *packet);

bool rsp_is_ok(struct rsp_packet packet);
bool rsp_is_error(struct rsp_packet packet);
bool rsp_is_output(struct rsp_packet packet);
bool rsp_is_stop(struct rsp_packet packet); /* an exit too */
bool rsp_is_exit(struct rsp_packet packet);

#endif
