#include "server/os/task_facts.h"

#include "server/base/json.h"
#include "server/base/utf8.h"

#include <string.h>

const struct task_facts *task_facts_copy(struct arena *arena, const struct task_facts *facts)
{
    struct task_facts *copy = facts ? arena_array(arena, 1, sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    *copy = *facts;
    copy->name = arena_text(arena, facts->name);
    copy->state = arena_text(arena, facts->state);
    copy->waits_on.kind = arena_text(arena, facts->waits_on.kind);
    copy->waits_on.name = arena_text(arena, facts->waits_on.name);
    return copy;
}

struct deadlocks deadlocks_copy(struct arena *arena, struct deadlocks deadlocks)
{
    struct deadlocks copy = {0};
    if (deadlocks.count > 0)
        copy.circles = arena_array(arena, deadlocks.count, sizeof *copy.circles);
    for (size_t i = 0; copy.circles && i < deadlocks.count; i++) {
        struct deadlock circle = deadlocks.circles[i];
        int64_t *threads = arena_array(arena, circle.count, sizeof *threads);
        if (threads)
            copy.circles[copy.count++] = (struct deadlock){
                memcpy(threads, circle.threads, circle.count * sizeof *threads), circle.count};
    }
    return copy;
}

static bool put_number(json_t *object, const char *key, struct optional_number number)
{
    return !number.is_known || json_put(object, key, json_integer(number.value));
}

static bool put_flag(json_t *object, const char *key, bool flag)
{
    return !flag || json_put(object, key, json_true());
}

static json_t *stack_to_json(const struct task_facts *facts)
{
    json_t *stack = json_object();
    return json_finish(stack, put_number(stack, "size", facts->stack_size) &&
                                  put_number(stack, "unused", facts->stack_unused) &&
                                  put_flag(stack, "estimated", facts->is_estimated) &&
                                  put_flag(stack, "overflowed", facts->has_overflowed));
}

static json_t *wait_to_json(const struct wait_facts *wait)
{
    json_t *object = json_object();
    return json_finish(
        object, json_put_text(object, "kind", wait->kind) &&
                    (!wait->address || json_put(object, "address", json_address(wait->address))) &&
                    json_put_text(object, "name", wait->name) &&
                    put_number(object, "holder", wait->holder) &&
                    put_flag(object, "timesOut", wait->times_out));
}

bool task_facts_put(json_t *thread, const struct task_facts *facts)
{
    if (!facts)
        return true;
    bool knows_stack =
        facts->stack_size.is_known || facts->stack_unused.is_known || facts->has_overflowed;
    json_t *task = json_object();
    return json_put(thread, "task", task) && json_put_text(task, "name", facts->name) &&
           json_put_text(task, "state", facts->state) && put_number(task, "id", facts->id) &&
           put_number(task, "process", facts->process) &&
           put_number(task, "priority", facts->priority) && put_number(task, "cpu", facts->cpu) &&
           put_flag(task, "idle", facts->is_idle) &&
           (!knows_stack || json_put(task, "stack", stack_to_json(facts))) &&
           (!facts->waits_on.kind || json_put(task, "waitsOn", wait_to_json(&facts->waits_on)));
}

static json_t *circle_to_json(struct deadlock circle)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < circle.count; i++)
        complete = json_push(list, json_integer(circle.threads[i]));
    return json_finish(list, complete);
}

bool deadlocks_put(json_t *result, struct deadlocks deadlocks)
{
    if (deadlocks.count == 0)
        return true;
    json_t *list = json_array();
    bool complete = json_put(result, "deadlocks", list);
    for (size_t i = 0; complete && i < deadlocks.count; i++)
        complete = json_push(list, circle_to_json(deadlocks.circles[i]));
    return complete;
}

struct log_lines log_lines_copy(struct arena *arena, struct log_lines log)
{
    struct log_lines copy = {log.count ? arena_array(arena, log.count, sizeof *copy.lines) : NULL,
                             0};
    for (; copy.lines && copy.count < log.count; copy.count++)
        copy.lines[copy.count] = arena_text(arena, log.lines[copy.count]);
    return copy;
}

bool log_lines_put(json_t *result, struct log_lines log)
{
    if (log.count == 0)
        return true;
    json_t *lines = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < log.count; i++)
        complete = json_push(lines, json_string(log.lines[i]));
    return json_put(result, "log", json_finish(lines, complete));
}
