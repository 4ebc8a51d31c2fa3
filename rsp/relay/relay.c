/* A debugger's visit, and which of its packets is served how. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <string.h>

/* What a stub that names no packet size is trusted with: a `G` of any processor's registers. */
enum { DEFAULT_PACKET_SIZE = 4096 };

static const double SYMBOL_SECONDS = 10;

static void pass_output(void *context, struct rsp_packet packet)
{
    struct rsp_client *client = context;
    const struct rsp_relay *relay = &client->relay;
    if (relay->peer && (relay->takes_output || (relay->awaits_stop && !relay->awaits_file)))
        rsp_relay_pass_on(client, packet);
}

bool rsp_relay_begin(struct rsp_client *client, struct rsp_peer *peer, bool shows_signal,
                     struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    if (!rsp_relay_clear_settings(client, error))
        return false;
    relay->active = true;
    relay->peer = peer;
    relay->knows_processes = relay->knows_swbreak = relay->knows_hwbreak = false;
    relay->steps = false;
    relay->run_selection[0] = '\0';
    memcpy(relay->its_signal, shows_signal ? relay->stop_signal : "05", sizeof relay->its_signal);
    rsp_relay_select_stopped(client);
    relay->packets_seen = 0;
    client->exchange.wire.on_output = pass_output;
    client->exchange.wire.output_context = client;
    return true;
}

void rsp_relay_drop_peer(struct rsp_client *client)
{
    client->relay.peer = NULL;
    client->relay.awaits_stop = false;
}

bool rsp_relay_end(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    rsp_relay_drop_peer(client);
    relay->active = relay->steps = false;
    relay->command.size = 0;
    client->physical.debugger = RSP_VIRTUAL;
    bool cleared = rsp_relay_clear_points(client, error);
    return rsp_relay_clear_settings(client, error) && cleared;
}

void rsp_relay_free(struct rsp_relay *relay)
{
    buffer_free(&relay->command);
    buffer_free(&relay->again);
    buffer_free(&relay->stop_reply);
    buffer_free(&relay->points);
    buffer_free(&relay->symbol);
}

static bool decline(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    (void)request, (void)error;
    return rsp_relay_answer(client, "");
}

/* So that a debugger which quits detaches, rather than asking to kill. */
static bool claim_attached(struct rsp_client *client, struct rsp_packet request,
                           struct rsp_error *error)
{
    (void)request, (void)error;
    return rsp_relay_answer(client, "1");
}

static bool leave(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    (void)error;
    client->relay.effect = request.text[0] == 'D' ? RSP_EFFECT_DETACH : RSP_EFFECT_KILL;
    return true;
}

void rsp_relay_part(struct rsp_peer *peer)
{
    rsp_peer_say(peer, rsp_peer_packet(peer).text[0] == 'k' ? "X09" : "OK");
}

/* The first row whose prefix fits counts. What no row knows is declined, since it might change the
 * stub's mode or its program under us: non-stop, extended mode, tracing, physical addresses. */
static const struct service {
    const char *prefix;
    rsp_service *serve;
} services[] = {
    {"?", rsp_relay_tell_stop},
    {"D", leave},
    {"k", leave},
    {"vKill;", leave},
    {"qAttached", claim_attached},

    {"qSupported", rsp_relay_negotiate},
    {"QStartNoAckMode", rsp_relay_stop_acks},
    {"Qqemu.PhyMemMode:", rsp_relay_choose_addressing},
    {"QPassSignals:", rsp_relay_pass_signals},
    {"QCatchSyscalls:", rsp_relay_catch_syscalls},

    {"vCont?", rsp_relay_read},
    {"vCont;", rsp_relay_resume},
    {"c", rsp_relay_resume},
    {"C", rsp_relay_resume},
    {"s", rsp_relay_resume},
    {"S", rsp_relay_resume},
    {"bc", rsp_relay_resume},
    {"bs", rsp_relay_resume},
    {"F", rsp_relay_answer_file},
    {"Z", rsp_relay_insert_point},
    {"z", rsp_relay_remove_point},

    {"Hg", rsp_relay_select},
    {"Hc", rsp_relay_select},
    {"qCRC:", rsp_relay_read},
    {"qC", rsp_relay_name_current},
    {"qfThreadInfo", rsp_relay_list_threads},
    {"qsThreadInfo", rsp_relay_list_threads},

    {"G", rsp_relay_write},
    {"P", rsp_relay_write},
    {"M", rsp_relay_write},
    {"X", rsp_relay_write},
    {"_M", rsp_relay_write},
    {"_m", rsp_relay_write},
    {"vFlash", rsp_relay_write},
    {"QRestoreRegisterState", rsp_relay_write},
    {"qRcmd,", rsp_relay_run_monitor},
    {"qSymbol:", rsp_relay_look_up},
    {"vFile:", rsp_relay_act},
    {"QSaveRegisterState", rsp_relay_act},

    {"m", rsp_relay_read_memory},
    {"x", rsp_relay_read_memory},
    {"g", rsp_relay_read},
    {"p", rsp_relay_read},
    {"T", rsp_relay_read},
    {"j", rsp_relay_read},
    {"qThread", rsp_relay_read},
    {"qXfer:exec-file:read::", rsp_relay_name_program},
    {"qT", decline},
    {"q", rsp_relay_read},
    {"", decline},
};

static rsp_service *service_for(struct rsp_packet request)
{
    const struct service *service = services;
    while (strncmp(request.text, service->prefix, strlen(service->prefix)) != 0)
        service++;
    return service->serve;
}

static bool serve(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    struct rsp_packet request = rsp_peer_packet(relay->peer);
    rsp_service *service = service_for(request);
    bool served;
    if (request.size > (client->packet_size ? client->packet_size : DEFAULT_PACKET_SIZE))
        served = rsp_fail(error, RSP_LIMIT, "the debugger's packet is too long for the stub");
    else
        served = (service == leave || rsp_check_stopped(client, error)) &&
                 service(client, request, error);
    if (!served)
        rsp_relay_answer(client, "E01");
    return served;
}

/* While gdbserver waits for a symbol it takes nothing else but reads of memory and files. */
static bool helps_with_symbol(struct rsp_packet request)
{
    rsp_service *service = service_for(request);
    return service == rsp_relay_look_up || service == rsp_relay_read_memory ||
           service == rsp_relay_act;
}

/* Keeps the client's own requests out until the stub has no more questions. */
static bool finish_symbols(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_peer *peer = client->relay.peer;
    double deadline = peer->link.now(peer->link.context) + SYMBOL_SECONDS;
    while (client->relay.symbol.size > 0) {
        enum rsp_call call = rsp_peer_await(peer, deadline - peer->link.now(peer->link.context));
        bool has_packet = call == RSP_CALL_PACKET;
        if (!has_packet || !helps_with_symbol(rsp_peer_packet(peer)))
            rsp_relay_decline_symbols(client, error);
        if ((has_packet && !serve(client, error)) || rsp_broken(client))
            return rsp_relay_decline_symbols(client, error) && !rsp_broken(client);
    }
    return true;
}

bool rsp_relay_serve(struct rsp_client *client, enum rsp_effect *effect, struct rsp_error *error)
{
    client->relay.effect = RSP_EFFECT_NONE;
    bool served = serve(client, error) && finish_symbols(client, error);
    *effect = client->relay.effect;
    return served;
}
