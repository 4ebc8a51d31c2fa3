#include "server/base/source_map.h"

#include "server/base/json.h"
#include "unwind/debuginfo/source_path.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

json_t *source_map_new(const struct path_mapping *mappings, size_t count)
{
    json_t *map = json_object();
    bool complete = map != NULL;
    for (size_t i = 0; complete && i < count; i++)
        complete = json_object_set_new_nocheck(map, mappings[i].from,
                                               json_string_nocheck(mappings[i].to)) == 0;
    return json_finish(map, complete);
}

static bool is_link(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISLNK(status.st_mode);
}

/* What follows the folder `from` in `file`, or NULL. Windows pays no heed to case. */
static const char *path_below(const char *from, const char *file)
{
    char folder[PATH_MAX];
    if (strlen(from) + 2 > sizeof folder)
        return NULL;
    source_path_append(folder, 0, from);
    source_path_collapse(folder, NULL);
    size_t size = strlen(folder);
    bool is_windows = source_path_is_windows(file);
    if (size == 0) /* "" has always stood for the root */
        return (file[0] == '/') == !*from && !is_windows ? file : NULL;
    size -= folder[size - 1] == '/';
    return (is_windows ? strncasecmp : strncmp)(file, folder, size) == 0 && strchr("/", file[size])
               ? file + size
               : NULL;
}

static bool apply(json_t *map, const char *file, char mapped[MAPPED_PATH_SIZE])
{
    const char *from, *best = NULL, *rest = NULL;
    json_t *to;
    json_object_foreach(map, from, to)
    {
        const char *below = path_below(from, file);
        if (below && (!rest || below > rest) && json_string_length(to) < PATH_MAX - 1) {
            best = json_string_value(to);
            rest = below;
        }
    }
    if (!best)
        return false;
    size_t length = strlen(best);
    memcpy(mapped, best, length + 1);
    source_path_append(mapped, length, *best ? rest + strspn(rest, "/") : rest);
    return true;
}

const char *source_map_apply(json_t *map, const char *file, char mapped[MAPPED_PATH_SIZE])
{
    char plain[PATH_MAX];
    size_t size = file ? strlen(file) + 1 : 0;
    if (!file || size > sizeof plain)
        return file;
    /* The build folder in build/../src need not have been copied, but it may be what is mapped. */
    source_path_collapse(memcpy(plain, file, size), NULL);
    if (!apply(map, plain, mapped) && !apply(map, file, mapped))
        memcpy(mapped, file, size);
    source_path_collapse(mapped, is_link);
    return mapped;
}
