#include "server/values/value.h"

#include "server/base/json.h"
#include "unwind/hash.h"

#include <string.h>

json_t *value_to_json(const struct shown_value *value)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "name", value->name) &&
                                   json_put_text(object, "type", value->type) &&
                                   json_put_text(object, "value", value->text) &&
                                   json_put_text(object, "unavailable", value->unavailable) &&
                                   (!value->guess || json_put(object, "guess", json_true())));
}

bool value_list_put(json_t *object, const char *key, const struct value_list *list)
{
    json_t *array = list ? json_array() : NULL;
    bool complete = !list || json_put(object, key, array);
    for (size_t i = 0; complete && list && i < list->count; i++)
        complete = json_push(array, value_to_json(&list->items[i]));
    return complete;
}

struct value_list *value_list_new(struct arena *arena, size_t count, struct shown_value **items)
{
    struct value_list *list = arena_array(arena, 1, sizeof *list);
    if (!list || !(*items = arena_array(arena, count, sizeof **items)))
        return NULL;
    *list = (struct value_list){*items, count};
    return list;
}

const struct value_list *value_list_from_reply(struct arena *arena, const json_t *array)
{
    struct shown_value *items;
    const struct value_list *list =
        json_is_array(array) ? value_list_new(arena, json_array_size(array), &items) : NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        const json_t *value = json_array_get(array, i);
        items[i] = (struct shown_value){.name = json_text_at(value, "name"),
                                        .type = json_text_at(value, "type"),
                                        .text = json_text_at(value, "value"),
                                        .unavailable = json_text_at(value, "unavailable"),
                                        .guess = json_is_true(json_object_get(value, "guess"))};
    }
    return list;
}

const struct frame_values *frame_values_from_reply(struct arena *arena, const json_t *frame)
{
    struct frame_values values = {value_list_from_reply(arena, json_object_get(frame, "arguments")),
                                  value_list_from_reply(arena, json_object_get(frame, "locals"))};
    struct frame_values *kept =
        values.arguments || values.locals ? arena_array(arena, 1, sizeof *kept) : NULL;
    if (kept)
        *kept = values;
    return kept;
}

static bool lists_are_same(const struct value_list *one, const struct value_list *other)
{
    if (!one || !other || one->count != other->count)
        return one == other;
    for (size_t i = 0; i < one->count; i++) {
        const char *a = one->items[i].text, *b = other->items[i].text;
        if (a && b ? strcmp(a, b) != 0 : a != b)
            return false;
    }
    return true;
}

bool frame_values_are_same(const struct frame_values *one, const struct frame_values *other)
{
    if (!one || !other)
        return one == other;
    return lists_are_same(one->arguments, other->arguments) &&
           lists_are_same(one->locals, other->locals);
}

static uint64_t hash_list(uint64_t hash, const struct value_list *list)
{
    for (size_t i = 0; list && i < list->count; i++)
        hash = hash_text(hash, list->items[i].text);
    return hash;
}

uint64_t frame_values_hash(uint64_t hash, const struct frame_values *values)
{
    return values ? hash_list(hash_list(hash, values->arguments), values->locals) : hash;
}

bool frame_values_put(json_t *frame, const struct frame_values *values)
{
    return !values || (value_list_put(frame, "arguments", values->arguments) &&
                       value_list_put(frame, "locals", values->locals));
}
