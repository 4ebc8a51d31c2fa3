#include "rsp/exchange.h"

#include "rsp/failure.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

enum {
    REPLY_SECONDS = 5,
    KEEP_ALIVE_SECONDS = 60, /* the longest that signs of life can draw out one reply */
    LABOUR_SECONDS = 300,    /* gdbserver takes over half a minute to halt 16,384 threads */
    RESYNC_SECONDS = 6,
    RESYNC_TRIES = 3,
    SERIAL_RESYNC_TRIES = 8, /* there a marker is more likely lost than late */
    SERIAL_EXCHANGE = 600,   /* bytes in the longest request and its reply */
    /* So many requests fit in any socket's buffer, so we never block while the stub does. */
    WINDOW = 256,
    STRAY_STOP_LIMIT = 4096,
    /* With these ahead of it, a request still fits in one of qemu-user's reads of 256 bytes. */
    SPARE_ACKS = 128,
    BROKEN_SEAL_LIMIT = 2, /* then the stub just has some other answer to it */
};

/* Unlike the marker, this resets nothing in any stub. */
static const char SEAL[] = "vCont?", SEAL_REPLY[] = "vCont";

static const double LULL_SECONDS = 0.05, ACK_SECONDS = 0.5, CROWD_SECONDS = 1e-3;

void rsp_exchange_free(struct rsp_exchange *exchange)
{
    buffer_free(&exchange->previous_reply);
    rsp_wire_free(&exchange->wire);
}

/* qemu-user reports each thread that meets a signal, even during another's stop, and qemu-system
 * 7.2 reports the pause that connecting causes.
 *
 * All of qemu-user's stopped threads read the one socket. An idle one may take the ack that another
 * waits for, which then eats our next request, and repeats its reply for every byte of it. So from
 * here on spare acks go first, and we make sure that each request has arrived. */
static bool note_stray_stop(struct rsp_exchange *exchange, struct rsp_packet packet,
                            struct rsp_error *error)
{
    if (rsp_is_exit(packet) && !exchange->stray_exit[0])
        snprintf(exchange->stray_exit, sizeof exchange->stray_exit, "%s", packet.text);
    if (exchange->threads_share_link) {
        exchange->wire.padding = SPARE_ACKS;
        exchange->wire.may_owe_ack = exchange->may_be_crowded = true;
    }
    if (++exchange->stray_stops <= STRAY_STOP_LIMIT)
        return true;
    exchange->wire.broken = true;
    return rsp_fail(error, RSP_PROTOCOL, "the stub keeps reporting stops that nobody asked for");
}

bool rsp_exchange_await_others(struct rsp_exchange *exchange, struct rsp_error *error)
{
    exchange->wire.padding = SPARE_ACKS;
    return rsp_exchange_idle(exchange, CROWD_SECONDS, error);
}

static bool check_alive(const struct rsp_exchange *exchange, struct rsp_error *error)
{
    return !exchange->stray_exit[0] ||
           rsp_fail(error, RSP_DISCONNECTED, "the program ended while it was being examined");
}

bool rsp_exchange_idle(struct rsp_exchange *exchange, double seconds, struct rsp_error *error)
{
    struct rsp_deadline deadline = rsp_deadline_in(&exchange->wire, seconds, seconds);
    while (!exchange->stray_exit[0]) {
        struct rsp_packet packet;
        enum rsp_outcome outcome = rsp_wire_receive(&exchange->wire, &deadline, &packet, error);
        if (outcome == RSP_QUIET || outcome == RSP_FAILED)
            return outcome == RSP_QUIET;
        if (outcome == RSP_GARBLED || !rsp_is_stop(packet))
            exchange->out_of_step = true;
        else if (!note_stray_stop(exchange, packet, error))
            return false;
    }
    return true;
}

