#include "rsp/wire.h"

#include "rsp/failure.h"
#include "rsp/text.h"

#include <string.h>

enum { RESEND_LIMIT = 3, BITS_PER_BYTE = 10, CONSOLE_LIMIT = 8192, FLOOD_LIMIT = 4096 };

/* Longer than a USB adapter holds bytes back. */
static const double PAUSE_SECONDS = 0.2;
/* Long enough for a thread to get a processor on a busy host. */
static const double FLOOD_SECONDS = 0.03;

void rsp_wire_free(struct rsp_wire *wire)
{
    buffer_free(&wire->notice);
    buffer_free(&wire->console);
    buffer_free(&wire->output);
    buffer_free(&wire->decoder.body);
}

static void log_packet(const struct rsp_wire *wire, bool sent, const char *text, size_t size)
{
    if (wire->link.log)
        wire->link.log(wire->link.context, sent, (const uint8_t *)text, size);
}

static bool hang_up(struct rsp_wire *wire, struct rsp_error *error)
{
    wire->broken = true;
    return rsp_fail(error, RSP_DISCONNECTED, "the stub closed the connection%s",
                    wire->decoder.place == RSP_BETWEEN ? "" : " in the middle of a reply");
}

static bool put(struct rsp_wire *wire, const void *bytes, size_t size)
{
    wire->stats.bytes += size;
    return !wire->broken && wire->link.send(wire->link.context, bytes, size);
}

static bool drop_queue(struct rsp_wire *wire, struct rsp_error *error)
{
    wire->queued = wire->last_count = 0;
    return rsp_fail_no_memory(error);
}

bool rsp_wire_queue(struct rsp_wire *wire, const char *text, size_t size, struct rsp_error *error)
{
    if (wire->queued++ == 0)
        wire->output.size = 0;
    while (wire->output.size < wire->padding + wire->leads_with_ack + wire->has_ack_due)
        if (!rsp_wire_queue_ack(wire, error))
            return false;
    if (!rsp_encode_bytes(&wire->output, text, size))
        return drop_queue(wire, error);
    log_packet(wire, true, text, size);
    return true;
}

bool rsp_wire_queue_ack(struct rsp_wire *wire, struct rsp_error *error)
{
    return buffer_add(&wire->output, "+", 1) || drop_queue(wire, error);
}

static bool send_output(struct rsp_wire *wire)
{
    return (!(wire->may_owe_ack && wire->needs_all_acked) || rsp_wire_flood(wire)) &&
           put(wire, wire->output.data, wire->output.size);
}

bool rsp_wire_flush(struct rsp_wire *wire, struct rsp_error *error)
{
    wire->stats.packets += wire->queued;
    wire->stats.round_trips++;
    wire->last_count = wire->queued;
    wire->unacked = wire->no_ack ? 0 : wire->queued;
    wire->queued = 0;
    wire->resends = 0;
    wire->repeated = wire->has_debris = wire->has_ack_due = false;
    return send_output(wire) || hang_up(wire, error);
}

bool rsp_wire_send(struct rsp_wire *wire, const char *text, struct rsp_error *error)
{
    return rsp_wire_queue(wire, text, strlen(text), error) && rsp_wire_flush(wire, error);
}

bool rsp_wire_send_break(struct rsp_wire *wire, struct rsp_error *error)
{
    log_packet(wire, true, "\x03", 1);
    const char *bytes = wire->has_ack_due ? "+\x03" : "\x03";
    wire->has_ack_due = false;
    return put(wire, bytes, strlen(bytes)) || hang_up(wire, error);
}

void rsp_wire_send_bare_resume(struct rsp_wire *wire)
{
    static const char resume[] = "$c#63";
    log_packet(wire, true, "c", 1);
    wire->stats.packets++;
    wire->unacked = 1;
    wire->last_count = 0;
    wire->acks = RSP_ACK_NEXT;
    put(wire, resume, strlen(resume));
}

void rsp_wire_send_last_resume(struct rsp_wire *wire)
{
    /* QEMU may want an ack, and a packet that was cut short needs an end. */
    static const char resume[] = "+#00$c#63";
    log_packet(wire, true, "c", 1);
    /* Also on a link that counts as broken because our owner would wait no longer. */
    wire->link.send(wire->link.context, (const uint8_t *)resume, strlen(resume));
    wire->broken = true; /* to QEMU even an ack would now be an interrupt */
}

