#include "server/dap/peer.h"

#include "server/base/json.h"
#include "server/rpc/params.h"

#include <stdio.h>

static json_t *begin(struct peer *peer, const char *type)
{
    return json_pack("{sI ss}", "seq", ++peer->sequence, "type", type);
}

static void send_with_body(struct peer *peer, json_t *message, json_t *body)
{
    message = json_finish(message, json_put(message, "body", body));
    channel_send(peer->channel, message);
    json_decref(message);
}

static json_t *begin_response(struct peer *peer, const json_t *request, bool success)
{
    const char *command = param_text(request, "command");
    json_t *message = begin(peer, "response");
    return json_finish(
        message, json_put(message, "request_seq", json_integer(param_integer(request, "seq"))) &&
                     json_put(message, "success", json_boolean(success)) &&
                     json_put_text(message, "command", command ? command : ""));
}

void peer_respond(struct peer *peer, const json_t *request, json_t *body)
{
    send_with_body(peer, begin_response(peer, request, true), body);
}

/* Some editors show `message` and others `format`, so both tell the whole story. */
void peer_refuse(struct peer *peer, const json_t *request, const struct error *error)
{
    const char *text = error->kind == ERROR_CANCELLED ? "cancelled" : error->message;
    json_t *message = begin_response(peer, request, false);
    json_t *details = json_pack("{si s{ss}}", "id", (int)error->kind + 1, "variables", "kind",
                                error_kind_name(error->kind));
    send_with_body(
        peer, json_finish(message, json_put_text(message, "message", text)),
        json_wrap("error", json_finish(details, json_put_text(details, "format", text))));
}

void peer_event(struct peer *peer, const char *name, json_t *body)
{
    json_t *message = begin(peer, "event");
    send_with_body(peer, json_finish(message, json_put_text(message, "event", name)), body);
}

void peer_output(struct peer *peer, const char *category, const char *text)
{
    json_t *body = json_pack("{ss}", "category", category);
    peer_event(peer, "output", json_finish(body, json_put_text(body, "output", text)));
}

static void say(struct peer *peer, const char *category, const char *message)
{
    char line[1024];
    snprintf(line, sizeof line, "farstack: %.1000s\n", message);
    peer_output(peer, category, line);
}

void peer_say(struct peer *peer, const char *message)
{
    say(peer, "console", message);
}

void peer_alert(struct peer *peer, const char *message)
{
    say(peer, "important", message);
}
