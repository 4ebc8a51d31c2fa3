#include "server/cli/reply.h"

#include "arch/registry.h"
#include "server/base/json.h"
#include "server/base/json_rows.h"
#include "server/cli/reply_tasks.h"

#include <stdio.h>

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static uint64_t address_of(const json_t *value)
{
    uint64_t address;
    return json_is_string(value) && parse_address(json_string_value(value), &address) ? address : 0;
}

static void read_aliases(struct arena *arena, const json_t *list, struct named_code *code)
{
    code->aliases = arena_array(arena, json_array_size(list), sizeof *code->aliases);
    for (; code->aliases && code->alias_count < json_array_size(list); code->alias_count++)
        code->aliases[code->alias_count] =
            json_string_value(json_array_get(list, code->alias_count));
}

static enum frame_role role_of(const json_t *frame)
{
    for (enum frame_role role = ROLE_CALL; role < ROLE_COUNT; role++) {
        if (json_text_is(frame, "kind", role_name(role)))
            return role;
    }
    return ROLE_CALL;
}

static void read_code(struct arena *arena, const json_t *frame, struct named_code *code)
{
    code->pc = address_of(json_object_get(frame, "pc"));
    code->role = role_of(frame);
    code->guess = json_is_true(json_object_get(frame, "guess"));
    code->module = json_text_at(frame, "module");
    code->file_address = address_of(json_object_get(frame, "fileAddress"));
    code->function = json_text_at(frame, "function");
    read_aliases(arena, json_object_get(frame, "aliases"), code);
    code->symbol = json_text_at(frame, "symbol");
    code->offset = (uint64_t)number_at(frame, "offset");
    code->file = json_text_at(frame, "file");
    code->line = (unsigned)number_at(frame, "line");
}

static const struct named_cause *read_cause(struct arena *arena, const json_t *object)
{
    struct named_cause *cause = arena_array(arena, 1, sizeof *cause);
    if (cause)
        *cause = (struct named_cause){
            .name = json_text_at(object, "name"),
            .message = json_text_at(object, "message"),
            .has_address = json_text_at(object, "address") != NULL,
            .address = address_of(json_object_get(object, "address")),
        };
    return cause;
}

static const struct named_register *read_registers(struct arena *arena, json_t *object)
{
    struct named_register *registers =
        object ? arena_array(arena, json_object_size(object) + 1, sizeof *registers) : NULL;
    struct named_register *next = registers;
    for (void *at = json_object_iter(object); next && at; at = json_object_iter_next(object, at))
        *next++ = (struct named_register){json_object_iter_key(at),
                                          address_of(json_object_iter_value(at))};
    return registers;
}

static bool read_frame(struct backtrace *backtrace, const json_t *object, struct named_stack *stack)
{
    struct arena *arena = &backtrace->arena;
    struct named_code *code = backtrace_add_code(backtrace);
    if (!code)
        return false;
    read_code(arena, object, code);
    struct named_frame frame = {.code = code,
                                .registers =
                                    read_registers(arena, json_object_get(object, "registers")),
                                .values = frame_values_from_reply(arena, object)};
    if (code->role == ROLE_SIGNAL || code->role == ROLE_EXCEPTION)
        frame.cause = read_cause(arena, json_object_get(object, "cause"));
    return backtrace_add_frame(backtrace, stack, frame);
}

/* Rows share their objects, so a repeated frame is a copy of the one that was read. */
static bool read_frames(struct backtrace *backtrace, const json_t *frames, json_t *seen,
                        struct named_stack *stack)
{
    bool complete = true;
    for (size_t i = 0; complete && i < json_rows_count(frames); i++) {
        const json_t *object = json_array_get(frames, i);
        size_t earlier;
        complete = json_rows_note(seen, object, backtrace->frame_count, &earlier) &&
                   (earlier < backtrace->frame_count
                        ? backtrace_add_frame(backtrace, stack, backtrace->frames[earlier])
                        : read_frame(backtrace, object, stack));
    }
    return complete;
}

/* A reason that we do not know is no true end either, and its message still tells. */
static void read_ending(const json_t *end, struct named_stack *stack)
{
    const char *reason = json_text_at(end, "reason"), *message = json_text_at(end, "message");
    stack->end = END_OUTERMOST;
    while (reason && stack->end < END_CORRUPT &&
           !json_text_is(end, "reason", end_reason_name(stack->end)))
        stack->end++;
    stack->end_message = message ? message : reason ? reason : "";
}

static bool read_thread(struct backtrace *backtrace, const json_t *thread, json_t *seen,
                        struct named_stack *stack)
{
    stack->id = number_at(thread, "id");
    stack->name = json_text_at(thread, "name");
    stack->task = task_facts_from_reply(&backtrace->arena, thread);
    stack->unstable = json_is_true(json_object_get(thread, "unstable"));
    const json_t *cause = json_object_get(thread, "cause"),
                 *gap = json_object_get(thread, "omitted");
    stack->cause = cause ? read_cause(&backtrace->arena, cause) : NULL;
    stack->omission =
        (struct named_omission){(size_t)number_at(gap, "at"), (size_t)number_at(gap, "count"),
                                (size_t)number_at(gap, "period")};
    read_ending(json_object_get(thread, "end"), stack);
    return read_frames(backtrace, json_object_get(thread, "frames"), seen, stack);
}

struct stop stop_from_reply(const json_t *reply)
{
    struct stop stop = {.exit_code = (int)number_at(reply, "exitCode")};
    const char *signal = json_text_at(reply, "signal");
    snprintf(stop.signal, sizeof stop.signal, "%s", signal ? signal : "");
    const char *place = json_text_at(reply, "place");
    snprintf(stop.place, sizeof stop.place, "%s", place ? place : "");
    stop.state = json_object_get(reply, "exitCode")        ? TARGET_EXITED
                 : json_text_is(reply, "state", "running") ? TARGET_RUNNING
                 : json_text_is(reply, "state", "stopped") ? TARGET_STOPPED
                                                           : TARGET_DISCONNECTED;
    return stop;
}

struct figures figures_from_reply(const json_t *reply)
{
    struct stub_stats stats = {
        .packets = (uint64_t)number_at(reply, "packets"),
        .round_trips = (uint64_t)number_at(reply, "roundTrips"),
        .bytes = (uint64_t)number_at(reply, "bytes"),
        .halted_seconds = json_number_value(json_object_get(reply, "haltedMs")) / 1e3,
    };
    return (struct figures){reply != NULL, stats};
}

struct backtrace *backtrace_from_reply(const json_t *reply)
{
    const json_t *threads = json_object_get(reply, "threads");
    const char *arch = json_text_at(reply, "arch");
    struct backtrace *backtrace = backtrace_new(json_array_size(threads));
    if (!backtrace)
        return NULL;
    backtrace->arch = arch ? arch_by_name(arch) : NULL;
    backtrace->stop = stop_from_reply(reply);
    backtrace->printed = value_list_from_reply(&backtrace->arena, json_object_get(reply, "values"));
    backtrace->log = log_lines_from_reply(&backtrace->arena, reply);
    backtrace->deadlocks = deadlocks_from_reply(&backtrace->arena, reply);
    warnings_from_reply(&backtrace->warnings, reply);
    json_t *seen = json_object();
    bool complete = true;
    for (size_t i = 0; complete && i < backtrace->count; i++)
        complete = read_thread(backtrace, json_array_get(threads, i), seen, &backtrace->threads[i]);
    json_decref(seen);
    return backtrace_finish(backtrace, complete);
}
