#include "unwind/debuginfo/source_path.h"

#include <ctype.h>
#include <string.h>

static bool has_drive(const char *path)
{
    return isalpha((unsigned char)path[0]) && path[1] == ':' && strchr("/\\", path[2]);
}

static bool has_server(const char *path)
{
    return path[0] == '\\' && path[1] == '\\';
}

bool source_path_is_windows(const char *path)
{
    return has_drive(path) || has_server(path) || strncmp(path, "//", 2) == 0;
}

size_t source_path_append(char *path, size_t length, const char *more)
{
    path[length] = '\0';
    if (has_drive(more) || has_server(more) || more[0] == '/')
        length = 0;
    bool is_windows = length ? source_path_is_windows(path) : has_drive(more) || has_server(more);
    /* A relative path from Windows, with nothing to say so but its slashes. */
    is_windows |= (!length || path[0] != '/') && more[0] != '/' && strchr(more, '\\');
    const char *separators = is_windows ? "/\\" : "/";
    for (size_t slashes = has_server(more) ? 2 : more[0] == '/'; slashes > 0; slashes--)
        path[length++] = '/';
    for (size_t size; *(more += strspn(more, separators)); more += size) {
        size = strcspn(more, separators);
        if (size == 1 && more[0] == '.')
            continue;
        if (length && path[length - 1] != '/')
            path[length++] = '/';
        memcpy(path + length, more, size);
        length += size;
    }
    path[length] = '\0';
    return length;
}

void source_path_collapse(char *path, bool (*is_link)(const char *folder))
{
    /* No ".." climbs above `floor`. */
    char *floor = path + (has_drive(path) ? 2 : strspn(path, "/")), *kept = floor;
    for (char *step = floor, *next; *step; step = next) {
        step += *step == '/';
        next = step + strcspn(step, "/");
        bool climbs = next - step == 2 && step[0] == '.' && step[1] == '.';
        if (climbs && kept > floor) {
            *kept = '\0';
            if (!is_link || !is_link(path)) {
                while (kept > floor && *--kept != '/')
                    continue;
                continue;
            }
        }
        if (kept > path && kept[-1] != '/')
            *kept++ = '/';
        memmove(kept, step, (size_t)(next - step));
        kept += next - step;
        floor = climbs ? kept : floor;
    }
    *kept = '\0';
}

const char *source_base_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}
