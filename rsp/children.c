#include "rsp/children.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { COMMAND_SIZE = 48, HEAD_SIZE = 3 };

struct rsp_child {
    int64_t process, thread;
    int64_t vforker; /* the parent's thread if they share memory, or 0 */
};

bool rsp_children_watch(struct rsp_client *client, struct rsp_error *error)
{
    return !client->quirks->copies_points ||
           rsp_make_offer(client, client->offer.extras | RSP_EXTRA_FORKS, error);
}

bool rsp_children_are_watched(const struct rsp_client *client)
{
    return client->offer.extras & RSP_EXTRA_FORKS;
}

/* What follows `prefix` in the first field that begins with it, or NULL. */
static const char *field_of(const char *reply, const char *prefix)
{
    const char *fields = reply[0] == 'T' && strlen(reply) > HEAD_SIZE ? reply + HEAD_SIZE : "";
    const char *field;
    for (size_t size; rsp_scan_item(&fields, ";", &field, &size);)
        if (rsp_scan_prefix(&field, prefix))
            return field;
    return NULL;
}

bool rsp_field_tells_of_child(const char *field)
{
    rsp_scan_prefix(&field, "reason:"); /* lldb-server's spelling */
    return rsp_scan_prefix(&field, "fork") || rsp_scan_prefix(&field, "vfork");
}

static bool ends_vfork(const char *reply)
{
    return field_of(reply, "vforkdone:") || field_of(reply, "reason:vforkdone");
}

bool rsp_tells_of_child(const char *reply)
{
    return field_of(reply, "fork:") || field_of(reply, "vfork:") || ends_vfork(reply);
}

static bool hold(struct rsp_client *client, struct rsp_child child, struct rsp_error *error)
{
    struct buffer *held = &client->children.held;
    const struct rsp_child *children = held->data;
    for (size_t i = 0; i < held->size / sizeof child; i++)
        if (children[i].process == child.process)
            return true;
    return buffer_add(held, &child, sizeof child) || rsp_fail_no_memory(error);
}

bool rsp_children_note(struct rsp_client *client, const char *reply, struct rsp_error *error)
{
    const char *shared = field_of(reply, "vfork:"),
               *id = shared ? shared : field_of(reply, "fork:");
    struct rsp_child child = {.vforker = shared ? rsp_read_stop(client, reply).thread : 0};
    if (ends_vfork(reply) && client->children.borrowers > 0)
        client->children.borrowers--;
    return !id || !rsp_scan_thread(&id, &child.process, &child.thread) ||
           hold(client, child, error);
}

bool rsp_children_adopt(struct rsp_client *client, int64_t process, int64_t thread,
                        struct rsp_error *error)
{
    return !client->children.adopts_others ||
           hold(client, (struct rsp_child){.process = process, .thread = thread}, error);
}

/* lldb-server 14 names no process in its ids, but needs one to come back from a child. */
static bool learn_parent(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_packet reply;
    uint64_t process;
    if (client->threads.process)
        client->children.parent = client->threads.process;
    if (client->children.parent)
        return true;
    if (!rsp_ask(client, "qProcessInfo", &reply, error))
        return false;
    const char *text = reply.text;
    if (!rsp_scan_prefix(&text, "pid:") || !rsp_scan_hex(&text, &process))
        return rsp_fail_reply(error, "qProcessInfo", reply);
    client->children.parent = (int64_t)process;
    return true;
}

static bool select_process(struct rsp_client *client, int64_t process, int64_t thread,
                           bool *selected, struct rsp_error *error)
{
    char request[COMMAND_SIZE];
    struct rsp_packet reply;
    snprintf(request, sizeof request, "Hgp%" PRIx64 ".%" PRIx64, (uint64_t)process,
             (uint64_t)thread);
    rsp_registers_doubt_selection(&client->registers);
    bool answered = rsp_ask(client, request, &reply, error);
    *selected = answered && rsp_is_ok(reply);
    return answered;
}

/* A child that cannot be selected has been killed, or let go before. */
static bool release(struct rsp_client *client, const struct rsp_child *child,
                    struct rsp_error *error)
{
    char request[COMMAND_SIZE];
    struct rsp_packet reply;
    bool exists, is_back;
    if (!learn_parent(client, error) ||
        !select_process(client, child->process, child->thread, &exists, error) ||
        (exists && !rsp_ledger_remove_all(client, error)) ||
        !select_process(client, client->children.parent, client->run.stop.thread, &is_back, error))
        return false;
    if (!exists)
        return true;
    if (child->vforker && !rsp_lift_points(client, true, error))
        return false;
    client->children.borrowers += child->vforker != 0;
    snprintf(request, sizeof request, "D;%" PRIx64, (uint64_t)child->process);
    /* After that, gdbserver has no thread selected. */
    return rsp_ask(client, request, &reply, error) &&
           select_process(client, client->children.parent, client->run.stop.thread, &is_back,
                          error);
}

bool rsp_children_release(struct rsp_client *client, int64_t *vforker, struct rsp_error *error)
{
    struct buffer *held = &client->children.held;
    *vforker = 0;
    for (; held->size > 0; held->size -= sizeof(struct rsp_child)) {
        struct rsp_child child = ((struct rsp_child *)held->data)[held->size / sizeof child - 1];
        if (!release(client, &child, error))
            return false;
        *vforker = child.vforker ? child.vforker : *vforker;
    }
    return rsp_lift_points(client, client->children.borrowers > 0, error);
}
