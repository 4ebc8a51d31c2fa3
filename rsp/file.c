#include "rsp/file.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_LIMIT = 4096,
    DEFAULT_PACKET_SIZE = 256,
    FRAMING = 32, /* around a request's path, or a reply's data */
    PIECE_LIMIT = 64 << 10,
    PIECES_PER_BATCH = 128,
    /* The protocol's own struct stat, which is big-endian. */
    STAT_SIZE = 64,
    STAT_SIZE_AT = 28,
    STAT_MODIFIED_AT = 56,
};

/* "FRESULT" or "FRESULT;DATA". False for a failed call, which is "F-1,ERRNO", and for nonsense. */
static bool read_reply(struct rsp_packet reply, uint64_t *result, struct rsp_packet *data)
{
    const char *next = reply.text;
    if (!rsp_scan_prefix(&next, "F") || !rsp_scan_hex(&next, result))
        return false;
    rsp_scan_prefix(&next, ";");
    size_t used = (size_t)(next - reply.text);
    *data = (struct rsp_packet){reply.text + used, reply.size - used};
    return rsp_unescape(data);
}

static uint64_t big_endian_at(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

/* The process may see other files than the stub does, as in a container. Any reply will do. */
static bool choose_file_system(struct rsp_client *client, int64_t owner, struct rsp_error *error)
{
    char request[FRAMING];
    struct rsp_packet reply;
    snprintf(request, sizeof request, "vFile:setfs:%" PRIx64, (uint64_t)owner);
    return !client->threads.process || rsp_ask(client, request, &reply, error);
}

static bool read_status(struct rsp_client *client, struct rsp_file *file, struct rsp_error *error)
{
    char request[FRAMING];
    struct rsp_packet reply, data;
    uint64_t result;
    snprintf(request, sizeof request, "vFile:fstat:%" PRIx64, file->descriptor);
    if (!rsp_ask(client, request, &reply, error))
        return false;
    if (!read_reply(reply, &result, &data))
        return true;
    if (data.size == STAT_SIZE) {
        file->stated_size = big_endian_at(data.text + STAT_SIZE_AT, 8);
        file->modified = big_endian_at(data.text + STAT_MODIFIED_AT, 4);
    } else if (data.size == 0) { /* a doubled open gives a second descriptor, which is no twin */
        client->exchange.out_of_step = true;
    }
    return true;
}

static bool open_for(struct rsp_client *client, int64_t owner, const char *path,
                     struct rsp_file *file, struct rsp_error *error)
{
    size_t packet_size = client->packet_size ? client->packet_size : DEFAULT_PACKET_SIZE;
    if (strlen(path) >= PATH_LIMIT || 2 * strlen(path) + FRAMING >= packet_size)
        return true;
    char request[2 * PATH_LIMIT + FRAMING] = "vFile:open:";
    size_t length = strlen(request);
    for (; *path; path++)
        length += (size_t)sprintf(request + length, "%02x", (uint8_t)*path);
    snprintf(request + length, sizeof request - length, ",0,0"); /* for reading only */

    struct rsp_packet reply, data;
    if (!choose_file_system(client, owner, error) || !rsp_ask(client, request, &reply, error))
        return false;
    if (reply.size == 0)
        file->state = RSP_FILE_NOT_SERVED;
    if (!read_reply(reply, &file->descriptor, &data))
        return true;
    file->state = RSP_FILE_OPEN;
    file->has_descriptor = true;
    /* Escapes may double the data, and a reply that is cut short voids those behind it. */
    size_t piece = (packet_size - FRAMING + 1) / 2;
    file->piece = piece < PIECE_LIMIT ? piece : PIECE_LIMIT;
    return read_status(client, file, error);
}

bool rsp_file_open(struct rsp_client *client, const char *path, struct rsp_file *file,
                   struct rsp_error *error)
{
    return open_for(client, rsp_id_in_proc(client), path, file, error);
}

static size_t pieces_per_round_trip(const struct rsp_client *client)
{
    return client->exchange.pipelines ? PIECES_PER_BATCH : 1;
}

uint64_t rsp_file_reach(const struct rsp_client *client, const struct rsp_file *file,
                        unsigned round_trips)
{
    return (uint64_t)round_trips * pieces_per_round_trip(client) * file->piece;
}

#define READ_REQUEST "vFile:pread:%" PRIx64 ",%zx,%" PRIx64

bool rsp_file_exceeds(struct rsp_client *client, const struct rsp_file *file, uint64_t size,
                      bool *exceeds, struct rsp_error *error)
{
    *exceeds = file->stated_size > size;
    if (file->stated_size)
        return true;
    char request[2 * FRAMING];
    struct rsp_packet reply, data;
    uint64_t count;
    snprintf(request, sizeof request, READ_REQUEST, file->descriptor, (size_t)1, size);
    if (!rsp_ask(client, request, &reply, error))
        return false;
    *exceeds = read_reply(reply, &count, &data) && count > 0;
    return true;
}

struct rsp_file_reading {
    struct rsp_file *file;
    size_t count;
    bool in_order; /* all pieces so far were whole, so the next starts where they end */
};

static bool take_piece(struct rsp_client *client, const struct rsp_request *request,
                       struct rsp_packet reply, struct rsp_error *error)
{
    (void)client, (void)error;
    struct rsp_file_reading *reading = request->subject;
    struct rsp_file *file = reading->file;
    uint64_t count;
    struct rsp_packet data;
    if (!reading->in_order || file->state != RSP_FILE_OPEN)
        return true;
    if (!read_reply(reply, &count, &data) || count != data.size || count > file->piece) {
        file->state = RSP_FILE_ABSENT;
        return true;
    }
    memcpy(file->bytes + file->size, data.text, data.size);
    file->size += data.size;
    reading->in_order = data.size == file->piece;
    if (data.size == 0 || file->size == file->stated_size)
        file->state = RSP_FILE_COMPLETE;
    else
        file->piece = data.size; /* some stubs give less than their packets hold */
    return true;
}

static void plan_pieces(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_file_reading *reading = client->file_reading;
    const struct rsp_file *file = reading->file;
    for (size_t i = 0; i < reading->count; i++)
        rsp_batch_add(batch, take_piece, reading, READ_REQUEST, file->descriptor, file->piece,
                      (uint64_t)(file->size + i * file->piece));
}

bool rsp_file_read(struct rsp_client *client, struct rsp_file *file, struct rsp_error *error)
{
    struct rsp_file_reading reading = {file, pieces_per_round_trip(client), true};
    uint64_t left = file->stated_size - file->size;
    if (left && left / file->piece < reading.count)
        reading.count = (size_t)((left + file->piece - 1) / file->piece);
    uint8_t *larger = realloc(file->bytes, file->size + reading.count * file->piece + 1);
    if (!larger)
        return rsp_fail_no_memory(error);
    file->bytes = larger;
    client->file_reading = &reading;
    bool served = rsp_run_batch(client, plan_pieces, error);
    client->file_reading = NULL;
    return served;
}

bool rsp_file_close(struct rsp_client *client, struct rsp_file *file, struct rsp_error *error)
{
    if (!file->has_descriptor || rsp_broken(client))
        return true;
    file->has_descriptor = false;
    char request[FRAMING];
    struct rsp_packet reply;
    snprintf(request, sizeof request, "vFile:close:%" PRIx64, file->descriptor);
    return rsp_ask(client, request, &reply, error);
}

bool rsp_file_read_own(struct rsp_client *client, const char *path, struct rsp_file *file,
                       struct rsp_error *error)
{
    bool read = open_for(client, 0, path, file, error);
    file->stated_size = file->piece; /* /proc tells no sizes, and one piece will do */
    read = read && (file->state != RSP_FILE_OPEN || rsp_file_read(client, file, error));
    if (file->bytes)
        file->bytes[file->size] = '\0';
    return rsp_file_close(client, file, error) && read;
}
