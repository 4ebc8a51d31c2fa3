#include "rsp/crowd.h"

#include "rsp/session.h"

#include <math.h>

/* Before each nudge. A stop that comes sooner spares us that. */
static const double PATIENCE_SECONDS = 0.01;

static double now(const struct rsp_client *client)
{
    const struct rsp_link *link = &client->exchange.wire.link;
    return link->now(link->context);
}

bool rsp_crowd_prepare_run(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_crowd *crowd = &client->run.crowd;
    size_t count = 0;
    crowd->may_wait &= !client->relay.active;
    /* A crowd may garble the list. */
    crowd->is_threaded |= crowd->may_wait && client->exchange.stray_stops > 0;
    crowd->has_met |= !crowd->is_nudged && client->exchange.stray_stops != crowd->strays;
    crowd->strays = client->exchange.stray_stops;
    if (crowd->may_wait && !crowd->is_threaded && !rsp_threads_read(client, &count, error))
        return false;
    crowd->is_threaded |= count > 1;
    client->exchange.may_be_crowded |= crowd->is_threaded || crowd->has_met || client->relay.active;
    crowd->has_stragglers = crowd->may_wait = crowd->may_wait && crowd->is_threaded;
    crowd->is_nudged = false;
    crowd->nudge_at = crowd->may_wait ? now(client) + PATIENCE_SECONDS : 0;
    return true;
}

bool rsp_has_crowds(const struct rsp_client *client)
{
    return client->run.crowd.is_threaded;
}

double rsp_time_to_poll(const struct rsp_client *client)
{
    const struct rsp_crowd *crowd = &client->run.crowd;
    return client->run.running && crowd->nudge_at > 0 ? crowd->nudge_at - now(client) : HUGE_VAL;
}

/* An answer shows that a thread has read the last, so another may wait too. */
void rsp_crowd_nudge(struct rsp_client *client)
{
    struct rsp_crowd *crowd = &client->run.crowd;
    struct rsp_wire *wire = &client->exchange.wire;
    if (!client->run.running || !crowd->may_wait)
        return;
    if (rsp_time_to_poll(client) <= 0) {
        crowd->nudge_at = 0;
        crowd->is_nudged |= wire->unacked == 0;
        if (wire->unacked == 0)
            rsp_wire_send_bare_resume(wire);
    } else if (crowd->nudge_at == 0 && wire->unacked == 0) {
        crowd->has_met |= crowd->is_nudged;
        crowd->nudge_at = now(client) + PATIENCE_SECONDS;
    }
}

bool rsp_crowd_take_stop(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_crowd *crowd = &client->run.crowd;
    struct rsp_exchange *exchange = &client->exchange;
    const struct rsp_stop *stop = &client->run.stop;
    struct rsp_packet reply;
    exchange->wire.acks = RSP_ACK_EACH;
    if (!client->quirks->threads_share_link || stop->kind != RSP_STOPPED)
        return true;
    crowd->repeats = crowd->was_excused ? crowd->repeats : 0;
    crowd->was_excused = false;
    bool has_points = stop->signal == RSP_SIGTRAP && rsp_may_have_breakpoints(client);
    bool was_empty = crowd->is_nudged && exchange->wire.unacked > 0;
    crowd->has_met |= (crowd->is_nudged && !was_empty) ||
                      (client->run.stepping && stop->thread != client->run.thread);
    crowd->may_wait = has_points || (crowd->may_wait && !was_empty);
    /* The repeats that a nudge has caused come ahead of any reply. */
    return (!(has_points || crowd->is_nudged) || rsp_exchange_await_others(exchange, error)) &&
           (!crowd->is_nudged || rsp_ask(client, "qC", &reply, error));
}

bool rsp_crowd_excuses_packet(struct rsp_client *client)
{
    if (client->run.crowd.is_nudged)
        client->exchange.wire.unacked = 0;
    return client->run.crowd.has_stragglers;
}

/* A trap instruction that stops a thread again where it stands is the program's own. */
bool rsp_is_stragglers_trap(struct rsp_client *client, uint64_t pc)
{
    enum { REPEAT_LIMIT = 8 };
    struct rsp_crowd *crowd = &client->run.crowd;
    crowd->repeats = pc == crowd->excused_pc ? crowd->repeats + 1 : 0;
    crowd->excused_pc = pc;
    crowd->was_excused = true;
    return crowd->has_stragglers && crowd->has_met && crowd->repeats < REPEAT_LIMIT;
}
