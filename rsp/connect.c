/* Negotiation. The order matters: QEMU 7.2 changes its `g` reply once the description has been
 * read, and on ppc64 dies of a `g` that comes earlier. */
#include "rsp/monitor.h"
#include "rsp/session.h"
#include "rsp/text.h"

enum { SMALLEST_PACKET = 32, LARGEST_PACKET = 1 << 17 };

static const char NO_ACK[] = "QStartNoAckMode";

static size_t announced_packet_size(const char *features)
{
    const char *item;
    uint64_t value;
    for (size_t size; rsp_scan_item(&features, ";", &item, &size);)
        if (rsp_scan_prefix(&item, "PacketSize=") && rsp_scan_hex(&item, &value) &&
            value >= SMALLEST_PACKET)
            return value < LARGEST_PACKET ? (size_t)value : LARGEST_PACKET;
    return 0;
}

static bool greet(struct rsp_client *client, struct rsp_error *error)
{
    if (rsp_make_offer(client, 0, error))
        return true;
    /* At the wrong rate a stub hears nothing that makes sense, and may answer in kind. */
    if (client->exchange.wire.link.baud && error->kind == RSP_PROTOCOL)
        rsp_fail(error, RSP_TIMEOUT, "no GDB stub answers");
    else if (error->kind == RSP_DISCONNECTED && !client->exchange.wire.decoder.body.data)
        rsp_fail(error, RSP_DISCONNECTED,
                 "the stub closed the connection at once, as OpenOCD does while another debugger "
                 "is connected or when it cannot reach its target");
    return false;
}

/* Every version has answered this, and nothing else does. */
static bool recognise(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_packet reply;
    client->quirks = rsp_recognise(client->features);
    if (!rsp_may_be_new_qemu(client->features))
        return true;
    if (!rsp_ask(client, "qqemu.sstepbits", &reply, error))
        return false;
    const char *text = reply.text;
    if (rsp_scan_prefix(&text, "ENABLE="))
        client->quirks = rsp_quirks_of_qemu(client->features);
    return true;
}

static bool learn_features(struct rsp_client *client, struct rsp_error *error)
{
    if (!greet(client, error) || !recognise(client, error))
        return false;
    client->packet_size = announced_packet_size(client->features);
    client->exchange.threads_share_link = client->quirks->threads_share_link;
    client->exchange.wire.leads_with_ack = client->quirks->traits.has_own_monitor;
    rsp_memory_configure(client);
    return true;
}

static bool leave_ack_mode(struct rsp_client *client, const struct rsp_opening *opening,
                           struct rsp_error *error)
{
    struct rsp_exchange *exchange = &client->exchange;
    if (exchange->wire.link.baud) /* acks are what repairs the damage, and buffers are small */
        return true;
    if (client->quirks->pipelines_negotiation && opening->command_count == 0) {
        exchange->wire.no_ack = client->owes_no_ack = true;
    } else if (rsp_supports(client, "QStartNoAckMode+")) {
        struct rsp_packet reply;
        if (!rsp_ask(client, NO_ACK, &reply, error))
            return false;
        exchange->wire.no_ack = rsp_is_ok(reply);
    }
    exchange->pipelines = exchange->wire.no_ack || client->quirks->pipelines_with_acks;
    return true;
}

static bool take_first_stop(struct rsp_client *client, const struct rsp_request *request,
                            struct rsp_packet reply, struct rsp_error *error)
{
    if (!rsp_is_stop(reply))
        return rsp_fail_reply(error, request->text, reply);
    client->run.has_had_points = rsp_tells_of_point(reply.text);
    if (client->quirks->trap_precedes_us)
        client->pause.was_found = rsp_read_stop(client, reply.text).signal == RSP_SIGTRAP;
    return rsp_take_stop(client, reply, error);
}

static void plan_prelude(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_request *request;
    if (client->owes_no_ack && (request = rsp_batch_add(batch, rsp_take_ok, NULL, "%s", NO_ACK)))
        request->acked_ahead = true;
    rsp_nonstop_plan_reset(client, batch);
    rsp_ledger_plan_reading(client, batch);
}

