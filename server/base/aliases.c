#include "server/base/aliases.h"

#include <stdio.h>

const char *aliases_text(const json_t *frame, char text[ALIASES_TEXT_SIZE])
{
    enum { SHOWN_LIMIT = 3, ROOM_FOR_REST = 48 };
    const json_t *aliases = json_object_get(frame, "aliases");
    size_t count = json_array_size(aliases), shown = 0, length = 0;
    if (count == 0)
        return "";
    for (; shown < count && shown < SHOWN_LIMIT; shown++) {
        const json_t *name = json_array_get(aliases, shown);
        if (!json_is_string(name) ||
            length + json_string_length(name) > ALIASES_TEXT_SIZE - ROOM_FOR_REST)
            break;
        length +=
            (size_t)sprintf(text + length, shown ? ", %s" : " (or %s", json_string_value(name));
    }
    if (shown == count)
        sprintf(text + length, ")");
    else
        sprintf(text + length, shown ? " and %zu more)" : " (or %zu more)", count - shown);
    return text;
}
