#include "server/dap/handles.h"

#include "server/base/json.h"
#include "server/base/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t add(struct handles *handles, const char *key, struct handle handle)
{
    int64_t number = handles->stale + (int64_t)handles->list.count + 1;
    if (!handles->numbers)
        handles->numbers = json_object();
    if (handle.expression && !(handle.expression = arena_text(&handles->texts, handle.expression)))
        return 0;
    return array_push(&handles->list, &handle, sizeof handle) &&
                   json_put(handles->numbers, key, json_integer(number))
               ? number
               : 0;
}

int64_t handles_number(struct handles *handles, struct handle handle)
{
    json_t *key =
        json_sprintf("%d %" PRId64 " %" PRId64 " %zu %s", (int)handle.kind, handle.parent,
                     handle.thread, handle.index, handle.expression ? handle.expression : "");
    if (!key)
        return 0;
    const json_t *known = json_object_get(handles->numbers, json_string_value(key));
    int64_t number =
        known ? json_integer_value(known) : add(handles, json_string_value(key), handle);
    json_decref(key);
    return number;
}

const struct handle *handles_find(const struct handles *handles, int64_t number)
{
    const struct handle *list = handles->list.items;
    bool is_current =
        number > handles->stale && (uint64_t)(number - handles->stale) <= handles->list.count;
    return is_current ? &list[number - handles->stale - 1] : NULL;
}

void handles_clear(struct handles *handles)
{
    free(handles->list.items);
    json_decref(handles->numbers);
    arena_free(&handles->texts);
    *handles = (struct handles){.stale = handles->stale + (int64_t)handles->list.count};
}