double rsp_wire_transit(const struct rsp_wire *wire, size_t size)
{
    return wire->link.baud ? (double)size * BITS_PER_BYTE / wire->link.baud : 0;
}

static double now(const struct rsp_wire *wire)
{
    return wire->link.now(wire->link.context);
}

bool rsp_wire_flood(struct rsp_wire *wire)
{
    char acks[4096];
    memset(acks, '+', sizeof acks);
    double end = now(wire) + FLOOD_SECONDS;
    for (int i = 0; i < FLOOD_LIMIT && now(wire) < end; i++)
        if (!put(wire, acks, sizeof acks))
            return false;
    wire->may_owe_ack = false;
    return true;
}

struct rsp_deadline rsp_deadline_in(const struct rsp_wire *wire, double seconds, double at_most)
{
    double start = now(wire);
    return (struct rsp_deadline){
        .until = start + seconds, .renewal = seconds, .latest = start + at_most};
}

double rsp_time_left(const struct rsp_wire *wire, const struct rsp_deadline *deadline)
{
    return deadline->until - now(wire);
}

static void renew(const struct rsp_wire *wire, struct rsp_deadline *deadline)
{
    double until = now(wire) + deadline->renewal;
    deadline->until = until < deadline->latest ? until : deadline->latest;
}

/* Gives RSP_GARBLED for the pause that follows a packet which has lost its '$' or its '#'. */
static enum rsp_outcome refill(struct rsp_wire *wire, struct rsp_deadline *deadline,
                               struct rsp_error *error)
{
    double left = rsp_time_left(wire, deadline);
    if (left <= 0 && deadline->polled)
        return RSP_QUIET;
    deadline->polled = true;
    bool suspects =
        wire->link.baud && wire->has_debris && deadline->awaits_packet && left > PAUSE_SECONDS;
    if (suspects)
        left = PAUSE_SECONDS;
    size_t size = 0;
    enum rsp_arrival arrival = RSP_CLOSED;
    if (!wire->broken)
        arrival = wire->link.receive(wire->link.context, wire->input, sizeof wire->input, &size,
                                     left > 0 ? left : 0);
    if (arrival == RSP_SILENCE)
        return suspects ? RSP_GARBLED : RSP_QUIET;
    if (arrival == RSP_CLOSED) {
        hang_up(wire, error);
        return RSP_FAILED;
    }
    wire->input_used = 0;
    wire->input_size = size;
    wire->stats.bytes += size;
    return RSP_DONE;
}

/* A stub can repeat only its last packet, and we cannot tell which of several it refused. */
static bool may_resend(struct rsp_wire *wire)
{
    return !wire->no_ack && wire->last_count == 1 && wire->resends++ < RESEND_LIMIT;
}

/* With no memory for it, the text just ends early. */
void rsp_wire_note_output(struct rsp_wire *wire, const char *digits)
{
    bool has_room = true;
    for (uint8_t byte; rsp_decode_hex(digits, &byte, 1); digits += 2) {
        wire->console_hash = (wire->console_hash ^ byte) * UINT64_C(0x100000001b3);
        if (byte && has_room && wire->console.size < CONSOLE_LIMIT)
            has_room = buffer_add(&wire->console, &byte, 1);
    }
}

void rsp_wire_clear_console(struct rsp_wire *wire)
{
    wire->console.size = 0;
    wire->console_hash = 0;
}

const char *rsp_wire_console(const struct rsp_wire *wire)
{
    return wire->console.size ? wire->console.data : "";
}

static void note_notification(struct rsp_wire *wire, const char *text)
{
    if (!rsp_scan_prefix(&text, "Stop:"))
        return;
    wire->notified = true;
    wire->notice.size = 0;
    buffer_add(&wire->notice, text, strlen(text)); /* if this fails, it counts as damaged */
}

static void acknowledge(struct rsp_wire *wire)
{
    wire->has_ack_due = wire->leads_with_ack;
    if (!wire->has_ack_due)
        put(wire, "+", 1);
}

