#include "rsp/monitor.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SMALLEST_BUFFER = 400, SYMBOL_LIMIT = 512, NAME_LIMIT = 200 };

char *rsp_spell_command(struct rsp_arena *arena, const char *command)
{
    static const char prefix[] = "qRcmd,";
    char *text = rsp_arena_take(arena, sizeof prefix + 2 * strlen(command));
    if (!text)
        return NULL;
    for (char *next = stpcpy(text, prefix); *command; next += 2)
        snprintf(next, 3, "%02x", (unsigned char)*command++);
    return text;
}

/* It is sent once, since it may do anything. What it prints is left in the wire's `remarks`. */
static bool run_command(struct rsp_client *client, const char *command, struct rsp_packet *reply,
                        struct rsp_error *error)
{
    rsp_arena_free(&client->last_reply);
    struct rsp_request request = {.text = rsp_spell_command(&client->last_reply, command)};
    if (!request.text)
        return rsp_fail_no_memory(error);
    if (strlen(request.text) + sizeof "$#00" >
        (client->packet_size ? client->packet_size : SMALLEST_BUFFER))
        return rsp_fail(error, RSP_LIMIT, "the command '%.40s...' is too long for the stub",
                        command);
    client->exchange.wire.remarks[0] = '\0';
    enum rsp_outcome outcome =
        rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error);
    *reply = request.reply;
    return outcome == RSP_DONE;
}

bool rsp_send_commands(struct rsp_client *client, const struct rsp_opening *opening,
                       struct rsp_error *error)
{
    for (size_t i = 0; i < opening->command_count; i++) {
        const char *command = opening->commands[i], *remarks = client->exchange.wire.remarks;
        struct rsp_packet reply = {0};
        if (!run_command(client, command, &reply, error))
            return false;
        if (reply.size == 0 || rsp_is_error(reply))
            return rsp_fail(error, reply.size ? RSP_REFUSED : RSP_UNSUPPORTED,
                            "the stub %s the monitor command '%.60s'%s%s",
                            reply.size ? "refused" : "does not know", command, *remarks ? ": " : "",
                            remarks);
    }
    return true;
}

bool rsp_offer_symbols(struct rsp_client *client, const struct rsp_opening *opening,
                       struct rsp_error *error)
{
    char request[2 * NAME_LIMIT + 32] = "qSymbol::";
    if (!client->quirks->wants_symbols || !opening->find_symbol)
        return true;
    for (int i = 0; i < SYMBOL_LIMIT; i++) {
        struct rsp_packet reply;
        if (!rsp_ask(client, request, &reply, error))
            return false;
        const char *digits = reply.text;
        char name[NAME_LIMIT + 1] = "", value[17] = "";
        if (!rsp_scan_prefix(&digits, "qSymbol:"))
            return true;
        size_t size = strlen(digits);
        if (size % 2 || size / 2 > NAME_LIMIT || !rsp_decode_hex(digits, (uint8_t *)name, size / 2))
            return rsp_fail_reply(error, "qSymbol", reply);
        uint64_t address;
        if (opening->find_symbol(opening->context, name, &address))
            snprintf(value, sizeof value, "%" PRIx64, address);
        snprintf(request, sizeof request, "qSymbol:%s:%s", value, digits);
    }
    return rsp_fail(error, RSP_LIMIT, "the stub asks for more than %d symbols", SYMBOL_LIMIT);
}

static bool user_has_scanned(const struct rsp_opening *opening)
{
    for (size_t i = 0; i < opening->command_count; i++)
        if (strstr(opening->commands[i], "_scan"))
            return true;
    return false;
}

static bool take_attachment(struct rsp_client *client, const struct rsp_request *request,
                            struct rsp_packet reply, struct rsp_error *error)
{
    (void)request;
    if (!rsp_is_stop(reply) || rsp_is_exit(reply))
        return rsp_fail(error, RSP_NO_TARGET, "the probe cannot attach to a target");
    return rsp_take_stop(client, reply, error);
}

static void plan_attachment(struct rsp_client *client, struct rsp_batch *batch)
{
    (void)client;
    struct rsp_request *request = rsp_batch_add(batch, take_attachment, NULL, "vAttach;1");
    if (request)
        request->expects_stop = true;
}

bool rsp_attach_probe(struct rsp_client *client, const struct rsp_opening *opening,
                      struct rsp_error *error)
{
    static const char *const scans[] = {"swd_scan", "swdp_scan", "jtag_scan"};
    bool found = user_has_scanned(opening), can_scan = false;
    for (size_t i = 0; i < sizeof scans / sizeof *scans && !found; i++) {
        struct rsp_packet reply = {0};
        if (!run_command(client, scans[i], &reply, error))
            return false;
        found = reply.size > 0 && rsp_is_ok(reply);
        if (reply.size > 0 && !can_scan) /* the first to fail tells the target's voltage */
            rsp_fail(error, RSP_NO_TARGET, "the probe finds no target (%s)",
                     *client->exchange.wire.remarks ? client->exchange.wire.remarks : scans[i]);
        can_scan = can_scan || reply.size > 0;
    }
    return found ? rsp_run_batch(client, plan_attachment, error) : !can_scan;
}
