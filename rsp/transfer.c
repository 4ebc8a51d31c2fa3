#include "rsp/transfer.h"

#include "rsp/session.h"

#include <stdio.h>
#include <string.h>

enum { SIZE_LIMIT = 8 << 20, PIECE_LIMIT = 1 << 14, DEFAULT_PIECE = 128, FRAME_SIZE = 5 };
enum { SERIAL_PIECE = 256 }; /* a long reply may never get through a bad line */

static bool can_request(const struct rsp_client *client, const struct rsp_transfer *transfer,
                        const char *annex)
{
    char feature[64];
    snprintf(feature, sizeof feature, "qXfer:%s:read+", transfer->object->name);
    return rsp_supports(client, feature) && strlen(annex) < sizeof transfer->annex &&
           !strpbrk(annex, "$#}*:\x03");
}

enum rsp_datum rsp_transfer_peek(struct rsp_client *client, struct rsp_transfer *transfer,
                                 const struct rsp_object *object, const char *annex)
{
    if (!transfer->object) {
        transfer->object = object;
        transfer->unavailable = !can_request(client, transfer, annex);
        snprintf(transfer->annex, sizeof transfer->annex, "%s", annex);
    }
    if (transfer->unavailable)
        return RSP_UNAVAILABLE;
    transfer->wanted = !transfer->complete;
    return transfer->complete ? RSP_PRESENT : RSP_MISSING;
}

static bool add_piece(struct rsp_client *client, const struct rsp_request *request,
                      struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_transfer *transfer = request->subject;
    struct buffer *contents = &transfer->contents;
    bool is_last = reply.text[0] == 'l';
    if (!(is_last || (reply.text[0] == 'm' && reply.size > 1)) || !rsp_unescape(&reply))
        return rsp_fail_reply(error, request->text, reply);
    if (contents->size + reply.size > SIZE_LIMIT || ++transfer->pieces > PIECE_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub's '%s' object does not end",
                        transfer->object->name);
    if (!buffer_add(contents, reply.text + 1, reply.size - 1))
        return rsp_fail_no_memory(error);
    transfer->complete = is_last;
    return !is_last || !transfer->object->digest ||
           transfer->object->digest(client, contents->data, contents->size, error);
}

static bool take_piece(struct rsp_client *client, const struct rsp_request *request,
                       struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_transfer *transfer = request->subject;
    if (!transfer->object) /* an exec, told earlier in this batch, has reset it */
        return true;
    bool refused = reply.size == 0 || rsp_is_error(reply);
    transfer->unavailable = refused || !add_piece(client, request, reply, error);
    return refused || !transfer->unavailable;
}

void rsp_transfer_plan(struct rsp_client *client, struct rsp_transfer *transfer,
                       struct rsp_batch *batch)
{
    size_t size = client->packet_size ? client->packet_size - FRAME_SIZE : DEFAULT_PIECE;
    if (client->exchange.wire.link.baud && size > SERIAL_PIECE)
        size = SERIAL_PIECE;
    if (transfer->wanted)
        rsp_batch_add(batch, take_piece, transfer, "qXfer:%s:read:%s:%zx,%zx",
                      transfer->object->name, transfer->annex, transfer->contents.size, size);
}

void rsp_transfer_reset(struct rsp_transfer *transfer)
{
    buffer_free(&transfer->contents);
    *transfer = (struct rsp_transfer){0};
}
