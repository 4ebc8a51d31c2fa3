#include "server/stacks/result.h"

#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "unwind/arch.h"

#include <stdlib.h>

struct spelling {
    json_t *
        *rows;   /* by a code's number: that of its frames with no members of their own, or NULL */
    json_t *own; /* an object that is empty between frames */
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
                                   (!code->has_sp || json_put(object, "sp", json_blank())) &&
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

/* What a frame has besides its code and its stack pointer. */
static bool put_own_members(json_t *object, const struct named_frame *frame)
{
    return (!frame->cause || json_put(object, "cause", cause_to_json(frame->cause))) &&
           frame_values_put(object, frame->values) &&
           (!frame->registers ||
            json_put(object, "registers", registers_to_json(frame->registers)));
}

static json_t *frame_to_row(const struct spelling *spelling, const struct named_frame *frame)
{
    if (!put_own_members(spelling->own, frame))
        return NULL;
    if (json_object_size(spelling->own) > 0) {
        json_t *object = code_to_json(frame->code);
        bool complete = json_object_update(object, spelling->own) == 0;
        json_object_clear(spelling->own);
        return json_freeze(json_finish(object, complete));
    }
    json_t **row = &spelling->rows[frame->code->number];
    if (!*row)
        *row = json_freeze(code_to_json(frame->code));
    return json_incref(*row);
}

static json_t *frames_to_json(const struct spelling *spelling, const struct named_stack *stack)
{
    struct json_rows rows = {0};
    bool complete = true;
    for (size_t i = 0; complete && i < stack->count; i++)
        complete =
            json_rows_add(&rows, frame_to_row(spelling, &stack->frames[i]), stack->frames[i].sp);
    return json_rows_finish(&rows, complete);
}

static json_t *ending_to_json(const struct named_stack *stack)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "reason", end_reason_name(stack->end)) &&
                                   json_put_text(object, "message", stack->end_message));
}

static json_t *omission_to_json(const struct named_omission *omission)
{
    json_t *object = json_object();
    return json_finish(object,
                       put_number(object, "at", omission->at) &&
                           put_number(object, "count", omission->count) &&
                           (!omission->period || put_number(object, "period", omission->period)));
}

/* The members that come before the frames. */
static json_t *thread_heading(const struct named_stack *stack)
{
    json_t *thread = json_object();
    return json_finish(
        thread, json_put(thread, "id", json_integer(stack->id)) &&
                    json_put_text(thread, "name", stack->name) &&
                    (!stack->cause || json_put(thread, "cause", cause_to_json(stack->cause))) &&
                    (!stack->omission.count ||
                     json_put(thread, "omitted", omission_to_json(&stack->omission))) &&
                    task_facts_put(thread, stack->task) &&
                    (!stack->unstable || json_put(thread, "unstable", json_true())));
}

/* The members that come before the threads. */
static json_t *result_heading(const struct backtrace *backtrace)
{
    json_t *result = json_object();
    return json_finish(
        result, json_put_text(result, "arch", backtrace->arch->name) &&
                    put_number(result, "stop", backtrace->stop.count) &&
                    json_put_text(result, "reason", stop_reason_name(backtrace->stop.reason)) &&
                    stop_put_outcome(result, &backtrace->stop) &&
                    deadlocks_put(result, backtrace->deadlocks) &&
                    log_lines_put(result, backtrace->log) &&
                    value_list_put(result, "values", backtrace->printed) &&
                    json_put(result, "warnings", warnings_to_json(&backtrace->warnings)));
}

static json_t *thread_to_json(const struct spelling *spelling, const struct named_stack *stack)
{
    json_t *thread = thread_heading(stack);
    return json_finish(thread, json_put(thread, "frames", frames_to_json(spelling, stack)) &&
                                   json_put(thread, "end", ending_to_json(stack)));
}

json_t *backtrace_to_json(const struct backtrace *backtrace)
{
    struct spelling spelling = {calloc(backtrace->code_limit + 1, sizeof(json_t *)), json_object()};
    json_t *result = result_heading(backtrace), *threads = json_array();
    bool complete = json_put(result, "threads", threads) && spelling.rows && spelling.own;
    for (size_t i = 0; complete && i < backtrace->count; i++)
        complete = json_push(threads, thread_to_json(&spelling, &backtrace->threads[i]));
    for (size_t i = 0; spelling.rows && i < backtrace->code_limit; i++)
        json_decref(spelling.rows[i]);
    free(spelling.rows);
    json_decref(spelling.own);
    return json_finish(result, complete);
}
