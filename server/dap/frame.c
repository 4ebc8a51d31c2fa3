#include "server/dap/frame.h"

#include "server/base/json.h"
#include "server/base/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static json_t *describe_cause(const char *label, const struct named_cause *cause)
{
    char address[32] = "";
    if (cause->has_address)
        snprintf(address, sizeof address, " (address 0x%" PRIx64 ")", cause->address);
    return json_sprintf("%s%s%s%s%s%s", label, *label && cause->name ? " " : "",
                        or_nothing(cause->name), address, cause->message ? ": " : "",
                        or_nothing(cause->message));
}

static json_t *name_of(const struct named_code *code)
{
    const char *guess = code->guess ? " (guess)" : "";
    const char *name = code->function ? code->function : code->symbol;
    char others[ALIASES_TEXT_SIZE];
    if (name)
        return json_sprintf("%s%s%s", name, aliases_text(code, others), guess);
    if (code->module)
        return json_sprintf("%s+0x%" PRIx64 "%s", code->module, code->file_address, guess);
    return json_sprintf("0x%" PRIx64 " (unknown code)%s", code->pc, guess);
}

/* What is not known is taken for the first. */
static json_t *position(unsigned number, bool from_0)
{
    return json_integer((number ? number : 1) - from_0);
}

/* An editor knows its files by absolute paths, and passes over a frame whose file is marked. */
static json_t *source_of(const char *file)
{
    bool is_here = access(file, F_OK) == 0;
    char *absolute = is_here && *file != '/' ? realpath(file, NULL) : NULL;
    json_t *source =
        json_pack("{ss ss* ss*}", "name", path_base_name(file), "presentationHint",
                  is_here ? NULL : "deemphasize", "origin", is_here ? NULL : "source not found");
    source = json_finish(source, json_put_text(source, "path", absolute ? absolute : file));
    free(absolute);
    return source;
}

static bool put_source(json_t *entry, const struct named_code *code, struct origin origin)
{
    return json_put(entry, "source", source_of(code->file)) &&
           json_put(entry, "line", position(code->line, origin.lines_from_0)) &&
           json_put(entry, "column", position(code->column, origin.columns_from_0));
}

json_t *frame_to_dap(const struct named_frame *frame, bool with_source, struct origin origin)
{
    const struct named_code *code = frame->code;
    if (frame->cause)
        return new_frame(describe_cause(boundary_label(code->role), frame->cause), "label");
    bool has_source = with_source && code->file && code->line;
    json_t *entry = new_frame(name_of(code), NULL);
    return json_finish(entry,
                       (!has_source || put_source(entry, code, origin)) &&
                           json_put_text(entry, "moduleId", code->module) &&
                           json_put(entry, "instructionPointerReference", json_address(code->pc)));
}

json_t *ending_to_dap(const struct named_stack *stack)
{
    return new_frame(json_sprintf("Backtrace stopped: %s", stack->end_message), "label");
}

/* Takes over `description`. */
static json_t *exception_body(const char *name, json_t *description)
{
    json_t *body = json_pack("{ss ss}", "exceptionId", name, "breakMode", "always");
    return json_finish(body, json_put(body, "description", description));
}

json_t *cause_to_dap(const struct named_cause *cause)
{
    return exception_body(cause->name, describe_cause("", cause));
}

json_t *signal_to_dap(const struct stop *stop, const struct named_cause *cause)
{
    struct named_cause told = cause ? *cause : (struct named_cause){0};
    told.name = stop->host_signal ? strsignal(stop->host_signal) : stop->signal;
    return exception_body(stop->signal, describe_cause("", &told));
}
