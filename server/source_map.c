#include "server/source_map.h"

#include "server/json.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

json_t *source_map_new(const struct path_mapping *mappings, size_t count)
{
    json_t *map = json_object();
    bool complete = map != NULL;
    for (size_t i = 0; complete && i < count; i++)
        complete = json_object_set_new_nocheck(map, mappings[i].from,
                                               json_string_nocheck(mappings[i].to)) == 0;
    return json_finish(map, complete);
}

bool source_map_put_file(json_t *map, json_t *frame, const char *file)
{
    const char *from, *best = NULL;
    size_t best_size = 0;
    json_t *to;
    json_object_foreach(file ? map : NULL, from, to)
    {
        size_t size = strlen(from);
        while (size > 0 && from[size - 1] == '/')
            size--;
        if (strncmp(file, from, size) == 0 && (file[size] == '/' || !file[size]) &&
            (!best || size > best_size)) {
            best = json_string_value(to);
            best_size = size;
        }
    }
    char mapped[2 * PATH_MAX];
    if (best) {
        size_t size = strlen(best);
        size -= size > 0 && best[size - 1] == '/';
        snprintf(mapped, sizeof mapped, "%.*s%s", (int)size, best, file + best_size);
    }
    return json_put_text(frame, "file", best ? mapped : file);
}
