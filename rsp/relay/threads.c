/* A stub has one selected thread and one place in its list of threads, for both of its users. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

enum { THREADS_PER_REPLY = 16 };

void rsp_relay_note_heard(struct rsp_client *client)
{
    client->relay.packets_seen = rsp_stats(client)->packets;
    client->relay.strays_seen = client->exchange.stray_stops;
}

void rsp_relay_select_stopped(struct rsp_client *client)
{
    struct rsp_relay *relay = &client->relay;
    relay->selection[0] = '\0';
    if (!client->threads.has_none)
        snprintf(relay->selection, sizeof relay->selection, "Hg%s",
                 rsp_spell_thread(client, client->run.stop.thread).text);
    if (client->quirks->selects_stopped_thread)
        rsp_relay_note_heard(client);
}

bool rsp_relay_restore_selection(struct rsp_client *client, struct rsp_error *error)
{
    const struct rsp_relay *relay = &client->relay;
    struct rsp_packet reply;
    if (!relay->selection[0] || (relay->packets_seen == rsp_stats(client)->packets &&
                                 relay->strays_seen == client->exchange.stray_stops))
        return true;
    rsp_registers_doubt_selection(&client->registers);
    return rsp_ask(client, relay->selection, &reply, error);
}

/* gdbserver takes a plain 0 for one thread of the process, and then lets only one run. */
const char *rsp_relay_unconfine(const struct rsp_client *client)
{
    return client->threads.process ? "Hcp0.0" : "Hc0";
}

bool rsp_relay_select(struct rsp_client *client, struct rsp_packet request, struct rsp_error *error)
{
    struct rsp_relay *relay = &client->relay;
    bool is_for_runs = request.text[1] == 'c';
    struct rsp_packet reply;
    const char *id = request.text + 2;
    int64_t process = 0, thread;
    /* For any thread, the stub would take one of its first cluster. */
    if (!is_for_runs && rsp_has_clusters(&client->clusters) &&
        rsp_scan_thread(&id, &process, &thread) && thread <= 0) {
        rsp_relay_select_stopped(client);
        relay->packets_seen = 0;
        return rsp_relay_answer(client, "OK");
    }
    if (request.size >= RSP_SELECTION_SIZE)
        return rsp_fail(error, RSP_PROTOCOL, "the debugger's thread id is too long");
    char unconfine[RSP_SELECTION_SIZE];
    if (strcmp(request.text, "Hc0") == 0) {
        int size = snprintf(unconfine, sizeof unconfine, "%s", rsp_relay_unconfine(client));
        request = (struct rsp_packet){unconfine, (size_t)size};
    }
    client->run.is_confined |= is_for_runs;
    rsp_registers_doubt_selection(&client->registers);
    if (!rsp_relay_ask(client, request, &reply, error))
        return false;
    if (rsp_is_ok(reply))
        memcpy(is_for_runs ? relay->run_selection : relay->selection, request.text,
               request.size + 1);
    return rsp_relay_pass_on(client, reply);
}

bool rsp_relay_add_thread(const struct rsp_client *client, struct buffer *text, int64_t thread)
{
    struct rsp_thread_text id = rsp_spell_thread(client, thread);
    const char *dot = strchr(id.text, '.');
    return rsp_add_text(text, dot && !client->relay.knows_processes ? dot + 1 : id.text);
}

bool rsp_relay_name_current(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    if (client->threads.has_none || strcmp(request.text, "qC") != 0)
        return rsp_relay_read(client, request, error);
    struct buffer reply = {0};
    bool complete =
        rsp_add_text(&reply, "QC") && rsp_relay_add_thread(client, &reply, client->run.stop.thread);
    return rsp_relay_answer_with(client, &reply, complete, error);
}

/* From our own list, since we might ask for that between two of the debugger's questions. */
bool rsp_relay_list_threads(struct rsp_client *client, struct rsp_packet request,
                            struct rsp_error *error)
{
    size_t *listed = &client->relay.threads_listed, count;
    const struct rsp_thread *threads;
    while (rsp_peek_threads(client, &threads, &count) == RSP_MISSING)
        if (!rsp_fetch(client, error))
            return false;
    if (request.text[1] == 'f')
        *listed = 0;
    /* To a debugger, other clusters would be other programs. */
    while (*listed < count && rsp_cluster_of(client, threads[*listed].id) != client->clusters.main)
        ++*listed;
    if (client->threads.has_none || *listed >= count)
        return rsp_relay_answer(client, "l");
    struct buffer reply = {0};
    bool complete = true;
    for (int i = 0; complete && i < THREADS_PER_REPLY && *listed < count &&
                    rsp_cluster_of(client, threads[*listed].id) == client->clusters.main;
         i++)
        complete = rsp_add_text(&reply, i ? "," : "m") &&
                   rsp_relay_add_thread(client, &reply, threads[(*listed)++].id);
    return rsp_relay_answer_with(client, &reply, complete, error);
}
