#include "rsp/pause.h"

#include "rsp/monitor.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <stdlib.h>
#include <string.h>

/* A pause that our connection caused has been reported by now, if this QEMU does that. */
static bool is_in_doubt(const struct rsp_client *client)
{
    return client->quirks->traits.has_own_monitor && !client->pause.is_judged &&
           client->exchange.stray_stops == 0;
}

void rsp_pause_plan_status(struct rsp_client *client, struct rsp_batch *batch)
{
    rsp_wire_clear_console(&client->exchange.wire);
    if (is_in_doubt(client))
        rsp_plan_command(batch, rsp_take_anything, NULL, "info status");
}

/* From 8.1 on, QEMU sends no stop reply that was not asked for. */
static bool reports_pauses(const char *version)
{
    char *dot;
    unsigned long major = strtoul(version, &dot, 10);
    return *dot == '.' && (major < 8 || (major == 8 && strtoul(dot + 1, NULL, 10) == 0));
}

/* The console holds "VM status: paused (prelaunch)", and the version on the next line. The pause of
 * a connection gives no reason in brackets, and neither does the monitor's `stop`. */
static bool take_verdict(struct rsp_client *client, const struct rsp_request *request,
                         struct rsp_packet reply, struct rsp_error *error)
{
    const struct rsp_wire *wire = &client->exchange.wire;
    const char *text = rsp_wire_console(wire);
    (void)request, (void)reply, (void)error;
    client->pause.is_judged = true;
    if (!rsp_scan_prefix(&text, "VM status: paused"))
        return true;
    bool is_old = reports_pauses(text + strcspn(text, "\n"));
    client->pause.is_reticent = !is_old;
    rsp_scan_prefix(&text, " (single step mode)");
    bool would_have_heard = !wire->link.baud && !wire->has_had_damage && is_old;
    client->pause.was_found = rsp_scan_prefix(&text, " (") || would_have_heard;
    return true;
}

void rsp_pause_plan_verdict(struct rsp_client *client, struct rsp_batch *batch)
{
    if (is_in_doubt(client))
        rsp_plan_command(batch, take_verdict, NULL, "info version");
}

bool rsp_was_found_halted(const struct rsp_client *client)
{
    return client->pause.was_found && client->exchange.stray_stops == 0;
}

/* Any byte pauses a running QEMU, and the request that it belongs to is lost. An interrupt is
 * answered if it does that, and ignored otherwise. */
bool rsp_check_halt(struct rsp_client *client, bool compares, enum rsp_meanwhile *meanwhile,
                    struct rsp_error *error)
{
    struct rsp_exchange *exchange = &client->exchange;
    struct rsp_pause *pause = &client->pause;
    struct rsp_packet reply;
    if (!rsp_check_stopped(client, error) || !rsp_exchange_idle(exchange, 0, error))
        return false;
    unsigned strays = exchange->stray_stops;
    if (!rsp_wire_send_break(&exchange->wire, error) ||
        !(compares ? rsp_run_command(client, "info registers -a", &reply, error)
                   : rsp_ask(client, "qAttached", &reply, error)))
        return false;
    uint64_t fingerprint = exchange->wire.console_hash;
    if (compares && exchange->wire.resends > 0) { /* QEMU repeats only its last line */
        compares = pause->has_fingerprint = false;
        rsp_forget_stop(client);
    }
    bool differs = compares && pause->has_fingerprint && fingerprint != pause->fingerprint;
    *meanwhile = exchange->stray_stops != strays           ? RSP_WAS_RESUMED
                 : differs || strays != pause->strays_seen ? RSP_HAS_CHANGED
                                                           : RSP_HAS_RESTED;
    /* What was read before the first fingerprint may be older than that. */
    if (*meanwhile != RSP_HAS_RESTED || (compares && !pause->has_fingerprint))
        rsp_forget_stop(client);
    if (*meanwhile != RSP_HAS_RESTED)
        pause->was_found = pause->has_fingerprint = false;
    if (*meanwhile == RSP_WAS_RESUMED)
        return rsp_relay_note_resumed(client, error);
    if (compares) {
        pause->has_fingerprint = true;
        pause->fingerprint = fingerprint;
    }
    return true;
}
