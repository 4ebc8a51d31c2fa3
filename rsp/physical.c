#include "rsp/physical.h"

#include "rsp/monitor.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <string.h>

enum { LISTING_LIMIT = 1 << 20 };

static const char *const commands[] = {
    [RSP_VIRTUAL] = "Qqemu.PhyMemMode:0", [RSP_PHYSICAL] = "Qqemu.PhyMemMode:1"};

enum rsp_datum rsp_physical_peek_ram(struct rsp_client *client, struct rsp_fence wanted,
                                     struct rsp_fence *ram)
{
    struct rsp_physical *physical = &client->physical;
    if (!client->quirks->traits.reads_physically)
        return RSP_UNAVAILABLE;
    physical->wants_ram = !physical->knows_ram;
    const struct rsp_fence *all = physical->ram.data;
    for (size_t i = 0; i < physical->ram.size / sizeof *all; i++) {
        *ram = all[i];
        if (ram->first <= wanted.first && wanted.first <= wanted.last && wanted.last <= ram->last)
            return RSP_PRESENT;
    }
    return physical->wants_ram ? RSP_MISSING : RSP_UNAVAILABLE;
}

struct listing {
    struct buffer text;
    bool lacks_memory;
};

static void take_output(void *context, struct rsp_packet packet)
{
    struct listing *listing = context;
    uint8_t byte;
    for (const char *digits = packet.text + 1;
         listing->text.size < LISTING_LIMIT && rsp_decode_hex(digits, &byte, 1); digits += 2)
        listing->lacks_memory |= !buffer_add(&listing->text, &byte, 1);
}

/* As in "  0000000040000000-000000005fffffff (prio 0, ram): mach-virt.ram". */
static bool parse_ram(const char *line, struct rsp_fence *ram)
{
    line += strspn(line, " ");
    if (!rsp_scan_hex(&line, &ram->first) || !rsp_scan_prefix(&line, "-") ||
        !rsp_scan_hex(&line, &ram->last) || !rsp_scan_prefix(&line, " (prio "))
        return false;
    line += strspn(line, "-0123456789");
    return rsp_scan_prefix(&line, ", ram)");
}

/* Each bus has a view of its own, and physical reads go to the one named "memory". */
static bool note_ram(struct rsp_physical *physical, const char *listing)
{
    const char *line = listing ? strstr(listing, " AS \"memory\",") : NULL;
    for (; line && !rsp_scan_prefix(&line, "\nFlatView"); line = strchr(line, '\n')) {
        struct rsp_fence ram;
        if (parse_ram(++line, &ram) && !buffer_add(&physical->ram, &ram, sizeof ram))
            return false;
    }
    return true;
}

bool rsp_physical_fetch(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_physical *physical = &client->physical;
    struct rsp_wire *wire = &client->exchange.wire;
    if (!physical->wants_ram)
        return true;
    void (*listener)(void *, struct rsp_packet) = wire->on_output;
    void *context = wire->output_context;
    struct listing listing = {0};
    struct rsp_packet reply;
    wire->on_output = take_output;
    wire->output_context = &listing;
    physical->wants_ram = false;
    physical->ram.size = 0;
    physical->knows_ram = rsp_run_command(client, "info mtree -f", &reply, error) &&
                          ((!listing.lacks_memory && note_ram(physical, listing.text.data)) ||
                           rsp_fail_no_memory(error));
    wire->on_output = listener;
    wire->output_context = context;
    buffer_free(&listing.text);
    return physical->knows_ram;
}

static bool take_first_mode(struct rsp_client *client, const struct rsp_request *request,
                            struct rsp_packet reply, struct rsp_error *error)
{
    (void)request, (void)error;
    client->physical.was_left_on = strcmp(reply.text, "1") == 0;
    client->physical.mode = client->physical.was_left_on ? RSP_PHYSICAL : RSP_VIRTUAL;
    return true;
}

void rsp_physical_plan_opening(struct rsp_client *client, struct rsp_batch *batch)
{
    if (client->quirks->traits.reads_physically)
        rsp_batch_add(batch, take_first_mode, NULL, "qqemu.PhyMemMode");
}

static bool take_mode(struct rsp_client *client, const struct rsp_request *request,
                      struct rsp_packet reply, struct rsp_error *error)
{
    if (!rsp_take_ok(client, request, reply, error))
        return false;
    client->physical.mode =
        strcmp(request->text, commands[RSP_PHYSICAL]) ? RSP_VIRTUAL : RSP_PHYSICAL;
    return true;
}

/* The stub acts on all of a batch, even if we fail to take it in. So only the batch's last change
 * tells the mode. */
void rsp_physical_plan(struct rsp_client *client, struct rsp_batch *batch, enum rsp_addressing mode,
                       enum rsp_addressing *planned)
{
    if (mode == *planned)
        return;
    struct rsp_request *earlier = batch->requests.data;
    for (size_t i = batch->requests.size / sizeof *earlier; i-- > 0;) {
        if (earlier[i].handler == take_mode) {
            earlier[i].handler = rsp_take_ok;
            break;
        }
    }
    rsp_batch_add(batch, take_mode, NULL, "%s", commands[mode]);
    client->physical.mode = RSP_EITHER;
    *planned = mode;
}

bool rsp_physical_set(struct rsp_client *client, enum rsp_addressing mode, struct rsp_error *error)
{
    if (client->physical.mode == mode)
        return true;
    bool is_set = rsp_demand(client, commands[mode], error);
    client->physical.mode = is_set ? mode : RSP_EITHER;
    return is_set;
}

bool rsp_end_physical_reads(struct rsp_client *client, struct rsp_error *error)
{
    return rsp_physical_set(client, RSP_VIRTUAL, error);
}

bool rsp_was_left_physical(const struct rsp_client *client)
{
    return client->physical.was_left_on;
}

bool rsp_relay_choose_addressing(struct rsp_client *client, struct rsp_packet request,
                                 struct rsp_error *error)
{
    (void)error;
    if (!client->quirks->traits.reads_physically)
        return rsp_relay_answer(client, "");
    client->physical.debugger =
        strcmp(request.text, commands[RSP_VIRTUAL]) ? RSP_PHYSICAL : RSP_VIRTUAL;
    return rsp_relay_answer(client, "OK");
}
