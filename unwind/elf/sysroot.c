#include "unwind/elf/sysroot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 };

static bool fits(int length, size_t room)
{
    return length >= 0 && (size_t)length < room;
}

bool sysroot_resolve(const char *root, const char *path, char resolved[PATH_MAX])
{
    char pending[PATH_MAX], link[PATH_MAX];
    if (!fits(snprintf(resolved, PATH_MAX, "%s", root), PATH_MAX) ||
        !fits(snprintf(pending, sizeof pending, "%s", path), sizeof pending))
        return false;
    size_t floor = strlen(root);
    while (floor > 0 && resolved[floor - 1] == '/')
        floor--;

    size_t end = floor;
    unsigned links = 0;
    for (const char *next = pending; *(next += strspn(next, "/"));) {
        const char *name = next;
        int size = (int)strcspn(name, "/");
        next += size;
        if (size <= 2 && strncmp(name, "..", (size_t)size) == 0) {
            while (size == 2 && end > floor && resolved[--end] != '/')
                continue;
            continue;
        }
        if (!fits(snprintf(resolved + end, PATH_MAX - end, "/%.*s", size, name), PATH_MAX - end))
            return false;
        ssize_t length = readlink(resolved, link, sizeof link);
        if (length < 0 && errno == EINVAL) {
            end += (size_t)size + 1;
            continue;
        }
        if (length <= 0 || ++links > LINK_LIMIT)
            return false;
        size_t room = sizeof link - (size_t)length;
        if (!fits(snprintf(link + length, room, "%s", next), room))
            return false;
        end = link[0] == '/' ? floor : end;
        next = memcpy(pending, link, sizeof pending);
    }
    resolved[end] = '\0';
    return true;
}
