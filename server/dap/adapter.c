#include "server/dap/adapter.h"

#include "server/base/json.h"
#include "server/dap/session.h"
#include "server/rpc/limits.h"
#include "server/rpc/message.h"

/* How long earlier requests may take, once the editor is leaving. */
static const double parting_seconds = 2;

/* NULL when there will be no more. What is no request has no number that a response could name,
 * and so one that is lost for lack of memory ends the session: the editor would wait for ever. */
static json_t *next_request(struct peer *peer)
{
    while (!channel_broken(peer->channel) && !peer->lacks_memory) {
        struct text text;
        struct error error;
        enum rpc_code code;
        enum receipt receipt = channel_receive(peer->channel, &text, FOREVER);
        if (receipt == RECEIVE_ENDED || receipt == RECEIVE_CANCELLED)
            break;
        json_t *message = receipt == RECEIVED ? message_parse(text, &code, &error) : NULL;
        if (json_text_is(message, "type", "request"))
            return message;
        if (receipt != RECEIVED)
            channel_explain(peer->channel, receipt, &error);
        peer->lacks_memory = !message && error.kind == ERROR_INTERNAL;
        peer_say(peer,
                 message ? "ignored a message whose 'type' is not \"request\"" : error.message);
        json_decref(message);
    }
    return NULL;
}

static void accept_request(struct session *session, json_t *request)
{
    struct error error;
    if (jobs_count(session) >= RPC_PENDING_LIMIT)
        error_set(&error, ERROR_LIMIT, "%d requests are waiting; wait for their responses",
                  RPC_PENDING_LIMIT);
    else if (job_start(session, request_serve, json_incref(request), true))
        return;
    else
        error_no_memory(&error);
    peer_refuse(&session->peer, request, &error);
}

/* Gives the `disconnect` request, if there is one. That waits for no turn, so that the user can
 * always leave a stub that hangs. */
static json_t *serve_requests(struct session *session)
{
    json_t *request;
    while ((request = next_request(&session->peer)) &&
           !json_text_is(request, "command", "disconnect")) {
        accept_request(session, request);
        json_decref(request);
        task_yield();
    }
    return request;
}

static void serve(struct session *session)
{
    struct state_watcher watcher = {.on_change = session_on_change, .context = session};
    targets_watch(&watcher);
    json_t *farewell = serve_requests(session);
    targets_unwatch(&watcher);
    jobs_end(session, parting_seconds);
    if (session->target)
        target_watch_breakpoints(session->target, NULL, NULL);

    struct error error;
    bool stay = param_flag(param_value(farewell, "arguments"), "suspendDebuggee");
    if (!session_let_go(session, stay, &error))
        peer_say(&session->peer, error.message);
    if (farewell)
        peer_respond(&session->peer, farewell, json_object());
    json_decref(farewell);
    channel_flush(session->peer.channel);
}

bool dap_serve(const struct attach_options *defaults, struct error *error)
{
    struct session session = {
        .peer.channel = channel_of_stdio(&header_framing, RPC_REQUEST_LIMIT),
        .defaults = defaults,
        .warned = json_object(),
    };
    bool ready = session.peer.channel && session.warned;
    if (ready)
        serve(&session);
    if (session.peer.channel)
        channel_free(session.peer.channel);
    breakpoints_free(&session.breakpoints);
    arena_free(&session.threads.arena);
    handles_clear(&session.handles);
    json_decref(session.warned);
    return (ready && !session.peer.lacks_memory) || error_no_memory(error);
}
