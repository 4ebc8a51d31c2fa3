/* Sources that were built in one folder and are now in another. A map is a JSON {from: to}. */
#ifndef SERVER_BASE_SOURCE_MAP_H
#define SERVER_BASE_SOURCE_MAP_H

#include <jansson.h>
#include <limits.h>

enum { MAPPED_PATH_SIZE = 2 * PATH_MAX };

struct path_mapping {
    const char *from, *to;
};

/* NULL when out of memory. */
json_t *source_map_new(const struct path_mapping *mappings, size_t count);

/* Gives `file` as mapped, which may lie in `mapped`. The longest prefix wins, and only whole folder
 * names match; "." is a prefix of every relative path. It may look at the disk. `map` and `file`
 * may be NULL. */
const char *source_map_apply(json_t *map, const char *file, char mapped[MAPPED_PATH_SIZE]);

#endif