/* Gives RSP_QUIET for a token that leaves nothing to report. A write that fails here is ignored:
 * the stub's last words still count, and the next read notices that it has gone. */
static enum rsp_outcome take_token(struct rsp_wire *wire, enum rsp_token token,
                                   struct rsp_deadline *deadline, struct rsp_error *error)
{
    struct rsp_packet packet = rsp_decoded(&wire->decoder);
    wire->has_debris = token == RSP_TOKEN_NONE;
    wire->has_had_damage |= token == RSP_TOKEN_CORRUPT || wire->decoder.was_cut_short;
    switch (token) {
    case RSP_TOKEN_NONE:
        if (wire->decoder.place != RSP_BETWEEN) /* a long reply on a slow link */
            renew(wire, deadline);
        return RSP_QUIET;
    case RSP_TOKEN_ACK:
        wire->stub_acks = true;
        wire->unacked -= wire->unacked > 0;
        return RSP_QUIET;
    case RSP_TOKEN_NAK:
        if (wire->unacked == 0)
            return RSP_QUIET;
        wire->may_owe_ack = wire->padding > 0;
        if (!may_resend(wire))
            return RSP_GARBLED;
        wire->repeated = true; /* the '-' may have been noise */
        send_output(wire);
        return RSP_QUIET;
    case RSP_TOKEN_CORRUPT:
        if (may_resend(wire)) {
            put(wire, "-", 1);
            return RSP_QUIET;
        }
        if (!wire->no_ack) /* or the stub would wait for ever */
            put(wire, "+", 1);
        return RSP_GARBLED;
    case RSP_TOKEN_CORRUPT_NOTIFICATION:
        wire->notified = wire->has_debris = true;
        return RSP_QUIET;
    case RSP_TOKEN_PACKET:
    case RSP_TOKEN_NOTIFICATION:
        log_packet(wire, false, packet.text, packet.size);
        if (token == RSP_TOKEN_PACKET && !wire->no_ack &&
            (wire->acks != RSP_ACK_NO_REPEAT || rsp_is_stop(packet)))
            acknowledge(wire);
        wire->acks = wire->acks == RSP_ACK_EACH ? RSP_ACK_EACH : RSP_ACK_NO_REPEAT;
        if (token == RSP_TOKEN_PACKET && !rsp_is_output(packet))
            return RSP_DONE;
        if (token == RSP_TOKEN_PACKET && wire->on_output)
            wire->on_output(wire->output_context, packet);
        if (token == RSP_TOKEN_PACKET)
            rsp_wire_note_output(wire, packet.text + 1);
        else
            note_notification(wire, packet.text);
        renew(wire, deadline);
        return RSP_QUIET;
    case RSP_TOKEN_OVERSIZE:
        rsp_fail(error, RSP_PROTOCOL, "the stub sent a packet of more than %d bytes",
                 RSP_PACKET_LIMIT);
        break;
    }
    wire->broken = true; /* the rest of the packet would pass for acks and other packets */
    wire->input_used = wire->input_size;
    return RSP_FAILED;
}

enum rsp_outcome rsp_wire_receive(struct rsp_wire *wire, struct rsp_deadline *deadline,
                                  struct rsp_packet *packet, struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_QUIET;
    while (outcome == RSP_QUIET) {
        if ((deadline->ends_at_ack && wire->unacked == 0) ||
            (deadline->ends_at_notice && wire->notified))
            return RSP_QUIET;
        outcome = wire->input_used == wire->input_size ? refill(wire, deadline, error) : RSP_DONE;
        if (outcome == RSP_GARBLED) {
            wire->decoder.place = RSP_BETWEEN;
            wire->repeated = true; /* it may have been noise, ahead of a slow reply */
            outcome = take_token(wire, RSP_TOKEN_CORRUPT, deadline, error);
            continue;
        }
        if (outcome != RSP_DONE)
            return outcome;
        const uint8_t *next = wire->input + wire->input_used;
        enum rsp_token token = rsp_decode(&wire->decoder, &next, wire->input + wire->input_size);
        wire->input_used = (size_t)(next - wire->input);
        outcome = take_token(wire, token, deadline, error);
    }
    *packet = rsp_decoded(&wire->decoder);
    return outcome;
}
