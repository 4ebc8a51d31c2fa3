#include "server/rpc/message.h"

#include "server/base/json.h"
#include "server/base/json_reader.h"
#include "server/rpc/limits.h"
#include "server/rpc/params.h"

#include <string.h>

enum rpc_code rpc_code_of(enum error_kind kind)
{
    switch (kind) {
    case ERROR_INVALID_PARAMS:
        return RPC_INVALID_PARAMS;
    case ERROR_INTERNAL:
        return RPC_INTERNAL_ERROR;
    case ERROR_CANCELLED:
        return RPC_CANCELLED;
    default:
        return RPC_FAILED;
    }
}

/* Asked before parsing, because the parser recurses and a task's stack is small. */
static bool nests_too_deeply(struct text text)
{
    size_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.size && depth <= RPC_NESTING_LIMIT; i++) {
        char next = text.bytes[i];
        if (next == '"')
            quoted = !quoted;
        else if (quoted)
            i += next == '\\';
        else if (next == '[' || next == '{')
            depth++;
        else if ((next == ']' || next == '}') && depth > 0)
            depth--;
    }
    return depth > RPC_NESTING_LIMIT;
}

static bool check_batch(const json_t *batch, struct error *error)
{
    size_t size = json_array_size(batch);
    if (size == 0)
        return error_set(error, ERROR_PROTOCOL, "the batch is empty; put a request in it");
    if (size > RPC_BATCH_LIMIT)
        return error_set(error, ERROR_LIMIT,
                         "the batch has %zu requests, and the limit is %d; split it", size,
                         RPC_BATCH_LIMIT);
    return true;
}

json_t *message_parse(struct text text, enum rpc_code *code, struct error *error)
{
    *code = RPC_INVALID_REQUEST;
    if (nests_too_deeply(text)) {
        error_set(error, ERROR_LIMIT,
                  "the request is nested more than %d deep; no method needs that",
                  RPC_NESTING_LIMIT);
        return NULL;
    }
    text = text_without_mark(text);
    json_error_t fault;
    bool lacks_memory;
    json_t *message =
        json_read(text.bytes, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault, &lacks_memory);
    if (lacks_memory) {
        *code = RPC_INTERNAL_ERROR;
        error_no_memory(error);
        return NULL;
    }
    if (!message) {
        *code = RPC_PARSE_ERROR;
        error_set(error, ERROR_PROTOCOL,
                  "invalid JSON at byte %d: %s; send each message in UTF-8, as one line or after "
                  "its Content-Length",
                  fault.position, fault.text);
        return NULL;
    }
    return json_finish(message, !json_is_array(message) || check_batch(message, error));
}

static bool invalid(struct error *error, const char *demand)
{
    return error_set(error, ERROR_PROTOCOL, "invalid request: %s", demand);
}

bool envelope_read(json_t *message, struct envelope *envelope, struct error *error)
{
    *envelope = (struct envelope){0};
    if (!json_is_object(message))
        return invalid(error, "it must be an object with 'jsonrpc' and 'method'");
    json_t *id = json_object_get(message, "id");
    if (id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id))
        return invalid(error, "'id' must be a string, a number or null");
    envelope->id = id;
    const char *version = plain_text(json_object_get(message, "jsonrpc"));
    if (!version || strcmp(version, "2.0") != 0)
        return invalid(error, "'jsonrpc' must be \"2.0\"");
    envelope->method = plain_text(json_object_get(message, "method"));
    if (!envelope->method)
        return invalid(error, "'method' must be the name of a method");
    envelope->params = param_value(message, "params");
    if (envelope->params && !json_is_object(envelope->params) && !json_is_array(envelope->params))
        return invalid(error, "'params' must be an object");
    return true;
}

static json_t *reply_with(json_t *id, const char *key, json_t *value)
{
    json_t *reply = json_pack("{s:s, s:O?}", "jsonrpc", "2.0", "id", id);
    return json_finish(reply, json_put(reply, key, value));
}

json_t *reply_with_result(json_t *id, json_t *result)
{
    return reply_with(id, "result", result);
}

json_t *reply_with_error(json_t *id, enum rpc_code code, const struct error *error)
{
    json_t *body = json_object();
    bool complete =
        json_put(body, "code", json_integer(code)) &&
        json_put_text(body, "message", error->message) &&
        json_put(body, "data", json_pack("{s:s}", "kind", error_kind_name(error->kind)));
    return reply_with(id, "error", json_finish(body, complete));
}

static enum error_kind kind_named(const char *name)
{
    for (enum error_kind kind = ERROR_INTERNAL; name && kind <= ERROR_CANCELLED; kind++) {
        if (strcmp(name, error_kind_name(kind)) == 0)
            return kind;
    }
    return ERROR_INTERNAL;
}

json_t *reply_read(json_t *reply, struct error *error)
{
    json_t *result = json_object_get(reply, "result");
    if (result)
        return json_incref(result);
    json_t *body = json_object_get(reply, "error");
    const char *message = param_text(body, "message");
    if (message)
        error_set(error, kind_named(param_text(json_object_get(body, "data"), "kind")), "%s",
                  message);
    else
        error_set(error, ERROR_PROTOCOL,
                  "the reply is not JSON-RPC; check that the socket is that of 'farstack serve'");
    return NULL;
}
