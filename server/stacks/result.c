#include "server/stacks/result.h"

#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "unwind/arch.h"

#include <stdlib.h>
#include <string.h>

struct spelling {
    const struct backtrace *backtrace;
    json_t **objects; /* by a code's number: the latest of its frames, or NULL */
    FILE *stream;     /* if it is printed */
    size_t flags;
};

static bool put_number(json_t *object, const char *key, uint64_t number)
{
    return json_put(object, key, json_integer((json_int_t)number));
}

static json_t *aliases_to_json(const struct named_code *code)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < code->alias_count; i++)
        complete = json_push(list, json_text(code->aliases[i]));
    return json_finish(list, complete);
}

static bool put_names(json_t *object, const struct named_code *code)
{
    return json_put_text(object, "module", code->module) &&
           (!code->module || json_put(object, "fileAddress", json_address(code->file_address))) &&
           json_put_text(object, "function", code->function) &&
           (!code->alias_count || json_put(object, "aliases", aliases_to_json(code))) &&
           json_put_text(object, "symbol", code->symbol) &&
           (!code->symbol || put_number(object, "offset", code->offset)) &&
           json_put_text(object, "file", code->file) &&
           (!code->line || put_number(object, "line", code->line)) &&
           (!code->column || put_number(object, "column", code->column));
}

/* It keeps a place for the stack pointer. */
static json_t *code_to_json(const struct named_code *code)
{
    json_t *object = json_object();
    return json_finish(object, json_put(object, "pc", json_address(code->pc)) &&
                                   (!code->has_sp || json_put(object, "sp", json_null())) &&
                                   json_put_text(object, "kind", role_name(code->role)) &&
                                   json_put_text(object, "method", method_name(code->method)) &&
                                   (!code->guess || json_put(object, "guess", json_true())) &&
                                   put_names(object, code));
}

static json_t *cause_to_json(const struct named_cause *cause)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "name", cause->name) &&
                                   (!cause->has_address ||
                                    json_put(object, "address", json_address(cause->address))) &&
                                   json_put_text(object, "message", cause->message));
}

static json_t *registers_to_json(const struct named_register *each)
{
    json_t *object = json_object();
    bool complete = true;
    for (; complete && each->name; each++)
        complete = json_put(object, each->name, json_address(each->value));
    return json_finish(object, complete);
}

/* Frames of one code have the same members, so one object serves them in turn. It is borrowed until
 * the next call. */
static json_t *frame_as_json(const struct spelling *spelling, const struct named_frame *frame)
{
    json_t **object = &spelling->objects[frame->code->number];
    bool complete =
        (*object || (*object = code_to_json(frame->code))) &&
        (!frame->code->has_sp || json_put(*object, "sp", json_address(frame->sp))) &&
        (!frame->cause || json_put(*object, "cause", cause_to_json(frame->cause))) &&
        (!frame->registers || json_put(*object, "registers", registers_to_json(frame->registers)));
    return complete ? *object : NULL;
}

static json_t *ending_to_json(const struct named_stack *stack)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "reason", end_reason_name(stack->end)) &&
                                   json_put_text(object, "message", stack->end_message));
}

/* The members that come before the frames. */
static json_t *thread_heading(const struct named_stack *stack)
{
    json_t *thread = json_object();
    return json_finish(thread, json_put(thread, "id", json_integer(stack->id)) &&
                                   json_put_text(thread, "name", stack->name) &&
                                   task_facts_put(thread, stack->task) &&
                                   (!stack->unstable || json_put(thread, "unstable", json_true())));
}

/* The members that come before the threads. */
static json_t *result_heading(const struct backtrace *backtrace)
{
    json_t *result = json_object();
    return json_finish(result,
                       json_put_text(result, "arch", backtrace->arch->name) &&
                           put_number(result, "stop", backtrace->stop.count) &&
                           stop_put_outcome(result, &backtrace->stop) &&
                           deadlocks_put(result, backtrace->deadlocks) &&
                           json_put(result, "warnings", warnings_to_json(&backtrace->warnings)));
}

static bool spelling_begin(struct spelling *spelling)
{
    spelling->objects = calloc(spelling->backtrace->code_limit + 1, sizeof(json_t *));
    return spelling->objects != NULL;
}

static void spelling_end(const struct spelling *spelling)
{
    for (size_t i = 0; spelling->objects && i < spelling->backtrace->code_limit; i++)
        json_decref(spelling->objects[i]);
    free(spelling->objects);
}

/* Jansson's copy leaves out the members that it has no memory for. */
static json_t *whole_copy(json_t *object)
{
    json_t *copy = json_copy(object);
    return json_finish(copy, json_object_size(copy) == json_object_size(object));
}

static json_t *thread_to_json(const struct spelling *spelling, const struct named_stack *stack)
{
    json_t *thread = thread_heading(stack), *frames = json_array();
    bool complete = json_put(thread, "frames", frames);
    for (size_t i = 0; complete && i < stack->count; i++)
        complete = json_push(frames, whole_copy(frame_as_json(spelling, &stack->frames[i])));
    return json_finish(thread, complete && json_put(thread, "end", ending_to_json(stack)));
}

json_t *backtrace_to_json(const struct backtrace *backtrace)
{
    struct spelling spelling = {.backtrace = backtrace};
    json_t *result = result_heading(backtrace), *threads = json_array();
    bool complete = json_put(result, "threads", threads) && spelling_begin(&spelling);
    for (size_t i = 0; complete && i < backtrace->count; i++)
        complete = json_push(threads, thread_to_json(&spelling, &backtrace->threads[i]));
    spelling_end(&spelling);
    return json_finish(result, complete);
}

/* Takes over `object`, which may be NULL from a failed maker. `end` takes its last brace's place.
 */
static bool print_object(const struct spelling *spelling, const char *before, json_t *object,
                         const char *end)
{
    char *text = object ? json_write(object, spelling->flags) : NULL;
    json_decref(object);
    if (!text)
        return false;
    fputs(before, spelling->stream);
    fwrite(text, 1, strlen(text) - 1, spelling->stream);
    fputs(end, spelling->stream);
    free(text);
    return true;
}

static bool print_thread(const struct spelling *spelling, const char *before,
                         const struct named_stack *stack)
{
    bool complete = print_object(spelling, before, thread_heading(stack), ",\"frames\":[");
    for (size_t i = 0; complete && i < stack->count; i++)
        complete = print_object(spelling, i ? "," : "",
                                json_incref(frame_as_json(spelling, &stack->frames[i])), "}");
    return complete && print_object(spelling, "],\"end\":", ending_to_json(stack), "}}");
}

bool backtrace_print_json(FILE *stream, const struct backtrace *backtrace, size_t flags)
{
    struct spelling spelling = {.backtrace = backtrace, .stream = stream, .flags = flags};
    bool complete = spelling_begin(&spelling) &&
                    print_object(&spelling, "", result_heading(backtrace), ",\"threads\":[");
    for (size_t i = 0; complete && i < backtrace->count; i++)
        complete = print_thread(&spelling, i ? "," : "", &backtrace->threads[i]);
    fputs("]}", stream);
    spelling_end(&spelling);
    return complete;
}
