#include "rsp/monitor.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SMALLEST_BUFFER = 400, SYMBOL_LIMIT = 512, NAME_LIMIT = 200, REMARK_SIZE = 128 };

void rsp_plan_command(struct rsp_batch *batch, rsp_handler *handler, void *subject,
                      const char *command)
{
    const char *text = rsp_spell_hex(&batch->arena, "qRcmd,", command);
    if (text)
        rsp_batch_add(batch, handler, subject, "%s", text);
    else
        batch->out_of_memory = true;
}

bool rsp_run_command(struct rsp_client *client, const char *command, struct rsp_packet *reply,
                     struct rsp_error *error)
{
    arena_free(&client->last_reply);
    struct rsp_request request = {.text = rsp_spell_hex(&client->last_reply, "qRcmd,", command)};
    if (!request.text)
        return rsp_fail_no_memory(error);
    if (strlen(request.text) + sizeof "$#00" >
        (client->packet_size ? client->packet_size : SMALLEST_BUFFER))
        return rsp_fail(error, RSP_LIMIT, "the command '%.40s...' is too long for the stub",
                        command);
    rsp_wire_clear_console(&client->exchange.wire);
    if (rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error) != RSP_DONE)
        return false;
    *reply = request.reply;
    if (!rsp_is_error(*reply)) /* the last of the output may stand in place of OK */
        rsp_wire_note_output(&client->exchange.wire, reply->text);
    return true;
}

struct remark {
    char text[REMARK_SIZE];
};

/* The start of the text, on one line. `end` may be NULL. */
static struct remark remark_from(const char *text, const char *end)
{
    struct remark remark = {""};
    const char *word;
    size_t used = 0;
    for (size_t size;
         used < sizeof remark.text && rsp_scan_item(&text, " \t\r\n", &word, &size) && word != end;)
        used += (size_t)snprintf(remark.text + used, sizeof remark.text - used, "%s%.*s",
                                 used ? " " : "", (int)size, word);
    return remark;
}

/* Only OpenOCD answers a command that fails with an error. Gives the output from the line that
 * tells of a failure, or NULL. */
static const char *find_complaint(const struct rsp_client *client, const char *command)
{
    const char *output = rsp_wire_console(&client->exchange.wire), *line, *start;
    if (!client->quirks->complaints || rsp_scan_prefix(&command, "help"))
        return NULL;
    for (size_t size; rsp_scan_item(&output, "\r\n", &line, &size);)
        for (const char *starts = client->quirks->complaints;
             rsp_scan_item(&starts, "|", &start, &size);)
            if (strncmp(line, start, size) == 0)
                return line;
    return NULL;
}

static bool send_command(struct rsp_client *client, const char *command, struct rsp_error *error)
{
    struct rsp_packet reply = {0};
    if (!rsp_run_command(client, command, &reply, error))
        return false;
    /* After `cont`, the first byte would pause the machine, and spoil the request that it begins.
     */
    if (client->quirks->traits.has_own_monitor &&
        !rsp_wire_send_break(&client->exchange.wire, error))
        return false;
    const char *complaint = reply.size == 0 || rsp_is_error(reply)
                                ? rsp_wire_console(&client->exchange.wire)
                                : find_complaint(client, command);
    return !complaint || rsp_fail(error, reply.size ? RSP_REFUSED : RSP_UNSUPPORTED,
                                  "the stub %s the monitor command '%.60s'%s%s",
                                  reply.size ? "refused" : "does not know", command,
                                  *complaint ? ": " : "", remark_from(complaint, NULL).text);
}

bool rsp_send_commands(struct rsp_client *client, const struct rsp_opening *opening,
                       struct rsp_error *error)
{
    for (size_t i = 0; i < opening->command_count; i++)
        if (!send_command(client, opening->commands[i], error))
            return false;
    return true;
}

/* Without an RTOS it answers that there are no tasks, which is no failure. */
static bool reveal_tasks(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_packet reply;
    const char *command = client->quirks->task_command;
    return !command || rsp_run_command(client, command, &reply, error);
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
            return reveal_tasks(client, error);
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
        if (!rsp_run_command(client, scans[i], &reply, error))
            return false;
        struct remark remark =
            remark_from(rsp_wire_console(&client->exchange.wire), find_complaint(client, scans[i]));
        found = reply.size > 0 && rsp_is_ok(reply);
        if (reply.size > 0 && !can_scan) /* the first to fail tells the target's voltage */
            rsp_fail(error, RSP_NO_TARGET, "the probe finds no target (%s)",
                     *remark.text ? remark.text : scans[i]);
        can_scan = can_scan || reply.size > 0;
    }
    return found ? rsp_run_batch(client, plan_attachment, error) : !can_scan;
}
