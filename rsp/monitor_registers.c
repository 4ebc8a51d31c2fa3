#include "rsp/monitor_registers.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <string.h>

static const char *const known_names[] = {"idtbase", "idtlimit"};
enum { NAME_COUNT = sizeof known_names / sizeof *known_names };

enum rsp_datum rsp_monitor_registers_peek(struct rsp_client *client, const char *names,
                                          struct rsp_bytes *value)
{
    struct rsp_monitor_registers *registers = &client->registers.of_monitor;
    for (size_t i = 0; client->quirks->traits.has_own_monitor && i < NAME_COUNT; i++) {
        if (strcmp(names, known_names[i]) != 0)
            continue;
        *value = (struct rsp_bytes){registers->values[i], sizeof registers->values[i]};
        registers->wanted = !registers->answered;
        return registers->wanted ? RSP_MISSING : registers->found ? RSP_PRESENT : RSP_UNAVAILABLE;
    }
    return RSP_UNAVAILABLE;
}

/* As in "IDT=     0000000000104000 000001ff". */
static bool parse(const char *text, struct rsp_monitor_registers *registers)
{
    text = strstr(text, "IDT=");
    for (size_t i = 0; text && i < NAME_COUNT; i++) {
        uint64_t value;
        text += strspn(text, i == 0 ? "IDT= " : " ");
        if (!rsp_scan_hex(&text, &value))
            return false;
        for (size_t j = 0; j < sizeof value; j++)
            registers->values[i][j] = (uint8_t)(value >> 8 * j);
    }
    return text;
}

bool rsp_monitor_registers_fetch(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_monitor_registers *registers = &client->registers.of_monitor;
    struct rsp_wire *wire = &client->exchange.wire;
    if (!registers->wanted)
        return true;
    const char *request = rsp_spell_hex(&client->this_stop, "qRcmd,", "info registers");
    if (!request)
        return rsp_fail_no_memory(error);
    /* A debugger that shares the stub is not to see this. */
    void (*listener)(void *, struct rsp_packet) = wire->on_output;
    struct rsp_packet reply;
    wire->on_output = NULL;
    rsp_wire_clear_console(wire);
    registers->answered = rsp_ask(client, request, &reply, error);
    wire->on_output = listener;
    registers->found = registers->answered && parse(rsp_wire_console(wire), registers);
    return registers->answered;
}
