/* Packets that go to the stub as they are. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_READ = 128, SYMBOL_LIMIT = 256 };

bool rsp_relay_answer(struct rsp_client *client, const char *text)
{
    rsp_peer_say(client->relay.peer, text);
    return true;
}

bool rsp_relay_pass_on(struct rsp_client *client, struct rsp_packet reply)
{
    rsp_peer_send(client->relay.peer, reply.text, reply.size);
    return true;
}

bool rsp_relay_answer_with(struct rsp_client *client, struct buffer *reply, bool complete,
                           struct rsp_error *error)
{
    if (complete)
        rsp_relay_pass_on(client, (struct rsp_packet){reply->data, reply->size});
    buffer_free(reply);
    return complete || rsp_fail_no_memory(error);
}

static enum rsp_outcome exchange(struct rsp_client *client, struct rsp_packet packet,
                                 struct rsp_packet *reply, struct rsp_error *error)
{
    const char *text = packet.text;
    struct rsp_request request = {.text = packet.text,
                                  .size = packet.size,
                                  .expects_stop = rsp_scan_prefix(&text, "qThreadStopInfo")};
    if (!rsp_physical_set(client, client->physical.debugger, error) ||
        !rsp_relay_restore_selection(client, error))
        return RSP_FAILED;
    arena_free(&client->last_reply);
    enum rsp_outcome outcome =
        rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error);
    if (outcome == RSP_DONE)
        rsp_relay_note_heard(client);
    *reply = request.reply;
    return outcome;
}

bool rsp_relay_ask(struct rsp_client *client, struct rsp_packet request, struct rsp_packet *reply,
                   struct rsp_error *error)
{
    return exchange(client, request, reply, error) == RSP_DONE;
}

/* For what does no harm when repeated. */
bool rsp_relay_read(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    struct rsp_packet reply;
    enum rsp_outcome outcome = RSP_GARBLED;
    for (int i = 0; i < RSP_TRIES && outcome == RSP_GARBLED; i++)
        outcome = exchange(client, request, &reply, error);
    return outcome == RSP_DONE && rsp_relay_pass_on(client, reply);
}

/* QEMU needs the process, which a debugger that knows of none leaves out. */
bool rsp_relay_name_program(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    char text[SYMBOL_LIMIT];
    int size = snprintf(text, sizeof text, "qXfer:exec-file:read:%" PRIx64 "%.64s",
                        (uint64_t)client->threads.process, strstr(request.text, "::") + 1);
    return rsp_relay_read(
        client, client->threads.process ? (struct rsp_packet){text, (size_t)size} : request, error);
}

bool rsp_relay_act(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    struct rsp_packet reply;
    return rsp_relay_ask(client, request, &reply, error) && rsp_relay_pass_on(client, reply);
}

/* Even a write that fails may have been done in part. */
bool rsp_relay_write(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    rsp_forget_stop(client);
    client->relay.effect = RSP_EFFECT_WRITE;
    return rsp_relay_act(client, request, error);
}

bool rsp_relay_run_monitor(struct rsp_client *client, struct rsp_packet request,
                           struct rsp_error *error)
{
    client->relay.takes_output = true;
    bool ran = rsp_relay_write(client, request, error);
    client->relay.takes_output = false;
    return ran;
}

/* A reply may be short, whereas gdbserver and kgdb overrun their buffers to give a long one. */
bool rsp_relay_read_memory(struct rsp_client *client, struct rsp_packet request,
                           struct rsp_error *error)
{
    /* Without the prefix of binary-upload, data could pass for a stop or for output. */
    if (request.text[0] == 'x' && !client->memory.reads_binary)
        return rsp_relay_answer(client, "");
    const char *text = request.text + 1;
    uint64_t address, size, limit = client->packet_size ? client->packet_size / 2 : DEFAULT_READ;
    if (!rsp_scan_hex(&text, &address) || !rsp_scan_prefix(&text, ",") ||
        !rsp_scan_hex(&text, &size))
        return rsp_fail(error, RSP_PROTOCOL, "the debugger's read is malformed");
    char clipped[40];
    int length = snprintf(clipped, sizeof clipped, "%c%" PRIx64 ",%" PRIx64, request.text[0],
                          address, size < limit ? size : limit);
    return rsp_relay_read(client, (struct rsp_packet){clipped, (size_t)length}, error);
}

/* Notes what to say if the debugger leaves the question open: "qSymbol::NAME". */
static bool note_question(struct rsp_relay *relay, struct rsp_packet reply, struct rsp_error *error)
{
    const char *name = reply.text;
    relay->symbol.size = 0;
    if (!rsp_scan_prefix(&name, "qSymbol:") ||
        (rsp_add_text(&relay->symbol, "qSymbol::") && rsp_add_text(&relay->symbol, name)))
        return true;
    relay->symbol.size = 0;
    return rsp_fail_no_memory(error);
}

bool rsp_relay_look_up(struct rsp_client *client, struct rsp_packet request,
                       struct rsp_error *error)
{
    struct rsp_packet reply;
    /* A stub that finds an RTOS has more threads from then on. */
    rsp_forget_stop(client);
    client->relay.effect = RSP_EFFECT_WRITE;
    return rsp_relay_ask(client, request, &reply, error) &&
           note_question(&client->relay, reply, error) && rsp_relay_pass_on(client, reply);
}

bool rsp_relay_decline_symbols(struct rsp_client *client, struct rsp_error *error)
{
    struct buffer *symbol = &client->relay.symbol;
    struct rsp_packet reply;
    bool declined = true;
    for (int i = 0; declined && i < SYMBOL_LIMIT && symbol->size > 0; i++)
        declined = rsp_ask(client, symbol->data, &reply, error) &&
                   note_question(&client->relay, reply, error);
    symbol->size = 0;
    return declined;
}
