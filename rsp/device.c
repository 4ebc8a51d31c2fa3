/* Reads that must reach the target just once, and just as they were asked for. */
#include "rsp/monitor.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_LIMIT = 128, COMMAND_SIZE = 64 };

struct piece {
    uint64_t address;
    uint8_t *bytes;
    size_t size;
    bool is_read;
};

static bool read_by_packet(struct rsp_client *client, struct piece *piece, struct rsp_error *error)
{
    char text[COMMAND_SIZE];
    struct rsp_request request = {.text = text};
    snprintf(text, sizeof text, "m%" PRIx64 ",%zx", piece->address, piece->size);
    arena_free(&client->last_reply);
    if (rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error) != RSP_DONE)
        return false;
    piece->is_read = request.reply.size == 2 * piece->size &&
                     rsp_decode_hex(request.reply.text, piece->bytes, piece->size);
    return true;
}

/* OpenOCD's `m` gives zeros for a failure, and only a second read could tell. Its own command
 * prints lines such as "0x40000000: 0000002a 00000000". */
static bool read_by_command(struct rsp_client *client, struct piece *piece, bool big_endian,
                            struct rsp_error *error)
{
    uint64_t alignment = piece->address | piece->size;
    size_t unit = alignment % 4 == 0 ? 4 : alignment % 2 == 0 ? 2 : 1, done = 0;
    char command[COMMAND_SIZE];
    struct rsp_packet reply;
    snprintf(command, sizeof command, "md%c 0x%" PRIx64 " %zu", " bh w"[unit], piece -> address,
             piece -> size / unit);
    if (!rsp_run_command(client, command, &reply, error))
        return false;
    const char *output = rsp_wire_console(&client->exchange.wire), *word;
    for (size_t size; done < piece->size && rsp_scan_item(&output, " \r\n", &word, &size);) {
        uint64_t value;
        if (size != 2 * unit || !rsp_scan_hex(&word, &value) || word != output)
            continue;
        for (size_t i = 0; i < unit; i++)
            piece->bytes[done + (big_endian ? unit - 1 - i : i)] = (uint8_t)(value >> 8 * i);
        done += unit;
    }
    piece->is_read = !rsp_is_error(reply) && done == piece->size;
    return true;
}

static void plan_selection(struct rsp_client *client, struct rsp_batch *batch)
{
    rsp_registers_plan_reader(client, client->clusters.main, batch);
}

bool rsp_read_device(struct rsp_client *client, uint64_t address, uint8_t *bytes, size_t size,
                     bool big_endian, bool *readable, struct rsp_error *error)
{
    size_t page_size = client->memory.pages.page_size;
    size_t limit = page_size < PIECE_LIMIT ? page_size : PIECE_LIMIT;
    if (!rsp_check_stopped(client, error) || !rsp_end_physical_reads(client, error) ||
        !rsp_run_batch(client, plan_selection, error))
        return false;
    *readable = true;
    for (size_t done = 0; done < size && *readable; done += limit) {
        struct piece piece = {address + done, bytes + done,
                              size - done < limit ? size - done : limit, false};
        if (!(client->quirks->zeroes_failures ? read_by_command(client, &piece, big_endian, error)
                                              : read_by_packet(client, &piece, error)))
            return false;
        *readable = piece.is_read;
    }
    return true;
}
