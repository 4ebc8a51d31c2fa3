/* Sources that were built in one folder and are now in another. A map is a JSON {from: to}. */
#ifndef SERVER_BASE_SOURCE_MAP_H
#define SERVER_BASE_SOURCE_MAP_H

#include <jansson.h>
#include <stdbool.h>

struct path_mapping {
    const char *from, *to;
};

/* NULL when out of memory. */
json_t *source_map_new(const struct path_mapping *mappings, size_t count);

/* Sets the "file" of `frame` to `file`, as mapped. The longest prefix wins, and only whole folder
 * names match; "." is a prefix of every relative path. It may look at the disk. `map` and `file`
 * may be NULL. False when out of memory. */
bool source_map_put_file(json_t *map, json_t *frame, const char *file);

#endif
