/* Paths as text. Nothing here looks at a file. */
#ifndef SERVER_BASE_PATH_H
#define SERVER_BASE_PATH_H

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

/* The part of `path` after its last slash. What comes before that is its folder. */
static inline const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

#endif
