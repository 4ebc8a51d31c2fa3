#include "rsp/backlog.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <string.h>

enum { BACKLOG_LIMIT = 4 << 20 };

/* Gives the first for NULL, and NULL after the last. */
static char *next_held(const struct rsp_client *client, char *reply)
{
    const struct buffer *backlog = &client->nonstop.backlog;
    char *start = backlog->data;
    size_t offset = reply ? (size_t)(reply - start) + strlen(reply) + 1 : 0;
    return offset < backlog->size ? start + offset : NULL;
}

void rsp_change_signal(struct rsp_packet stop, int signal)
{
    stop.text[1] = '0';
    stop.text[2] = (char)('0' + signal);
}

bool rsp_backlog_add(struct rsp_client *client, struct rsp_packet reply, struct rsp_error *error)
{
    struct buffer *backlog = &client->nonstop.backlog;
    reply.size = strlen(reply.text);
    if (!rsp_is_stop(reply))
        return rsp_fail_reply(error, "vStopped", reply);
    if (backlog->size > BACKLOG_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub reports stops without end");
    if (rsp_tells_of_child(reply.text)) {
        client->nonstop.has_run_errand = true;
        rsp_change_signal(reply, 0);
        if (!rsp_children_note(client, reply.text, error))
            return false;
    }
    if (client->nonstop.owes_sigstop && rsp_read_stop(client, reply.text).signal == RSP_SIGSTOP) {
        client->nonstop.owes_sigstop = false;
        rsp_change_signal(reply, 0);
    }
    return buffer_add(backlog, reply.text, reply.size + 1) || rsp_fail_no_memory(error);
}

bool rsp_backlog_has_thread(struct rsp_client *client, int64_t thread)
{
    for (char *reply = NULL; (reply = next_held(client, reply));) {
        struct rsp_stop stop = rsp_read_stop(client, reply);
        if (stop.thread == thread || stop.is_exec || stop.kind != RSP_STOPPED)
            return true;
    }
    return false;
}

static bool is_breakpoint(const char *reply)
{
    return strstr(reply, "swbreak:") || strstr(reply, "hwbreak:");
}

static enum rsp_urgency urgency_of(struct rsp_client *client, const char *reply)
{
    const struct rsp_run *run = &client->run;
    struct rsp_stop stop = rsp_read_stop(client, reply);
    if (stop.kind != RSP_STOPPED || stop.is_exec)
        return stop.is_exec ? RSP_HELD_EXEC : RSP_HELD_EXIT;
    bool has_stepped = stop.thread == client->nonstop.stepped_thread;
    if (stop.signal == RSP_SIGTRAP && has_stepped)
        return RSP_HELD_END_OF_STEP; /* it makes no sense in a later run */
    if (stop.signal == RSP_SIGTRAP && !is_breakpoint(reply))
        return RSP_HELD_OTHER_TRAP;
    if (run->interrupted &&
        (stop.signal == 0 || stop.signal == RSP_SIGINT || stop.signal == RSP_SIGSTOP))
        return RSP_HELD_NOT_NOW; /* it would pass for our interrupt, and a signal would be lost */
    if (stop.signal == 0)
        return RSP_HELD_NO_SIGNAL;
    if (has_stepped)
        return RSP_HELD_STEPPED_THREAD;
    return stop.signal == RSP_SIGTRAP ? RSP_HELD_BREAKPOINT : RSP_HELD_SIGNAL;
}

bool rsp_backlog_has_trap(struct rsp_client *client)
{
    for (char *reply = NULL; (reply = next_held(client, reply));)
        if (urgency_of(client, reply) == RSP_HELD_OTHER_TRAP)
            return true;
    return false;
}

enum rsp_urgency rsp_backlog_choose(struct rsp_client *client, char **chosen)
{
    enum rsp_urgency highest = RSP_HELD_NOT_NOW;
    for (char *reply = NULL; (reply = next_held(client, reply));) {
        enum rsp_urgency urgency = urgency_of(client, reply);
        if (urgency > highest) {
            highest = urgency;
            *chosen = reply;
        }
    }
    return highest;
}

void rsp_backlog_strike(struct rsp_client *client, const char *reported)
{
    struct buffer *backlog = &client->nonstop.backlog;
    size_t kept = 0;
    for (char *reply = next_held(client, NULL), *next; reply; reply = next) {
        size_t size = strlen(reply) + 1;
        next = next_held(client, reply);
        if (reply != reported && !is_breakpoint(reply) &&
            rsp_read_stop(client, reply).signal != 0) {
            memmove((char *)backlog->data + kept, reply, size);
            kept += size;
        }
    }
    backlog->size = kept;
}
