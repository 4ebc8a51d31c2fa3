#include "rsp/threads.h"

#include "rsp/session.h"
#include "rsp/text.h"
#include "rsp/xml.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { THREAD_LIMIT = 1 << 14, REPEAT_LIMIT = 16, THREADS_A_SECOND = 400 };

struct rsp_thread_text rsp_spell_thread(const struct rsp_client *client, int64_t thread)
{
    struct rsp_thread_text id;
    int size = 0;
    int64_t process = rsp_has_clusters(&client->clusters) ? rsp_cluster_of(client, thread)->process
                                                          : client->threads.process;
    if (process)
        size = snprintf(id.text, sizeof id.text, "p%" PRIx64 ".", (uint64_t)process);
    snprintf(id.text + size, sizeof id.text - (size_t)size, "%s%" PRIx64, thread < 0 ? "-" : "",
             thread < 0 ? 0 - (uint64_t)thread : (uint64_t)thread);
    return id;
}

/* The entries of the first thread are empty once it has ended. */
int64_t rsp_id_in_proc(const struct rsp_client *client)
{
    return client->quirks->loses_leader && client->threads.process ? client->run.stop.thread
                                                                   : client->threads.process;
}

bool rsp_threads_lists(const struct rsp_threads *threads, int64_t id)
{
    const struct rsp_thread *list = threads->list.data;
    for (size_t i = 0; i < threads->list.size / sizeof *list; i++)
        if (list[i].id == id)
            return true;
    return false;
}

