#include "rsp/ledger.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ENTRY_SIZE = 56, PRUNING_STEP = 1024, NOTES_LIMIT = 4096 };

static const char SIGNATURE[] = "farstack";

static bool add_entry(struct rsp_client *client, struct rsp_point point, struct rsp_error *error)
{
    struct buffer *text = &client->ledger.text;
    char entry[ENTRY_SIZE];
    size_t size = (size_t)snprintf(entry, sizeof entry, ";%" PRIx64 ",%" PRIx64 ",%" PRIx64,
                                   point.type, point.address, point.kind);
    return (text->size > 0 && rsp_lists(text->data, entry + 1, size - 1)) ||
           buffer_add(text, entry, size) || rsp_fail_no_memory(error);
}

/* A debugger sets new ones at each `next`. */
static bool prune(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_ledger *ledger = &client->ledger;
    struct rsp_point point;
    if (ledger->text.size <= 2 * ledger->pruned_size + PRUNING_STEP || client->children.held.size)
        return true;
    ledger->text.size = 0;
    for (size_t i = 0; rsp_point_at(client, i, &point); i++)
        if (!add_entry(client, point, error))
            return false;
    ledger->pruned_size = ledger->text.size;
    return true;
}

static void plan_notes(struct rsp_client *client, struct rsp_batch *batch)
{
    const struct rsp_ledger *ledger = &client->ledger;
    if (!ledger->has_notes || ledger->text.size > NOTES_LIMIT)
        return;
    const char *head = rsp_spell_hex(&batch->arena, "", SIGNATURE);
    const char *entries = ledger->text.size ? ledger->text.data : "";
    const char *notes = head ? rsp_spell_hex(&batch->arena, head, entries) : NULL;
    if (notes)
        rsp_batch_add(batch, rsp_take_anything, NULL, "QTNotes:notes:%s;", notes);
    else
        batch->out_of_memory = true;
}

bool rsp_ledger_enter(struct rsp_client *client, struct rsp_point point, struct rsp_error *error)
{
    if (!client->quirks->copies_points)
        return true;
    if (!rsp_children_watch(client, error) || !prune(client, error))
        return false;
    size_t size = client->ledger.text.size;
    return add_entry(client, point, error) &&
           (client->ledger.text.size == size || rsp_run_batch(client, plan_notes, error));
}

bool rsp_ledger_sign(struct rsp_client *client, struct rsp_error *error)
{
    return rsp_run_batch(client, plan_notes, error);
}

static void plan_removals(struct rsp_client *client, struct rsp_batch *batch)
{
    const char *entries = client->ledger.text.size ? client->ledger.text.data : "", *entry;
    for (size_t size; rsp_scan_item(&entries, ";", &entry, &size);)
        rsp_batch_add(batch, rsp_take_anything, NULL, "z%.*s", (int)size, entry);
}

bool rsp_ledger_remove_all(struct rsp_client *client, struct rsp_error *error)
{
    return rsp_run_batch(client, plan_removals, error);
}

bool rsp_ledger_close(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_packet reply;
    client->ledger.text.size = 0;
    return !client->ledger.has_notes || rsp_ask(client, "QTNotes:notes:;", &reply, error);
}

static bool take_status(struct rsp_client *client, const struct rsp_request *request,
                        struct rsp_packet reply, struct rsp_error *error)
{
    (void)request;
    char *field = strstr(reply.text, ";notes:");
    if (!field)
        return true;
    char *notes = field + strlen(";notes:");
    const char *entries = notes;
    size_t size = strcspn(notes, ":;") / 2;
    if (!rsp_decode_hex(notes, (uint8_t *)notes, size))
        return true;
    notes[size] = '\0';
    client->ledger.has_notes = size == 0 || (rsp_scan_prefix(&entries, SIGNATURE) &&
                                             !entries[strspn(entries, "0123456789abcdef,;")]);
    client->ledger.is_inherited = client->ledger.has_notes && size > 0;
    return !client->ledger.has_notes || rsp_add_text(&client->ledger.text, entries) ||
           rsp_fail_no_memory(error);
}

void rsp_ledger_plan_reading(struct rsp_client *client, struct rsp_batch *batch)
{
    if (client->quirks->keeps_points)
        rsp_batch_add(batch, take_status, NULL, "qTStatus");
}

/* gdbserver dies if it has to tell of an earlier client's fork, and we have not asked for those. */
bool rsp_ledger_expect_forks(struct rsp_client *client, struct rsp_error *error)
{
    const struct rsp_ledger *ledger = &client->ledger;
    bool is_clean = !client->nonstop.is_used || (ledger->has_notes && ledger->text.size == 0);
    return is_clean || (rsp_children_watch(client, error) &&
                        (ledger->text.size == 0 || rsp_end_stuck_vforks(client, error)));
}

/* The entries stay, for the children that were forked meanwhile. */
bool rsp_ledger_recover(struct rsp_client *client, struct rsp_error *error)
{
    if (client->ledger.text.size == 0 || client->run.stop.kind != RSP_STOPPED)
        return true;
    client->run.has_had_points = client->children.adopts_others = true;
    bool done = rsp_ledger_remove_all(client, error) && rsp_threads_read(client, NULL, error);
    client->children.adopts_others = false;
    return done;
}