static enum rsp_outcome await_marker(struct rsp_exchange *exchange, double seconds,
                                     struct rsp_error *error)
{
    struct rsp_deadline deadline = rsp_deadline_in(&exchange->wire, seconds, seconds);
    deadline.awaits_packet = true;
    for (;;) {
        struct rsp_packet packet;
        enum rsp_outcome outcome = rsp_wire_receive(&exchange->wire, &deadline, &packet, error);
        if (outcome == RSP_QUIET || outcome == RSP_FAILED)
            return outcome;
        if (outcome == RSP_DONE && strcmp(packet.text, exchange->marker_reply) == 0)
            return RSP_DONE;
        if (outcome == RSP_DONE && rsp_is_stop(packet) && !note_stray_stop(exchange, packet, error))
            return RSP_FAILED;
    }
}

/* On a serial line no connection tells a stub that we are here, and one whose target runs heeds
 * nothing but an interrupt. Only silence calls for it, since gdbserver would remember it. */
static bool wake_stub(struct rsp_exchange *exchange, struct rsp_error *error)
{
    struct rsp_wire *wire = &exchange->wire;
    return !wire->link.baud || wire->unacked == 0 || exchange->marker ||
           rsp_wire_send_break(wire, error);
}

/* The marker may have to be repeated, since a stub that is waiting for an ack swallows it. Before
 * there is a marker, a lull has to do. */
static bool resynchronise(struct rsp_exchange *exchange, struct rsp_error *error)
{
    enum rsp_outcome outcome = exchange->marker ? RSP_QUIET : RSP_DONE;
    int tries = exchange->wire.link.baud ? SERIAL_RESYNC_TRIES : RESYNC_TRIES;
    double seconds =
        (double)RESYNC_SECONDS / tries + rsp_wire_transit(&exchange->wire, SERIAL_EXCHANGE);
    for (int i = 0; i < tries && outcome == RSP_QUIET; i++) {
        if (!rsp_wire_send(&exchange->wire, exchange->marker, error))
            return false;
        outcome = await_marker(exchange, seconds, error);
    }
    if (outcome == RSP_QUIET) {
        exchange->wire.broken = true;
        return rsp_fail(error, RSP_TIMEOUT, "the stub no longer answers");
    }
    /* Long enough for the answer to a marker that was doubled. */
    double lull = LULL_SECONDS +
                  rsp_wire_transit(&exchange->wire, exchange->wire.repeated ? SERIAL_EXCHANGE : 0);
    if (outcome == RSP_FAILED || !wake_stub(exchange, error) ||
        !rsp_exchange_idle(exchange, lull, error))
        return false;
    exchange->out_of_step = false;
    buffer_free(&exchange->previous_reply);
    return true;
}

static bool get_in_step(struct rsp_exchange *exchange, struct rsp_error *error)
{
    return check_alive(exchange, error) &&
           (!exchange->out_of_step || resynchronise(exchange, error));
}

/* Where requests get lost, waits a short while for the ack of the last. */
static enum rsp_outcome confirm_arrival(struct rsp_exchange *exchange, struct rsp_error *error)
{
    struct rsp_wire *wire = &exchange->wire;
    if (!wire->padding && !wire->link.baud)
        return RSP_DONE;
    double seconds = ACK_SECONDS + rsp_wire_transit(wire, 2 * wire->output.size);
    struct rsp_deadline deadline = rsp_deadline_in(wire, seconds, seconds);
    deadline.ends_at_ack = true;
    for (;;) {
        struct rsp_packet packet;
        enum rsp_outcome outcome = rsp_wire_receive(wire, &deadline, &packet, error);
        if (outcome == RSP_QUIET)
            return wire->unacked ? RSP_GARBLED : RSP_DONE;
        if (outcome != RSP_DONE)
            return outcome;
        if (!rsp_is_stop(packet))
            return RSP_GARBLED;
        if (!note_stray_stop(exchange, packet, error) || !check_alive(exchange, error))
            return RSP_FAILED;
    }
}

static enum rsp_outcome conclude(struct rsp_exchange *exchange, enum rsp_outcome outcome,
                                 struct rsp_error *error)
{
    exchange->out_of_step = outcome != RSP_DONE;
    exchange->upsets += outcome != RSP_DONE;
    if (outcome == RSP_GARBLED)
        rsp_fail(error, RSP_PROTOCOL,
                 "the stub's replies keep arriving damaged or doubled (bad checksums or acks)");
    return outcome;
}

