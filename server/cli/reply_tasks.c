#include "server/cli/reply_tasks.h"

#include "server/base/json.h"
#include "server/base/utf8.h"

static struct optional_number number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return (struct optional_number){json_is_integer(number), json_integer_value(number)};
}

static struct wait_facts read_wait(const json_t *object)
{
    struct wait_facts wait = {.kind = json_text_at(object, "kind"),
                              .name = json_text_at(object, "name"),
                              .holder = number_at(object, "holder"),
                              .times_out = json_is_true(json_object_get(object, "timesOut"))};
    const char *address = json_text_at(object, "address");
    if (!address || !parse_address(address, &wait.address))
        wait.address = 0;
    return wait;
}

const struct task_facts *task_facts_from_reply(struct arena *arena, const json_t *thread)
{
    const json_t *task = json_object_get(thread, "task"), *stack = json_object_get(task, "stack");
    struct task_facts *facts = task ? arena_array(arena, 1, sizeof *facts) : NULL;
    if (facts)
        *facts = (struct task_facts){
            .name = json_text_at(task, "name"),
            .state = json_text_at(task, "state"),
            .id = number_at(task, "id"),
            .process = number_at(task, "process"),
            .priority = number_at(task, "priority"),
            .cpu = number_at(task, "cpu"),
            .stack_size = number_at(stack, "size"),
            .stack_unused = number_at(stack, "unused"),
            .is_estimated = json_is_true(json_object_get(stack, "estimated")),
            .has_overflowed = json_is_true(json_object_get(stack, "overflowed")),
            .is_idle = json_is_true(json_object_get(task, "idle")),
            .waits_on = read_wait(json_object_get(task, "waitsOn")),
        };
    return facts;
}

struct deadlocks deadlocks_from_reply(struct arena *arena, const json_t *reply)
{
    const json_t *list = json_object_get(reply, "deadlocks");
    struct deadlocks found = {arena_array(arena, json_array_size(list), sizeof *found.circles), 0};
    for (; found.circles && found.count < json_array_size(list); found.count++) {
        const json_t *ids = json_array_get(list, found.count);
        struct deadlock *circle = &found.circles[found.count];
        circle->threads = arena_array(arena, json_array_size(ids), sizeof *circle->threads);
        for (; circle->threads && circle->count < json_array_size(ids); circle->count++)
            circle->threads[circle->count] = json_integer_value(json_array_get(ids, circle->count));
    }
    return found;
}

struct log_lines log_lines_from_reply(struct arena *arena, const json_t *reply)
{
    const json_t *list = json_object_get(reply, "log");
    struct log_lines log = {arena_array(arena, json_array_size(list), sizeof *log.lines), 0};
    for (; log.lines && log.count < json_array_size(list); log.count++) {
        const char *line = json_string_value(json_array_get(list, log.count));
        log.lines[log.count] = arena_text(arena, line ? line : "");
    }
    return log;
}
