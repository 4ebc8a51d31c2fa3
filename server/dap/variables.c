/* A frame's scopes, their variables, and expressions. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <inttypes.h>
#include <string.h>

static bool is_frame(const struct handle *handle)
{
    return handle->kind == HANDLE_FRAME || handle->kind == HANDLE_BARE_FRAME ||
           handle->kind == HANDLE_LABEL;
}

static const struct handle *find_handle(const struct session *session, int64_t number,
                                        bool wants_frame, struct error *error)
{
    const struct handle *handle = handles_find(&session->handles, number);
    if (handle && is_frame(handle) == wants_frame)
        return handle;
    error_set(error, ERROR_INVALID_PARAMS,
              "there is no %s %" PRId64 " at this stop; ask for the stack again",
              wants_frame ? "frame" : "list of variables", number);
    return NULL;
}

static bool push_scope(struct session *session, json_t *list, const char *name, const char *hint,
                       struct handle handle)
{
    int64_t number = handles_number(&session->handles, handle);
    return number &&
           json_push(list, json_pack("{ss ss* sI sb}", "name", name, "presentationHint", hint,
                                     "variablesReference", (json_int_t)number, "expensive", false));
}

json_t *dap_scopes(struct session *session, json_t *arguments, struct error *error)
{
    int64_t id = param_integer(arguments, "frameId");
    const struct handle *frame = find_handle(session, id, true, error);
    if (!frame)
        return NULL;
    enum handle_kind kind = frame->kind;
    json_t *list = json_array();
    bool complete =
        kind != HANDLE_FRAME ||
        (push_scope(session, list, "Locals", "locals",
                    (struct handle){HANDLE_LOCALS, .parent = id}) &&
         push_scope(session, list, "Globals", NULL, (struct handle){HANDLE_STATICS, .parent = id}));
    complete = complete && (kind == HANDLE_LABEL ||
                            push_scope(session, list, "Registers", "registers",
                                       (struct handle){HANDLE_REGISTERS, .parent = id}));
    return json_wrap("scopes", json_finish(list, complete));
}

static bool is_child(const struct handle *handle)
{
    return handle->kind == HANDLE_MEMBERS || handle->kind == HANDLE_ELEMENTS;
}

static struct value_request request_for(const struct session *session, int64_t number)
{
    static const enum value_root roots[] = {[HANDLE_LOCALS] = ROOT_LOCALS,
                                            [HANDLE_STATICS] = ROOT_STATICS,
                                            [HANDLE_ARGUMENTS] = ROOT_ARGUMENTS,
                                            [HANDLE_EXPRESSION] = ROOT_EXPRESSION};
    const struct handles *handles = &session->handles;
    struct value_request request = {.tasks = session->tasks};
    const struct handle *list = handles_find(handles, number), *root = list;
    for (; is_child(root); root = handles_find(handles, root->parent))
        request.depth++;
    for (size_t step = request.depth; step > 0; list = handles_find(handles, list->parent))
        request.path[--step] = (uint32_t)list->index;
    request.root = roots[root->kind];
    request.expression = root->expression;
    const struct handle *frame = handles_find(handles, root->parent);
    request.has_thread = request.has_frame = frame != NULL;
    request.thread = frame ? frame->thread : 0;
    request.frame = frame ? frame->index : 0;
    return request;
}

/* What a pointer leads to has no name of its own. */
static const char *name_of(const struct shown_value *value)
{
    return strcmp(value->name, "*") == 0 && value->expression ? value->expression : value->name;
}

static json_t *text_of(const struct shown_value *value)
{
    return value->text ? json_sprintf("%s%s", value->text, value->guess ? " (guess)" : "")
                       : json_sprintf("<%s>", value->unavailable);
}

/* What a variable and the result of an expression have in common. The value is the one at `index`
 * in the list `parent`. */
static json_t *describe(struct session *session, const struct shown_value *value,
                        const char *text_key, int64_t parent, size_t index)
{
    size_t count = value->child_count;
    struct handle children = {value->has_elements ? HANDLE_ELEMENTS : HANDLE_MEMBERS,
                              .parent = parent, .index = index, .count = count};
    int64_t number = count ? handles_number(&session->handles, children) : 0;
    json_t *entry =
        json_pack("{ss* sI}", "type", value->type, "variablesReference", (json_int_t)number);
    return json_finish(
        entry,
        (number || !count) && json_put(entry, text_key, text_of(value)) &&
            (!count || json_put(entry, value->has_elements ? "indexedVariables" : "namedVariables",
                                json_integer((json_int_t)count))) &&
            (!value->has_address ||
             json_put(entry, "memoryReference", json_address(value->address))));
}

/* Adds up to `count` values of the list `number`, from `start` on; 0 stands for a page of them. */
static bool push_values(struct session *session, json_t *list, int64_t number, size_t start,
                        size_t count, struct error *error)
{
    struct value_request request = request_for(session, number);
    struct value_listing listing = {0};
    request.start = start;
    request.count = count < VALUE_PAGE_LIMIT ? count : VALUE_PAGE_LIMIT;
    bool complete = target_values(session->target, &request, &listing, error);
    if (complete)
        error_no_memory(error);
    for (size_t i = 0; complete && i < listing.values.count; i++) {
        const struct shown_value *value = &listing.values.items[i];
        json_t *entry = describe(session, value, "value", number, start + i);
        complete = json_push(
            list, json_finish(entry, json_put_text(entry, "name", name_of(value)) &&
                                         json_put_text(entry, "evaluateName", value->expression)));
    }
    arena_free(&listing.arena);
    return complete;
}

