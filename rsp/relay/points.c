/* The debugger's breakpoints and watchpoints, which we may have to remove for it. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { POINT_LIMIT = 1 << 14, COVER_LIMIT = 4 };

struct point {
    struct rsp_point set;
    size_t covered; /* bytes of code that the stub may show as a trap instruction */
    uint8_t code[COVER_LIMIT];
};

static bool parse(struct rsp_packet request, struct point *point, struct rsp_error *error)
{
    const char *text = request.text + 1;
    *point = (struct point){0};
    return (rsp_scan_hex(&text, &point->set.type) && rsp_scan_prefix(&text, ",") &&
            rsp_scan_hex(&text, &point->set.address) && rsp_scan_prefix(&text, ",") &&
            rsp_scan_hex(&text, &point->set.kind)) ||
           rsp_fail(error, RSP_PROTOCOL, "the debugger's breakpoint is malformed");
}

bool rsp_relay_point_at(const struct rsp_client *client, size_t index, struct rsp_point *point)
{
    const struct point *points = client->relay.points.data;
    bool exists = index < client->relay.points.size / sizeof *points;
    if (exists)
        *point = points[index].set;
    return exists;
}

bool rsp_relay_has_breakpoint(const struct rsp_client *client, uint64_t address)
{
    const struct point *points = client->relay.points.data;
    for (size_t i = 0; i < client->relay.points.size / sizeof *points; i++)
        if (points[i].set.type == RSP_SOFTWARE_BREAKPOINT && points[i].set.address == address)
            return true;
    return false;
}

void rsp_relay_uncover(const struct rsp_relay *relay, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct point *points = relay->points.data;
    for (size_t i = 0; i < relay->points.size / sizeof *points; i++)
        for (size_t j = 0; j < points[i].covered; j++)
            if (points[i].set.address + j - address < size)
                bytes[points[i].set.address + j - address] = points[i].code[j];
}

/* The stubs of processes hide their software breakpoints from reads, but OpenOCD does not. A kind
 * is the instruction's length, but that 3 is a 32-bit Thumb one. */
static bool save_code(struct rsp_client *client, struct point *point, struct rsp_error *error)
{
    if (point->set.type != RSP_SOFTWARE_BREAKPOINT || point->set.kind == 0 ||
        client->quirks->traits.is_process)
        return true;
    size_t size = point->set.kind < 3 ? (size_t)point->set.kind : COVER_LIMIT;
    char text[40];
    int length = snprintf(text, sizeof text, "m%" PRIx64 ",%zx", point->set.address, size);
    struct rsp_packet reply;
    if (!rsp_relay_ask(client, (struct rsp_packet){text, (size_t)length}, &reply, error))
        return false;
    if (reply.size == 2 * size && rsp_decode_hex(reply.text, point->code, size)) {
        rsp_relay_uncover(&client->relay, point->set.address, point->code, size);
        point->covered = size;
    }
    return true;
}

/* A point that is set twice is listed twice, since QEMU counts them. */
bool rsp_relay_insert_point(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    struct buffer *points = &client->relay.points;
    struct point point;
    struct rsp_packet reply;
    if (points->size / sizeof point == POINT_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the debugger has set %d breakpoints", POINT_LIMIT);
    if (!parse(request, &point, error) || !save_code(client, &point, error) ||
        !rsp_ledger_enter(client, point.set, error))
        return false;
    /* Listed first, and kept if there is no answer: it may be in the target all the same. */
    if (!buffer_add(points, &point, sizeof point))
        return rsp_fail_no_memory(error);
    client->run.has_had_points = true;
    if (rsp_point_is_lifted(client, point.set))
        return rsp_relay_answer(client, "OK");
    if (!rsp_relay_ask(client, request, &reply, error))
        return false;
    if (reply.size == 0 || rsp_is_error(reply))
        points->size -= sizeof point;
    return rsp_relay_pass_on(client, reply);
}

static void forget(struct buffer *list, const struct point *point)
{
    struct point *points = list->data;
    size_t count = list->size / sizeof *points;
    for (size_t i = count; i-- > 0;) {
        if (points[i].set.type == point->set.type && points[i].set.address == point->set.address &&
            points[i].set.kind == point->set.kind) {
            points[i] = points[count - 1];
            list->size -= sizeof *points;
            return;
        }
    }
}

bool rsp_relay_remove_point(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    struct point point;
    struct rsp_packet reply;
    if (!parse(request, &point, error))
        return false;
    if (rsp_point_is_lifted(client, point.set)) {
        forget(&client->relay.points, &point);
        return rsp_relay_answer(client, "OK");
    }
    if (!rsp_relay_ask(client, request, &reply, error))
        return false;
    if (rsp_is_ok(reply))
        forget(&client->relay.points, &point);
    return rsp_relay_pass_on(client, reply);
}

/* A refusal means that the point has gone already, as with a library that was unloaded. */
bool rsp_relay_clear_points(struct rsp_client *client, struct rsp_error *error)
{
    struct buffer *list = &client->relay.points;
    const struct point *points = list->data;
    bool cleared = true;
    for (size_t i = list->size / sizeof *points; cleared && i-- > 0;)
        cleared = rsp_ask_for_point(client, false, points[i].set, error) || rsp_is_refusal(error);
    list->size = 0;
    return cleared;
}
