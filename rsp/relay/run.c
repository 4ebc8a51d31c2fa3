/* The debugger's runs: its commands, and the stops, output and file requests that answer them. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

/* Appends one action of vCont, without its signal: after a halt that has been delivered. */
static bool add_action(struct rsp_relay *relay, const char *action, size_t size,
                       struct rsp_error *error)
{
    uint8_t signal;
    bool has_signal = *action == 'C' || *action == 'S';
    if (has_signal ? !rsp_decode_hex(action + 1, &signal, 1) : !strchr("csr", *action))
        return rsp_fail(error, RSP_PROTOCOL, "the debugger's vCont is malformed");
    char head[] = {';', (char)(*action | 0x20), '\0'};
    size_t skipped = has_signal ? 3 : 1;
    relay->steps |= head[1] != 'c';
    return (rsp_add_text(&relay->again, head) &&
            buffer_add(&relay->again, action + skipped, size - skipped)) ||
           rsp_fail_no_memory(error);
}

static bool plan_again(struct rsp_relay *relay, const char *command, struct rsp_error *error)
{
    relay->again.size = 0;
    relay->steps = false;
    if (!rsp_scan_prefix(&command, "vCont")) {
        /* The old commands may name an address to jump to, which goes as well. */
        char again[3] = {(char)(command[0] | 0x20)};
        if (command[0] == 'b')
            again[1] = command[1];
        relay->steps = strchr(again, 's') != NULL;
        return rsp_add_text(&relay->again, again) || rsp_fail_no_memory(error);
    }
    bool planned = rsp_add_text(&relay->again, "vCont") || rsp_fail_no_memory(error);
    const char *action;
    for (size_t size; planned && rsp_scan_item(&command, ";", &action, &size);)
        planned = add_action(relay, action, size, error);
    return planned;
}

static bool set_command(struct rsp_relay *relay, struct rsp_packet request, struct rsp_error *error)
{
    relay->command.size = 0;
    if (!rsp_add_text(&relay->command, request.text))
        return rsp_fail_no_memory(error);
    relay->effect = RSP_EFFECT_RESUME;
    relay->awaits_stop = true;
    relay->awaits_file = false;
    return true;
}

bool rsp_relay_resume(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    if (relay->awaits_file)
        return rsp_fail(error, RSP_PROTOCOL, "the debugger has a file request to answer");
    return plan_again(relay, request.text, error) && set_command(relay, request, error);
}

bool rsp_relay_answer_file(struct rsp_client *client, struct rsp_packet request,
                           struct rsp_error *error)
{
    if (!client->relay.awaits_file)
        return rsp_fail(error, RSP_PROTOCOL, "the debugger answers a file request of nobody's");
    return set_command(&client->relay, request, error);
}

bool rsp_relay_prepare_run(struct rsp_client *client, const char **command, struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    struct rsp_packet reply;
    if (relay->awaits_file) { /* the debugger has left without an answer */
        relay->awaits_file = false;
        *command = RSP_NO_SUCH_FILE;
        return true;
    }
    bool is_new = relay->command.size > 0;
    *command = is_new ? relay->command.data : relay->again.data;
    relay->command.size = 0;
    if (**command == 'v' || **command == 'F')
        return true;
    /* The old commands name no thread, and a stop of ours may have changed the stub's choice. */
    return (is_new || !relay->run_selection[0] ||
            rsp_ask(client, relay->run_selection, &reply, error)) &&
           rsp_relay_restore_selection(client, error);
}

bool rsp_relay_note_resumed(struct rsp_client *client, struct rsp_error *error)
{
    return plan_again(&client->relay, "c", error);
}

bool rsp_relay_awaits_stop(const struct rsp_client *client)
{
    return client->relay.awaits_stop;
}

bool rsp_relay_steps(const struct rsp_client *client)
{
    return client->relay.steps;
}

bool rsp_relay_awaits_file(const struct rsp_client *client)
{
    return client->relay.peer && client->relay.awaits_file;
}

bool rsp_relay_pass_file_request(struct rsp_client *client, struct rsp_packet request)
{
    if (!client->relay.peer)
        return false;
    client->relay.awaits_file = true;
    client->run.running = false;
    client->run.stop.signal = 0;
    return rsp_relay_pass_on(client, request);
}

