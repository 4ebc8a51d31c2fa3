#include "rsp/relay/peer.h"

#include <stdio.h>
#include <string.h>

enum { RESEND_LIMIT = 3, INTERRUPT = 0x03 };

static const double PARTING_SECONDS = 1;

void rsp_peer_free(struct rsp_peer *peer)
{
    buffer_free(&peer->output);
    buffer_free(&peer->decoder.body);
}

static void put(struct rsp_peer *peer, const void *bytes, size_t size)
{
    if (!peer->gone && !peer->link.send(peer->link.context, bytes, size))
        peer->gone = true;
}

void rsp_peer_send(struct rsp_peer *peer, const char *text, size_t size)
{
    peer->output.size = 0;
    peer->gone |= !rsp_encode_bytes(&peer->output, text, size);
    peer->resends = peer->no_ack ? 0 : RESEND_LIMIT;
    put(peer, peer->output.data, peer->output.size);
}

void rsp_peer_say(struct rsp_peer *peer, const char *text)
{
    rsp_peer_send(peer, text, strlen(text));
}

struct rsp_packet rsp_peer_packet(const struct rsp_peer *peer)
{
    return rsp_decoded(&peer->decoder);
}

static enum rsp_call take_token(struct rsp_peer *peer, enum rsp_token token)
{
    switch (token) {
    case RSP_TOKEN_PACKET:
        peer->has_spoken = true;
        peer->resends = 0;
        if (!peer->no_ack)
            put(peer, "+", 1);
        return RSP_CALL_PACKET;
    case RSP_TOKEN_CORRUPT:
        peer->gone |= peer->no_ack; /* there is no way to ask for it again */
        put(peer, "-", 1);
        break;
    case RSP_TOKEN_NAK:
        if (peer->resends > 0) {
            peer->resends--;
            put(peer, peer->output.data, peer->output.size);
        }
        break;
    case RSP_TOKEN_OVERSIZE:
        peer->gone = true;
        break;
    case RSP_TOKEN_ACK:
        peer->resends = 0;
        break;
    case RSP_TOKEN_NONE:
    case RSP_TOKEN_NOTIFICATION:
    case RSP_TOKEN_CORRUPT_NOTIFICATION:
        break;
    }
    return RSP_CALL_NONE;
}

static enum rsp_call take_input(struct rsp_peer *peer)
{
    const uint8_t *next = peer->input + peer->input_used, *end = peer->input + peer->input_size;
    if (peer->decoder.place == RSP_BETWEEN) {
        if (*next == INTERRUPT) {
            peer->input_used++;
            return peer->has_spoken ? RSP_CALL_INTERRUPT : RSP_CALL_NONE;
        }
        /* A web page can post packets to a loopback port, but only behind HTTP headers. */
        peer->gone |= !peer->has_spoken && *next != '+' && *next != '-' && *next != '$';
        end = next + 1;
    }
    enum rsp_token token = rsp_decode(&peer->decoder, &next, end);
    peer->input_used = (size_t)(next - peer->input);
    return take_token(peer, token);
}

enum rsp_call rsp_peer_await(struct rsp_peer *peer, double seconds)
{
    const struct rsp_link *link = &peer->link;
    double deadline = link->now(link->context) + seconds;
    enum rsp_call call = RSP_CALL_NONE;
    while (call == RSP_CALL_NONE && !peer->gone) {
        if (peer->input_used < peer->input_size) {
            call = take_input(peer);
            continue;
        }
        double left = deadline - link->now(link->context);
        peer->input_used = peer->input_size = 0;
        enum rsp_arrival arrival = RSP_SILENCE;
        if (left > 0)
            arrival = link->receive(link->context, peer->input, sizeof peer->input,
                                    &peer->input_size, left);
        if (arrival == RSP_SILENCE)
            break;
        peer->gone |= arrival == RSP_CLOSED;
    }
    return peer->gone ? RSP_CALL_GONE : call;
}

void rsp_peer_refuse(struct rsp_peer *peer, const char *reason)
{
    char text[256];
    snprintf(text, sizeof text, "E.%s", reason);
    for (char *special = text; (special = strpbrk(special, "$#*}"));)
        *special = '?';
    rsp_peer_say(peer, text);
}

void rsp_peer_linger(struct rsp_peer *peer)
{
    rsp_peer_await(peer, PARTING_SECONDS);
}