/* A resume that was only slow would run twice, so it is repeated only where it can get lost. */
bool rsp_exchange_launch(struct rsp_exchange *exchange, const char *command,
                         struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_GARBLED;
    for (int i = 0; i < RSP_TRIES && outcome == RSP_GARBLED; i++) {
        if (!rsp_exchange_idle(exchange, 0, error) || !get_in_step(exchange, error) ||
            !rsp_wire_send(&exchange->wire, command, error))
            return false;
        bool may_be_lost = exchange->may_be_crowded || exchange->wire.link.baud;
        outcome =
            conclude(exchange, may_be_lost ? confirm_arrival(exchange, error) : RSP_DONE, error);
    }
    return outcome == RSP_DONE;
}

/* `later` counts the requests that were sent behind this one. */
static enum rsp_outcome await_reply(struct rsp_exchange *exchange, struct rsp_request *request,
                                    size_t later, struct rsp_error *error)
{
    struct rsp_wire *wire = &exchange->wire;
    unsigned seconds =
        request->is_laborious ? LABOUR_SECONDS : REPLY_SECONDS + exchange->crowd_seconds;
    struct rsp_deadline deadline =
        rsp_deadline_in(wire, seconds, seconds > KEEP_ALIVE_SECONDS ? seconds : KEEP_ALIVE_SECONDS);
    deadline.awaits_packet = true;
    for (;;) {
        enum rsp_outcome outcome = confirm_arrival(exchange, error);
        if (outcome == RSP_DONE)
            outcome = rsp_wire_receive(wire, &deadline, &request->reply, error);
        if (outcome == RSP_QUIET && wire->link.baud) /* the ack may have been noise */
            return RSP_GARBLED;
        if (outcome == RSP_QUIET && wire->decoder.lacked_memory) {
            rsp_fail_no_memory(error);
            return RSP_FAILED;
        }
        if (outcome == RSP_QUIET) {
            rsp_fail(error, RSP_TIMEOUT, "the stub did not answer '%.*s' within %u seconds",
                     (int)strcspn(request->text, ":"), request->text, seconds);
            return RSP_FAILED;
        }
        if (outcome != RSP_DONE)
            return outcome;
        /* What comes ahead of the request's ack is an old reply. */
        if (request->expects_stop || !rsp_is_stop(request->reply))
            return wire->stub_acks && wire->unacked > later ? RSP_GARBLED : RSP_DONE;
        if (!note_stray_stop(exchange, request->reply, error) || !check_alive(exchange, error))
            return RSP_FAILED;
    }
}

void rsp_exchange_note_stop(struct rsp_exchange *exchange)
{
    exchange->owes_seal = false;
    buffer_free(&exchange->previous_reply);
}

static bool keep_reply(struct rsp_exchange *exchange, struct rsp_packet *reply, struct arena *arena,
                       struct rsp_error *error)
{
    struct buffer *previous = &exchange->previous_reply;
    if (previous->data && previous->size == reply->size &&
        memcmp(previous->data, reply->text, reply->size) == 0)
        exchange->owes_seal = true;
    previous->size = 0;
    reply->text = arena_copy(arena, reply->text, reply->size);
    return (reply->text && buffer_add(previous, reply->text, reply->size)) ||
           rsp_fail_no_memory(error);
}

/* A serial line doubles nothing, and what a stub repeats there comes without an ack. */
static bool can_seal(const struct rsp_exchange *exchange)
{
    return !exchange->wire.link.baud && exchange->broken_seals < BROKEN_SEAL_LIMIT;
}

static enum rsp_outcome await_seal(struct rsp_exchange *exchange, struct arena *arena,
                                   struct rsp_error *error)
{
    struct rsp_request seal = {.text = SEAL};
    enum rsp_outcome outcome = await_reply(exchange, &seal, 0, error);
    if (outcome != RSP_DONE)
        return outcome;
    if (!keep_reply(exchange, &seal.reply, arena, error))
        return RSP_FAILED;
    const char *text = seal.reply.text;
    bool is_full = rsp_scan_prefix(&text, SEAL_REPLY);
    if (!is_full && (exchange->knows_seal || seal.reply.size > 0)) {
        exchange->broken_seals++;
        return RSP_GARBLED;
    }
    exchange->knows_seal = is_full;
    exchange->owes_seal = false;
    exchange->broken_seals = 0;
    return RSP_DONE;
}

