/* Stop replies: "S05", "T05thread:p1.2;0d:00f0ff7f;", "W0;process:1f" and "X0b". */
#include "rsp/session.h"
#include "rsp/text.h"

#include <string.h>

enum { HEAD_SIZE = 3, FIELD_LIMIT = 1024 };

/* A stop in a cluster that is hidden, or in no known one, counts as one of the main cluster. */
static int64_t place_in_cluster(struct rsp_client *client, int64_t process, int64_t thread)
{
    rsp_clusters_note_thread(client, process, thread);
    const struct rsp_cluster *cluster = rsp_cluster_of(client, thread);
    return cluster->is_hidden || cluster->process != process ? client->clusters.main->first_thread
                                                             : thread;
}

static int64_t named_thread(struct rsp_client *client, const char *fields)
{
    const char *field;
    int64_t process = client->threads.process, thread;
    for (size_t size; rsp_scan_item(&fields, ";", &field, &size);) {
        if (!rsp_scan_prefix(&field, "thread:") || !rsp_scan_thread(&field, &process, &thread))
            continue;
        if (rsp_has_clusters(&client->clusters))
            return place_in_cluster(client, process, thread);
        client->threads.process = process;
        return thread == -1 ? 0 : thread;
    }
    return 0;
}

/* lldb-server has a spelling of its own. */
static bool tells_of_exec(const char *fields)
{
    const char *field;
    for (size_t size; rsp_scan_item(&fields, ";", &field, &size);)
        if (rsp_scan_prefix(&field, "exec:") || rsp_scan_prefix(&field, "reason:exec"))
            return true;
    return false;
}

bool rsp_tells_of_point(const char *reply)
{
    return strstr(reply, "wbreak:") || strstr(reply, "watch:");
}

static void forget_program(struct rsp_client *client)
{
    rsp_objects_free(&client->objects);
    client->run.breakpoints.size = client->run.doubted_points.size = 0;
    client->children.lifts_points = false;
    client->children.borrowers = 0;
}

static bool take_registers(struct rsp_client *client, int64_t thread, const char *fields)
{
    const char *field;
    size_t size;
    for (int i = 0; i < FIELD_LIMIT && rsp_scan_item(&fields, ";", &field, &size); i++) {
        uint64_t number;
        if (rsp_scan_hex(&field, &number) && rsp_scan_prefix(&field, ":") &&
            !rsp_registers_note_value(client, thread, number, field, (size_t)(fields - field)))
            return false;
    }
    return true;
}

static struct rsp_stop read_exit(const struct rsp_client *client, const char *reply)
{
    const char *digits = reply + 1;
    uint64_t value = 0;
    rsp_scan_hex(&digits, &value);
    if (reply[0] == 'W')
        return (struct rsp_stop){.kind = RSP_EXITED, .exit_code = (int)(value & 0xff)};
    return (struct rsp_stop){.kind = RSP_KILLED,
                             .signal = rsp_signal_from_stub(client, (uint8_t)value)};
}

struct rsp_stop rsp_read_stop(struct rsp_client *client, const char *reply)
{
    if (reply[0] == 'W' || reply[0] == 'X')
        return read_exit(client, reply);
    uint8_t signal = 0;
    rsp_decode_hex(reply + 1, &signal, 1);
    return (struct rsp_stop){.kind = RSP_STOPPED,
                             .signal = rsp_signal_from_stub(client, signal),
                             .thread = named_thread(client, reply + HEAD_SIZE),
                             .is_exec = tells_of_exec(reply + HEAD_SIZE)};
}

bool rsp_take_stop(struct rsp_client *client, struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_stop *stop = &client->run.stop;
    client->run.running = client->run.is_nameless = false;
    rsp_relay_note_stop(&client->relay, reply);
    *stop = rsp_read_stop(client, reply.text);
    if (stop->kind != RSP_STOPPED)
        return true;
    int64_t thread = stop->thread;
    stop->may_be_late = rsp_may_trap_late(client) && rsp_tells_of_point(reply.text);
    stop->is_rewound = client->quirks->keeps_traps && strstr(reply.text, "swbreak:");
    if (stop->is_exec)
        forget_program(client);
    if (thread)
        client->threads.has_none = false;
    else if (client->threads.has_none)
        thread = RSP_ONLY_THREAD;
    else
        return true;
    if (client->quirks->selects_stopped_thread && !rsp_has_clusters(&client->clusters) &&
        !rsp_registers_note_selected(client, thread))
        return rsp_fail_no_memory(error);
    return take_registers(client, thread, reply.text + HEAD_SIZE) || rsp_fail_no_memory(error);
}

bool rsp_complete_stop(struct rsp_client *client, struct rsp_stop *stop, struct rsp_error *error)
{
    struct rsp_stop *last = &client->run.stop;
    if (last->kind == RSP_STOPPED && !last->thread &&
        !rsp_ask_current_thread(client, &last->thread, error))
        return false;
    *stop = *last;
    return true;
}
