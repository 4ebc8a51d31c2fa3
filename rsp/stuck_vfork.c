/* With its client gone, gdbserver holds the child of a vfork, and lets the parent wait for it. No
 * signal stops a thread that waits so, and `?` would hang the stub for good. */
#include "rsp/file.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 80, REPLY_LIMIT = 1 << 14 };

static const double CHILD_SECONDS = 5;

/* Gives the first character that follows the last `mark`, and the number that begins there. */
static bool read_proc(struct rsp_client *client, int64_t thread, const char *name, const char *mark,
                      char *letter, uint64_t *number, struct rsp_error *error)
{
    char path[TEXT_SIZE];
    struct rsp_file file = {0};
    snprintf(path, sizeof path, "/proc/%" PRId64 "/task/%" PRId64 "/%s", thread, thread, name);
    bool read = rsp_file_read_own(client, path, &file, error);
    const char *last = file.size ? (char *)file.bytes : "";
    for (const char *next; (next = strstr(last, mark)) && next[strlen(mark)];)
        last = next + strlen(mark);
    *letter = *last;
    *number = strtoull(last, NULL, 10);
    free(file.bytes);
    return read;
}

static bool ask_about(struct rsp_client *client, const char *verb, uint64_t child,
                      struct rsp_packet *reply, struct rsp_error *error)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%sp%" PRIx64 ".%" PRIx64, verb, child, child);
    return rsp_ask(client, text, reply, error);
}

static bool is_about(const char *stop, uint64_t child)
{
    const char *id = strstr(stop, "thread:p"), *ended = strstr(stop, "process:");
    uint64_t process;
    id = id ? id + strlen("thread:p") : ended ? ended + strlen("process:") : "";
    return rsp_scan_hex(&id, &process) && process == child;
}

/* The stops themselves are of no use: `?` will tell what is left of them. */
static bool drain_stops(struct rsp_client *client, uint64_t child, bool *has_seen,
                        struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    struct rsp_request next = {.text = "vStopped", .expects_stop = true};
    *has_seen |= wire->notice.size > 0 && is_about(wire->notice.data, child);
    wire->notified = false;
    wire->notice.size = 0;
    for (int i = 0; i < REPLY_LIMIT && (i == 0 || rsp_is_stop(next.reply)); i++) {
        arena_free(&client->last_reply);
        if (rsp_exchange_run(&client->exchange, &next, 1, &client->last_reply, error) != RSP_DONE)
            return false;
        *has_seen |= is_about(next.reply.text, child);
    }
    return true;
}

/* The stub cannot let the child go while the parent waits, so it runs until it calls exec or ends.
 * In all-stop mode the parent's stop would send it a SIGSTOP, which the exec leaves pending. */
static bool run_child(struct rsp_client *client, uint64_t child, struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    struct rsp_deadline deadline = rsp_deadline_in(wire, CHILD_SECONDS, CHILD_SECONDS);
    struct rsp_packet reply;
    bool going = rsp_ask(client, "QNonStop:1", &reply, error) &&
                 ask_about(client, "vCont;c:", child, &reply, error);
    for (bool has_seen = false; going && !has_seen;) {
        going = rsp_nonstop_await_notice(client, &deadline, error);
        if (!wire->notified)
            break;
        going = going && drain_stops(client, child, &has_seen, error);
    }
    return going && rsp_ask(client, "QNonStop:0", &reply, error);
}

static bool free_thread(struct rsp_client *client, int64_t thread, struct rsp_error *error)
{
    char state, request[TEXT_SIZE];
    uint64_t child;
    struct rsp_packet reply;
    if (!read_proc(client, thread, "stat", ") ", &state, &child, error))
        return false;
    if (state != 'D')
        return true;
    if (!read_proc(client, thread, "children", " ", &state, &child, error) ||
        (child && !ask_about(client, "Hg", child, &reply, error)))
        return false;
    if (!child || !rsp_is_ok(reply))
        return true;
    snprintf(request, sizeof request, "D;%" PRIx64, child);
    return rsp_ledger_remove_all(client, error) && run_child(client, child, error) &&
           rsp_ask(client, request, &reply, error);
}

static bool list_threads(struct rsp_client *client, struct buffer *ids, struct rsp_error *error)
{
    struct rsp_packet reply;
    for (int i = 0; i < REPLY_LIMIT; i++) {
        if (!rsp_ask(client, i ? "qsThreadInfo" : "qfThreadInfo", &reply, error))
            return false;
        const char *text = reply.text, *id;
        if (!rsp_scan_prefix(&text, "m"))
            break;
        int64_t process = 0, thread;
        for (size_t size; rsp_scan_item(&text, ",", &id, &size);)
            if (rsp_scan_thread(&id, &process, &thread) && !buffer_add(ids, &thread, sizeof thread))
                return rsp_fail_no_memory(error);
    }
    return true;
}

bool rsp_end_stuck_vforks(struct rsp_client *client, struct rsp_error *error)
{
    struct buffer ids = {0};
    bool going = list_threads(client, &ids, error);
    for (size_t i = 0; going && i < ids.size / sizeof(int64_t); i++)
        going = free_thread(client, ((const int64_t *)ids.data)[i], error);
    buffer_free(&ids);
    return going;
}
