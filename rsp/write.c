#include "rsp/write.h"

#include "rsp/session.h"

#include <stdio.h>
#include <string.h>

static bool read_block(struct rsp_client *client, int64_t thread, struct rsp_bytes *block,
                       struct rsp_error *error)
{
    enum rsp_datum datum = RSP_MISSING;
    for (int i = 0; i < RSP_TRIES; i++) {
        if ((datum = rsp_registers_peek_selected_block(client, thread, block)) != RSP_MISSING)
            break;
        if (!rsp_fetch(client, error))
            return false;
    }
    return datum == RSP_PRESENT ||
           rsp_fail(error, RSP_UNSUPPORTED, "the stub does not show all of a thread's registers");
}

/* The stubs that need a write have no `P`, so the whole block goes back with the one change. It is
 * sent once: if it did arrive, a second copy might land in other registers than the first. */
static enum rsp_outcome write_block(struct rsp_client *client, struct rsp_bytes block,
                                    size_t offset, struct rsp_bytes value, struct rsp_error *error)
{
    arena_free(&client->last_reply);
    char *text = arena_array(&client->last_reply, 1, 2 * block.size + 2);
    if (!text) {
        rsp_fail_no_memory(error);
        return RSP_FAILED;
    }
    text[0] = 'G';
    for (size_t i = 0; i < block.size; i++)
        snprintf(text + 1 + 2 * i, 3, "%02x",
                 i - offset < value.size ? value.bytes[i - offset] : block.bytes[i]);
    struct rsp_request request = {.text = text};
    enum rsp_outcome outcome =
        rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error);
    if (outcome != RSP_DONE || rsp_is_ok(request.reply))
        return outcome;
    rsp_fail_reply(error, "G", request.reply);
    return RSP_FAILED;
}

bool rsp_write_register(struct rsp_client *client, int64_t thread, const char *names,
                        struct rsp_bytes value, struct rsp_error *error)
{
    const struct rsp_entry *entry;
    struct rsp_bytes block;
    for (int writes = 0;; writes++) {
        if (!rsp_check_stopped(client, error) || !read_block(client, thread, &block, error))
            return false;
        if (rsp_description_find(client, thread, names, &entry) != RSP_PRESENT ||
            !entry->has_offset || entry->size != value.size ||
            entry->offset + value.size > block.size)
            return rsp_fail(error, RSP_UNSUPPORTED, "the stub has no register %s to write", names);
        if (memcmp(block.bytes + entry->offset, value.bytes, value.size) == 0)
            return true;
        if (writes == RSP_TRIES)
            return rsp_fail(error, RSP_REFUSED, "the stub does not keep what is written to %s",
                            names);
        enum rsp_outcome outcome = write_block(client, block, entry->offset, value, error);
        rsp_registers_forget_thread(client, thread);
        if (outcome != RSP_DONE)
            rsp_registers_doubt_selection(&client->registers);
        if (outcome != RSP_DONE && outcome != RSP_GARBLED)
            return false;
    }
}