/* For an editor that does not page. */
static bool push_ellipsis(json_t *list, const char *text)
{
    return json_push(
        list, json_pack("{ss ss si}", "name", "...", "value", text, "variablesReference", 0));
}

static bool push_registers(struct session *session, json_t *list, const struct handle *frame,
                           struct error *error)
{
    struct backtrace_options options = {.start = frame->index, .max_frames = 1, .registers = true};
    struct backtrace *backtrace = session_backtrace(session, frame->thread, options, error);
    if (!backtrace)
        return false;
    const struct named_stack *stack = backtrace->threads;
    const struct named_register *each = stack->count ? stack->frames->registers : NULL;
    bool complete = true;
    for (; complete && each && each->name; each++) {
        json_t *value = json_address(each->value);
        complete = json_push(list, json_pack("{ss sO sO si}", "name", each->name, "value", value,
                                             "memoryReference", value, "variablesReference", 0));
        json_decref(value);
    }
    backtrace_free(backtrace);
    return complete || error_no_memory(error);
}

/* The name of an argument may stand for a local of an inner block. */
static bool mark_hidden(json_t *list, size_t argument_count)
{
    for (size_t i = 0; i < argument_count; i++) {
        json_t *argument = json_array_get(list, i);
        const char *name = json_text_at(argument, "name");
        size_t local = argument_count;
        while (local < json_array_size(list) &&
               !json_text_is(json_array_get(list, local), "name", name))
            local++;
        if (local == json_array_size(list))
            continue;
        json_object_del(argument, "evaluateName");
        if (!json_put(argument, "name", json_sprintf("%s (argument)", name)))
            return false;
    }
    return true;
}

/* The scopes that are read whole, and then cut to the page. */
static bool push_frames_own(struct session *session, json_t *list, int64_t number,
                            struct handle scope, struct error *error)
{
    if (scope.kind == HANDLE_REGISTERS)
        return push_registers(session, list, handles_find(&session->handles, scope.parent), error);
    /* An editor opens only the first scope by itself, so that has the arguments too. */
    int64_t arguments = handles_number(&session->handles,
                                       (struct handle){HANDLE_ARGUMENTS, .parent = scope.parent});
    if (!arguments || !push_values(session, list, arguments, 0, 0, error))
        return false;
    size_t argument_count = json_array_size(list);
    return push_values(session, list, number, 0, 0, error) && mark_hidden(list, argument_count);
}

static void cut_to_page(json_t *list, size_t start, size_t count)
{
    for (size_t i = 0; i < start && json_array_size(list) > 0; i++)
        json_array_remove(list, 0);
    while (count && json_array_size(list) > count)
        json_array_remove(list, count);
}

static bool push_page(struct session *session, json_t *list, const json_t *arguments,
                      struct handle handle, struct error *error)
{
    int64_t number = param_integer(arguments, "variablesReference");
    size_t start = (size_t)param_integer(arguments, "start");
    size_t count = (size_t)param_integer(arguments, "count");
    if (json_text_is(arguments, "filter", handle.kind == HANDLE_ELEMENTS ? "named" : "indexed"))
        return true;
    if (handle.kind == HANDLE_LOCALS || handle.kind == HANDLE_REGISTERS) {
        bool complete = push_frames_own(session, list, number, handle, error);
        cut_to_page(list, start, count);
        return complete;
    }
    if (!push_values(session, list, number, start, count, error))
        return false;
    bool is_cut = json_array_size(list) == VALUE_PAGE_LIMIT && count != VALUE_PAGE_LIMIT &&
                  handle.count != start + VALUE_PAGE_LIMIT;
    return !is_cut || push_ellipsis(list, "the rest is left out; watch the one that you want");
}

json_t *dap_variables(struct session *session, json_t *arguments, struct error *error)
{
    const struct handle *handle =
        find_handle(session, param_integer(arguments, "variablesReference"), false, error);
    if (!handle)
        return NULL;
    json_t *list = json_array();
    return json_wrap("variables",
                     json_finish(list, push_page(session, list, arguments, *handle, error)));
}

/* A watch shows its error beside the expression, in a narrow pane, so the cause must come first. */
static void drop_quotation(struct error *error)
{
    const char *column = *error->message == '\'' ? strstr(error->message, "', column ") : NULL;
    const char *cause = column ? strstr(column, ": ") : NULL;
    if (cause)
        memmove(error->message, cause + 2, strlen(cause + 2) + 1);
}

json_t *dap_evaluate(struct session *session, json_t *arguments, struct error *error)
{
    struct handle root = {HANDLE_EXPRESSION, .expression = param_text(arguments, "expression")};
    if (param_value(arguments, "frameId")) {
        int64_t id = param_integer(arguments, "frameId");
        const struct handle *frame = find_handle(session, id, true, error);
        if (!frame)
            return NULL;
        root.parent = frame->kind == HANDLE_LABEL ? 0 : id;
    }
    int64_t number = handles_number(&session->handles, root);
    if (!number)
        return NULL;
    struct value_request request = request_for(session, number);
    struct value_listing listing = {0};
    json_t *body = NULL;
    if (target_values(session->target, &request, &listing, error)) {
        error_no_memory(error);
        body = describe(session, listing.values.items, "result", number, 0);
    } else if (json_text_is(arguments, "context", "watch")) {
        drop_quotation(error);
    }
    arena_free(&listing.arena);
    return body;
}