void rsp_relay_note_stop(struct rsp_relay *relay, struct rsp_packet reply)
{
    snprintf(relay->stop_signal, sizeof relay->stop_signal, "%.2s", reply.text + 1);
    relay->stop_reply.size = 0;
    if (relay->active)
        rsp_add_text(&relay->stop_reply,
                     reply.text); /* if this fails, the debugger gets an error */
}

enum rsp_trap rsp_relay_explain_trap(const struct rsp_client *client)
{
    const struct rsp_relay *relay = &client->relay;
    const char *reply = relay->stop_reply.size ? relay->stop_reply.data : "";
    if (rsp_tells_of_point(reply) || strstr(reply, "syscall_"))
        return RSP_TRAP_BREAKPOINT;
    if (relay->steps)
        return RSP_TRAP_STEP;
    return relay->points.size > 0 ? RSP_TRAP_BREAKPOINT : RSP_TRAP_FOREIGN;
}

/* The stub speaks as we agreed with it, which may be more than the debugger knows. */
static bool add_field(const struct rsp_client *client, struct buffer *reply, const char *field,
                      size_t size)
{
    const struct rsp_relay *relay = &client->relay;
    if ((!relay->knows_swbreak && rsp_scan_prefix(&field, "swbreak:")) ||
        (!relay->knows_hwbreak && rsp_scan_prefix(&field, "hwbreak:")) ||
        rsp_field_tells_of_child(field))
        return true;
    bool added = !relay->knows_processes && rsp_scan_prefix(&field, "thread:p")
                     ? rsp_add_text(reply, "thread:") &&
                           rsp_relay_add_thread(client, reply, client->run.stop.thread)
                     : buffer_add(reply, field, size);
    return added && rsp_add_text(reply, ";");
}

static bool translate_stop(const struct rsp_client *client, struct buffer *reply)
{
    enum { HEAD = 3 };
    const char *text = client->relay.stop_reply.data, *field;
    if (client->run.stop.kind != RSP_STOPPED)
        return buffer_add(reply, text, strcspn(text, client->relay.knows_processes ? "" : ";"));
    bool complete = buffer_add(reply, text, HEAD);
    text += HEAD;
    for (size_t size; complete && rsp_scan_item(&text, ";", &field, &size);)
        complete = add_field(client, reply, field, size);
    return complete;
}

/* Never from the stub: `?` deletes QEMU's breakpoints, and the registers in a reply go stale. */
bool rsp_relay_tell_stop(struct rsp_client *client, struct rsp_packet request,
                         struct rsp_error *error)
{
    (void)request;
    struct buffer reply = {0};
    bool complete = rsp_add_text(&reply, "T") && rsp_add_text(&reply, client->relay.its_signal);
    if (!client->threads.has_none)
        complete = complete && rsp_add_text(&reply, "thread:") &&
                   rsp_relay_add_thread(client, &reply, client->run.stop.thread) &&
                   rsp_add_text(&reply, ";");
    rsp_relay_select_stopped(client);
    client->relay.packets_seen = 0;
    return rsp_relay_answer_with(client, &reply, complete, error);
}

void rsp_relay_report(struct rsp_client *client)
{
    struct rsp_relay *relay = &client->relay;
    struct buffer reply = {0};
    struct rsp_error ignored;
    if (!relay->awaits_stop)
        return;
    memcpy(relay->its_signal, relay->stop_signal, sizeof relay->its_signal);
    rsp_relay_select_stopped(client);
    bool complete = relay->stop_reply.size > 0 && translate_stop(client, &reply);
    if (rsp_relay_answer_with(client, &reply, complete, &ignored))
        relay->awaits_stop = false;
    else
        rsp_relay_report_failure(client);
}

void rsp_relay_report_failure(struct rsp_client *client)
{
    if (client->relay.awaits_stop)
        rsp_relay_answer(client, "E01");
    client->relay.awaits_stop = false;
}

void rsp_relay_print(struct rsp_client *client, const char *text)
{
    enum { TEXT_LIMIT = 190 }; /* in the smallest packet that GDB assumes */
    char packet[2 * TEXT_LIMIT + 2] = "O";
    for (size_t i = 0; i < TEXT_LIMIT && text[i]; i++)
        snprintf(packet + 1 + 2 * i, 3, "%02x", (uint8_t)text[i]);
    if (client->relay.awaits_stop && !client->relay.awaits_file)
        rsp_relay_answer(client, packet);
}
