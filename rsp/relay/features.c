/* What is agreed with the debugger. The stub never hears its qSupported, and so keeps to what it
 * agreed with us, but that it describes all x86 registers while a debugger wants that. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

/* The beginnings of the stub's features that work through us. */
static const char PASSED[] = "qXfer: vContSupported ReverseStep ReverseContinue QPassSignals "
                             "QCatchSyscalls ConditionalBreakpoints binary-upload native-signals "
                             "augmented-libraries-svr4-read multiprocess swbreak hwbreak";
/* Exceptions: these belong to tracing. */
static const char WITHHELD[] = "qXfer:btrace qXfer:statictrace qXfer:traceframe";

static bool begins_with_any(const char *feature, const char *prefixes)
{
    const char *prefix;
    for (size_t size; rsp_scan_item(&prefixes, " ", &prefix, &size);)
        if (strncmp(feature, prefix, size) == 0)
            return true;
    return false;
}

static bool is_offered(const struct rsp_relay *relay, const char *feature)
{
    if (begins_with_any(feature, "multiprocess qXfer:threads:"))
        return relay->knows_processes;
    if (begins_with_any(feature, "swbreak"))
        return relay->knows_swbreak;
    if (begins_with_any(feature, "hwbreak"))
        return relay->knows_hwbreak;
    return begins_with_any(feature, PASSED) && !begins_with_any(feature, WITHHELD);
}

static bool offers(struct rsp_packet request, const char *feature)
{
    const char *list = strchr(request.text, ':');
    return list && rsp_lists(list + 1, feature, strlen(feature));
}

static bool wants_x86_registers(struct rsp_packet request)
{
    const char *list = strstr(request.text, "xmlRegisters=");
    const char *name = list ? strstr(list, "i386") : NULL;
    return name && name < list + strcspn(list, ";");
}

/* Our own registers come first in `g` either way. */
static bool offer_x86_registers(struct rsp_client *client, bool wanted, struct rsp_error *error)
{
    unsigned extras = client->offer.extras & ~(unsigned)RSP_EXTRA_X86_REGISTERS;
    wanted = wanted && !rsp_describes_registers(client);
    return rsp_make_offer(client, extras | (wanted ? RSP_EXTRA_X86_REGISTERS : 0), error);
}

bool rsp_relay_negotiate(struct rsp_client *client, struct rsp_packet request,
                         struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    relay->knows_processes = offers(request, "multiprocess+");
    relay->knows_swbreak = offers(request, "swbreak+");
    relay->knows_hwbreak = offers(request, "hwbreak+");
    if (!offer_x86_registers(client, wants_x86_registers(request), error))
        return false;

    char packet_size[32] = "";
    if (client->packet_size)
        snprintf(packet_size, sizeof packet_size, "PacketSize=%zx;", client->packet_size);
    struct buffer reply = {0};
    bool complete = rsp_add_text(&reply, packet_size) && rsp_add_text(&reply, "QStartNoAckMode+");
    const char *features = client->features, *feature;
    for (size_t size; complete && rsp_scan_item(&features, ";", &feature, &size);)
        if (is_offered(relay, feature))
            complete = rsp_add_text(&reply, ";") && buffer_add(&reply, feature, size);
    return rsp_relay_answer_with(client, &reply, complete, error);
}

bool rsp_relay_stop_acks(struct rsp_client *client, struct rsp_packet request,
                         struct rsp_error *error)
{
    (void)request, (void)error;
    rsp_relay_answer(client, "OK");
    client->relay.peer->no_ack = true;
    return true;
}

static bool is_interrupt(const struct rsp_client *client, uint64_t stub_signal)
{
    int signal = rsp_signal_from_stub(client, (uint8_t)stub_signal);
    return signal == RSP_SIGINT || signal == RSP_SIGSTOP;
}

/* An interrupt has to stop the target, or ours would reach the program. A debugger passes on by
 * itself a signal that it did not want to hear of. */
bool rsp_relay_pass_signals(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    const char *list = strchr(request.text, ':') + 1, *item, *separator = "";
    struct buffer kept = {0};
    bool complete = rsp_add_text(&kept, "QPassSignals:");
    for (size_t size; complete && rsp_scan_item(&list, ";", &item, &size);) {
        const char *digits = item;
        uint64_t signal;
        if (!rsp_scan_hex(&digits, &signal) || is_interrupt(client, signal))
            continue;
        complete = rsp_add_text(&kept, separator) && buffer_add(&kept, item, size);
        separator = ";";
    }
    client->run.passes_signals = true;
    bool passed = complete
                      ? rsp_relay_read(client, (struct rsp_packet){kept.data, kept.size}, error)
                      : rsp_fail_no_memory(error);
    buffer_free(&kept);
    return passed;
}

bool rsp_relay_catch_syscalls(struct rsp_client *client, struct rsp_packet request,
                              struct rsp_error *error)
{
    client->relay.catches_syscalls = strcmp(request.text, "QCatchSyscalls:0") != 0;
    return rsp_relay_read(client, request, error);
}

static bool unset(struct rsp_client *client, bool *is_set, const char *request,
                  struct rsp_error *error)
{
    struct rsp_packet reply;
    bool was_set = *is_set;
    *is_set = false;
    return !was_set || rsp_ask(client, request, &reply, error);
}

/* Whoever comes next, the debugger or we, finds the stub as a new connection would. */
bool rsp_relay_clear_settings(struct rsp_client *client, struct rsp_error *error)
{
    return offer_x86_registers(client, false, error) &&
           unset(client, &client->relay.catches_syscalls, "QCatchSyscalls:0", error) &&
           unset(client, &client->run.passes_signals, "QPassSignals:", error) &&
           unset(client, &client->run.is_confined, rsp_relay_unconfine(client), error);
}