/* `?` is sent here and never again: it deletes the breakpoints of QEMU and kgdb. */
static void plan_opening(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_request *request;
    rsp_pause_plan_status(client, batch);
    if ((request = rsp_batch_add(batch, take_first_stop, NULL, "?")))
        request->expects_stop = true;
    rsp_pause_plan_verdict(client, batch);
    rsp_physical_plan_opening(client, batch);
    rsp_nonstop_plan_parting_signals(client, batch);
    if (client->quirks->pipelines_negotiation) {
        rsp_registers_plan_stopped(batch); /* it also parts two OKs, which would need a seal */
        rsp_plan_passing_signals(client, batch);
    }
    rsp_plan_wishes(client, batch);
    rsp_clusters_plan_next(client, batch);
}

static void plan_pause(struct rsp_client *client, struct rsp_batch *batch)
{
    rsp_pause_plan_status(client, batch);
    rsp_pause_plan_verdict(client, batch);
}

/* A command may change the machine's state, as a reset does. */
static bool send_commands(struct rsp_client *client, const struct rsp_opening *opening,
                          struct rsp_error *error)
{
    return opening->command_count == 0 ||
           (rsp_run_batch(client, plan_pause, error) && rsp_send_commands(client, opening, error));
}

/* Every process needs these, and here they cost no round trip of their own. */
static void wish_ahead(struct rsp_client *client)
{
    struct rsp_bytes auxv;
    const char *executable;
    rsp_peek_auxv(client, &auxv);
    rsp_peek_executable(client, &executable);
}

/* A probe describes its target only once it has one. */
static bool attach_probe(struct rsp_client *client, const struct rsp_opening *opening,
                         struct rsp_error *error)
{
    if (!rsp_attach_probe(client, opening, error))
        return false;
    rsp_description_begin(&client->clusters.first.description);
    return true;
}

static bool describe(struct rsp_client *client, struct rsp_cluster *cluster,
                     struct rsp_error *error)
{
    while (client->run.stop.kind == RSP_STOPPED && rsp_description_wish_core(client, cluster))
        if (!rsp_fetch(client, error))
            return false;
    return rsp_description_lay_out(&cluster->description) || rsp_fail_no_memory(error);
}

static bool examine(struct rsp_client *client, const struct rsp_opening *opening,
                    struct rsp_stop *stop, struct rsp_error *error)
{
    if (!rsp_run_batch(client, plan_prelude, error) || !rsp_ledger_expect_forks(client, error))
        return false;
    if (client->quirks->pipelines_negotiation)
        wish_ahead(client);
    rsp_description_begin(&client->clusters.first.description);
    rsp_description_wish_core(client, &client->clusters.first);
    if (!rsp_fetch_planned(client, plan_opening, error) || !rsp_clusters_attach(client, error))
        return false;
    client->pause.strays_seen = client->exchange.stray_stops;
    if (client->run.stop.kind != RSP_STOPPED && client->quirks->may_be_probe &&
        !attach_probe(client, opening, error))
        return false;
    for (struct rsp_cluster *cluster = &client->clusters.first; cluster; cluster = cluster->next)
        if (!describe(client, cluster, error))
            return false;
    return rsp_judge_first_stop(client, error) && rsp_complete_stop(client, stop, error) &&
           rsp_ledger_recover(client, error);
}

static void plan_parting(struct rsp_client *client, struct rsp_batch *batch)
{
    plan_pause(client, batch);
    struct rsp_request *request = rsp_batch_add(batch, take_first_stop, NULL, "?");
    if (request)
        request->expects_stop = true;
}

/* Connecting has halted the machine, and hanging up would leave it so. The stop reply tells in
 * which form the stub wants its `D`. A stub that has not greeted us may only be slow, and will halt
 * the machine when it gets to our connection, so it is left a resume to find. */
static void let_go(struct rsp_client *client, bool stays)
{
    struct rsp_error ignored;
    if (client->quirks->traits.is_process || rsp_was_found_halted(client))
        return;
    if (!client->exchange.marker && !client->exchange.wire.link.baud && !stays)
        rsp_wire_send_last_resume(&client->exchange.wire);
    else if (client->exchange.marker && rsp_run_batch(client, plan_parting, &ignored) &&
             !rsp_was_found_halted(client))
        rsp_detach(client, 0, 0, &(bool){false}, &ignored);
}

bool rsp_connect(struct rsp_client *client, const struct rsp_opening *opening,
                 struct rsp_stop *stop, struct rsp_error *error)
{
    if (learn_features(client, error) && leave_ack_mode(client, opening, error) &&
        send_commands(client, opening, error) && rsp_offer_symbols(client, opening, error) &&
        examine(client, opening, stop, error))
        return true;
    let_go(client, opening->stays);
    return false;
}
