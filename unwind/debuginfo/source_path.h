/* The paths in debug information, which are those of the machine that compiled the program. */
#ifndef UNWIND_DEBUGINFO_SOURCE_PATH_H
#define UNWIND_DEBUGINFO_SOURCE_PATH_H

#include <stdbool.h>
#include <stddef.h>

/* Whether it begins with a drive, or with a server as in \\server\share. */
bool source_path_is_windows(const char *path);

/* Adds `more` to the `length` bytes in `path`, or replaces them if it is absolute, and gives the
 * new length. Empty and "." steps are left out, and a Windows path gets forward slashes. `path`
 * needs room for both, a slash and a terminator. */
size_t source_path_append(char *path, size_t length, const char *more);

/* Takes each ".." out together with the folder before it, unless `is_link` says that this folder is
 * a link, from which ".." leads elsewhere. `is_link` may be NULL. */
void source_path_collapse(char *path, bool (*is_link)(const char *folder));

/* What follows the last slash of either kind. */
const char *source_base_name(const char *path);

#endif