static bool queue_window(struct rsp_wire *wire, const struct rsp_request *requests, size_t count,
                         struct rsp_error *error)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = requests[i].size ? requests[i].size : strlen(requests[i].text);
        if (!rsp_wire_queue(wire, requests[i].text, size, error) ||
            (requests[i].acked_ahead && !rsp_wire_queue_ack(wire, error)))
            return false;
    }
    return true;
}

static enum rsp_outcome run_window(struct rsp_exchange *exchange, struct rsp_request *requests,
                                   size_t count, bool sealed, struct arena *arena,
                                   struct rsp_error *error)
{
    struct rsp_wire *wire = &exchange->wire;
    wire->needs_all_acked = count > 0 && requests[0].ends_at_ack;
    if (!queue_window(wire, requests, count, error) ||
        (sealed && !rsp_wire_queue(wire, SEAL, strlen(SEAL), error)) ||
        !rsp_wire_flush(wire, error))
        return RSP_FAILED;
    for (size_t i = 0; i < count; i++) {
        enum rsp_outcome outcome =
            await_reply(exchange, &requests[i], count - 1 - i + sealed, error);
        if (outcome != RSP_DONE)
            return outcome;
        if (!keep_reply(exchange, &requests[i].reply, arena, error))
            return RSP_FAILED;
    }
    enum rsp_outcome outcome = sealed ? await_seal(exchange, arena, error) : RSP_DONE;
    if (outcome != RSP_DONE)
        return outcome;
    /* Look for a surplus. A hang-up takes nothing from replies that are complete. */
    struct rsp_error ignored;
    rsp_exchange_idle(exchange, 0, &ignored);
    return exchange->out_of_step ? RSP_GARBLED : RSP_DONE;
}

/* On a serial line damage is normal, and a long batch would never get through in one piece. */
static enum rsp_outcome run_on_serial(struct rsp_exchange *exchange, struct rsp_request *request,
                                      struct arena *arena, struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_GARBLED;
    for (int i = 0; i < (request->stands_alone ? RSP_TRIES : 1) && outcome == RSP_GARBLED; i++) {
        if (!get_in_step(exchange, error))
            return RSP_FAILED;
        outcome = conclude(exchange, run_window(exchange, request, 1, false, arena, error), error);
    }
    /* A second reply would come with an ack of its own, and pass for that of the next request. */
    exchange->out_of_step = exchange->out_of_step || exchange->wire.repeated;
    return outcome;
}

/* Reads ahead are often answered alike, with zeros or errors, so their seal leaves with them. */
static bool expects_twins(const struct rsp_request *requests, size_t count)
{
    return count > 2 && requests[count - 1].stands_alone && requests[count - 2].stands_alone;
}

/* A lone OK carries no data, and after that of `D` nothing may be sent. Its seal can wait. */
static bool is_seal_due(const struct rsp_exchange *exchange, const struct rsp_request *requests,
                        size_t count)
{
    return exchange->owes_seal && can_seal(exchange) &&
           !(count == 1 && rsp_is_ok(requests[0].reply));
}

enum rsp_outcome rsp_exchange_run(struct rsp_exchange *exchange, struct rsp_request *requests,
                                  size_t count, struct arena *arena, struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_DONE;
    if (exchange->wire.link.baud) {
        for (size_t i = 0; i < count && outcome == RSP_DONE; i++)
            outcome = run_on_serial(exchange, &requests[i], arena, error);
        return outcome;
    }
    if (!get_in_step(exchange, error))
        return RSP_FAILED;
    size_t window = exchange->pipelines ? WINDOW : 1;
    for (size_t done = 0; done < count && outcome == RSP_DONE; done += window) {
        size_t part = count - done < window ? count - done : window;
        bool sealed = can_seal(exchange) && expects_twins(requests + done, part);
        outcome = run_window(exchange, requests + done, part, sealed, arena, error);
    }
    if (outcome == RSP_DONE && is_seal_due(exchange, requests, count))
        outcome = run_window(exchange, NULL, 0, true, arena, error);
    return conclude(exchange, outcome, error);
}