/* Leaves out repeats, and the threads of other processes. */
static bool add_thread(struct rsp_client *client, const char *id, const char *name,
                       struct rsp_error *error)
{
    struct rsp_threads *threads = &client->threads;
    struct rsp_thread thread = {0};
    int64_t process = threads->process;
    const char *rest = id;
    if (!rsp_scan_thread(&rest, &process, &thread.id))
        return rsp_fail(error, RSP_PROTOCOL, "the stub lists a thread as '%.40s'", id);
    if (!threads->process)
        threads->process = process;
    if (process != threads->process && !rsp_has_clusters(&client->clusters))
        return rsp_children_adopt(client, process, thread.id, error);
    if (!rsp_clusters_note_thread(client, process, thread.id))
        return rsp_fail_no_memory(error);
    if (thread.id == 0 || rsp_cluster_of(client, thread.id)->is_hidden ||
        ((thread.id <= threads->highest || thread.id == client->run.stop.thread) &&
         rsp_threads_lists(threads, thread.id)))
        return true;
    threads->highest = thread.id > threads->highest ? thread.id : threads->highest;
    if (threads->list.size / sizeof thread == THREAD_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub lists more than %d threads", THREAD_LIMIT);
    if (name && *name && !(thread.name = arena_copy(&client->this_stop, name, strlen(name))))
        return rsp_fail_no_memory(error);
    return buffer_add(&threads->list, &thread, sizeof thread) || rsp_fail_no_memory(error);
}

static bool open_element(void *client, const char *element, const char **attributes,
                         struct rsp_error *error)
{
    const char *id = rsp_xml_attribute(attributes, "id");
    return strcmp(element, "thread") != 0 || !id ||
           add_thread(client, id, rsp_xml_attribute(attributes, "name"), error);
}

/* A name cut short in the middle of a character is enough to spoil gdbserver's XML, so a bad
 * document only means that the plain list has to complete it. */
static bool digest(struct rsp_client *client, const char *text, size_t size,
                   struct rsp_error *error)
{
    static const struct rsp_xml_reader reader = {"thread list", open_element, NULL};
    client->threads.complete = rsp_xml_read(&reader, client, text, size, error);
    return client->threads.complete || error->kind == RSP_PROTOCOL;
}

/* The list ends with 'l', with an empty reply (kgdb), or when it only repeats itself. */
static bool take_ids(struct rsp_client *client, const struct rsp_request *request,
                     struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_threads *threads = &client->threads;
    const char *text = reply.text, *id;
    if (!rsp_scan_prefix(&text, "m")) {
        threads->complete = text[0] == 'l' || reply.size == 0 || rsp_is_error(reply);
        return threads->complete || rsp_fail_reply(error, request->text, reply);
    }
    for (size_t size; rsp_scan_item(&text, ",", &id, &size);)
        if (!add_thread(client, id, NULL, error))
            return false;
    size_t count = threads->list.size / sizeof(struct rsp_thread);
    threads->complete = ++threads->replies > count + REPEAT_LIMIT;
    return true;
}

static bool note_signal(struct rsp_client *client, int64_t thread, int signal,
                        struct rsp_error *error)
{
    struct buffer *actions = &client->threads.signal_actions;
    char action[sizeof(struct rsp_thread_text) + sizeof ";C00:"];
    size_t size =
        (size_t)snprintf(action, sizeof action, ";C%02x:%s", rsp_signal_for_stub(client, signal),
                         rsp_spell_thread(client, thread).text);
    return (actions->size > 0 && rsp_lists(actions->data, action + 1, size - 1)) ||
           buffer_add(actions, action, size) || rsp_fail_no_memory(error);
}

/* lldb-server spells a name in hex where it holds characters of the protocol. */
static bool take_name(struct rsp_client *client, const struct rsp_request *request,
                      struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_thread *thread = request->subject;
    const char *fields = reply.text, *field;
    client->threads.has_names = true;
    if ((thread->id != client->run.stop.thread || client->run.is_nameless) && rsp_is_stop(reply)) {
        int signal = rsp_read_stop(client, reply.text).signal;
        client->run.may_owe_sigstop |=
            rsp_tells_of_child(reply.text) || (signal != 0 && signal != RSP_SIGSTOP);
        if (!rsp_children_note(client, reply.text, error) ||
            (signal != 0 && signal != RSP_SIGSTOP && strstr(reply.text, "reason:signal") &&
             !note_signal(client, thread->id, signal, error)))
            return false;
    }
    for (size_t size; rsp_scan_item(&fields, ";", &field, &size);) {
        bool is_hex = rsp_scan_prefix(&field, "hex");
        if (!rsp_scan_prefix(&field, "name:") || field == fields)
            continue;
        size = (size_t)(fields - field);
        char *name = arena_copy(&client->this_stop, field, size);
        if (!name)
            return rsp_fail_no_memory(error);
        if (is_hex && rsp_decode_hex(name, (uint8_t *)name, size / 2))
            name[size / 2] = '\0';
        thread->name = name;
        break;
    }
    return true;
}

static void plan_names(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_thread *list = client->threads.list.data;
    for (size_t i = 0; i < client->threads.list.size / sizeof *list; i++) {
        struct rsp_request *request = rsp_batch_add(
            batch, take_name, &list[i], "qThreadStopInfo%" PRIx64, (uint64_t)list[i].id);
        if (request)
            request->expects_stop = true;
    }
}

void rsp_threads_restart(struct rsp_threads *threads)
{
    threads->replies = 0;
}

void rsp_threads_plan(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_threads *threads = &client->threads;
    rsp_transfer_plan(client, &threads->transfer, batch);
    if (threads->wanted) {
        struct rsp_request *request = rsp_batch_add(
            batch, take_ids, NULL, threads->replies ? "qsThreadInfo" : "qfThreadInfo");
        if (request) /* QEMU moves on in its list then, and crashes if it does so past the end */
            request->ends_at_ack = true;
    } else if (threads->wants_names) {
        plan_names(client, batch);
    }
}

/* Wishes for the rest of the list unless it is complete. */
static bool peek_list(struct rsp_client *client)
{
    static const struct rsp_object object = {"threads", digest};
    struct rsp_threads *threads = &client->threads;
    if (threads->has_none || threads->complete)
        return true;
    threads->wanted = rsp_transfer_peek(client, &threads->transfer, &object, "") != RSP_MISSING;
    return false;
}

enum rsp_datum rsp_peek_threads(struct rsp_client *client, const struct rsp_thread **threads,
                                size_t *count)
{
    struct buffer *list = &client->threads.list;
    struct rsp_thread stopped = {.id = client->run.stop.thread};
    if (!peek_list(client))
        return RSP_MISSING;
    if (!rsp_threads_lists(&client->threads, stopped.id) &&
        !buffer_add(list, &stopped, sizeof stopped))
        return rsp_wish_lacks_memory(client);
    client->threads.wants_names = client->quirks->has_stop_info && !client->threads.has_names;
    if (client->threads.wants_names)
        return RSP_MISSING;
    *threads = list->data;
    *count = list->size / sizeof stopped;
    client->exchange.crowd_seconds = (unsigned)(*count / THREADS_A_SECOND);
    return RSP_PRESENT;
}

bool rsp_threads_read(struct rsp_client *client, size_t *count, struct rsp_error *error)
{
    const struct rsp_thread *threads;
    size_t ignored;
    while (rsp_peek_threads(client, &threads, count ? count : &ignored) == RSP_MISSING)
        if (!rsp_fetch(client, error))
            return false;
    return true;
}

bool rsp_ask_current_thread(struct rsp_client *client, int64_t *thread, struct rsp_error *error)
{
    struct rsp_threads *threads = &client->threads;
    if (!threads->has_none && !client->run.is_nameless) {
        struct rsp_packet reply;
        if (!rsp_ask(client, "qC", &reply, error))
            return false;
        const char *text = reply.text;
        if (rsp_scan_prefix(&text, "QC") && rsp_scan_thread(&text, &threads->process, thread) &&
            *thread != 0 && *thread != -1)
            return true;
    }
    while (!peek_list(client))
        if (!rsp_fetch(client, error))
            return false;
    const struct rsp_thread *first = threads->list.data;
    threads->has_none = threads->list.size == 0;
    *thread = threads->has_none ? RSP_ONLY_THREAD : first->id;
    return true;
}

void rsp_threads_drop_wishes(struct rsp_threads *threads)
{
    threads->wanted = threads->wants_names = threads->transfer.wanted = false;
}

void rsp_threads_forget(struct rsp_threads *threads)
{
    buffer_free(&threads->list);
    buffer_free(&threads->signal_actions);
    rsp_transfer_reset(&threads->transfer);
    rsp_threads_restart(threads);
    threads->highest = 0;
    threads->complete = threads->has_names = false;
}
