#include "server/dap/frame.h"

#include "server/base/aliases.h"
#include "server/base/json.h"
#include "server/base/path.h"
#include "server/rpc/params.h"

#include <string.h>

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

/* Takes over `name`. */
static json_t *new_frame(json_t *name, const char *hint)
{
    json_t *entry = json_pack("{si si ss*}", "line", 0, "column", 0, "presentationHint", hint);
    return json_finish(entry, json_put(entry, "name", name));
}

static json_t *describe_cause(const char *label, const json_t *cause)
{
    const char *name = param_text(cause, "name"), *address = param_text(cause, "address");
    const char *message = param_text(cause, "message");
    return json_sprintf("%s%s%s%s%s%s%s%s", label, *label && name ? " " : "", or_nothing(name),
                        address ? " (address " : "", or_nothing(address), address ? ")" : "",
                        message ? ": " : "", or_nothing(message));
}

static json_t *name_of(const json_t *frame)
{
    const char *guess = param_flag(frame, "guess") ? " (guess)" : "";
    const char *module = param_text(frame, "module");
    const char *name = param_text(frame, param_value(frame, "function") ? "function" : "symbol");
    char others[ALIASES_TEXT_SIZE];
    if (name)
        return json_sprintf("%s%s%s", name, aliases_text(frame, others), guess);
    if (module)
        return json_sprintf("%s+%s%s", module, or_nothing(param_text(frame, "fileAddress")), guess);
    return json_sprintf("%s (unknown code)%s", param_text(frame, "pc"), guess);
}

/* What is not known is taken for the first. */
static json_t *position(const json_t *frame, const char *key, bool from_0)
{
    int64_t number = param_integer(frame, key);
    return json_integer((number ? number : 1) - from_0);
}

static bool put_source(json_t *entry, const json_t *frame, struct origin origin)
{
    const char *path = param_text(frame, "file");
    return json_put(entry, "source",
                    json_pack("{ss ss}", "name", path_base_name(path), "path", path)) &&
           json_put(entry, "line", position(frame, "line", origin.lines_from_0)) &&
           json_put(entry, "column", position(frame, "column", origin.columns_from_0));
}

json_t *frame_to_dap(const json_t *frame, struct origin origin)
{
    const char *kind = param_text(frame, "kind");
    const json_t *cause = param_value(frame, "cause");
    if (strcmp(kind, "signal") == 0)
        return new_frame(describe_cause("<signal handler called>", cause), "label");
    if (strcmp(kind, "exception") == 0)
        return new_frame(describe_cause("<exception handler called>", cause), "label");
    bool has_source = param_text(frame, "file") && param_value(frame, "line");
    json_t *entry = new_frame(name_of(frame), has_source ? NULL : "subtle");
    return json_finish(
        entry, (!has_source || put_source(entry, frame, origin)) &&
                   json_put_text(entry, "moduleId", param_text(frame, "module")) &&
                   json_put_text(entry, "instructionPointerReference", param_text(frame, "pc")));
}

json_t *ending_to_dap(const json_t *end)
{
    return new_frame(json_sprintf("Backtrace stopped: %s", or_nothing(param_text(end, "message"))),
                     "label");
}

json_t *registers_to_dap(const json_t *frame)
{
    json_t *registers = param_value(frame, "registers"), *list = json_array();
    bool complete = true;
    for (void *at = json_object_iter(registers); complete && at;
         at = json_object_iter_next(registers, at)) {
        json_t *value = json_object_iter_value(at);
        complete =
            json_push(list, json_pack("{ss sO sO si}", "name", json_object_iter_key(at), "value",
                                      value, "memoryReference", value, "variablesReference", 0));
    }
    return json_finish(list, complete);
}

/* Takes over `description`. */
static json_t *exception_body(const char *name, json_t *description)
{
    json_t *body = json_pack("{ss ss}", "exceptionId", name, "breakMode", "always");
    return json_finish(body, json_put(body, "description", description));
}

json_t *cause_to_dap(const json_t *cause)
{
    return exception_body(param_text(cause, "name"), describe_cause("", cause));
}

json_t *signal_to_dap(const struct stop *stop)
{
    const char *name = stop->signal;
    return exception_body(name, json_text(stop->host_signal ? strsignal(stop->host_signal) : name));
}
