/* Paths as a target sees them, looked up in a copy of its file system. */
#ifndef UNWIND_ELF_SYSROOT_H
#define UNWIND_ELF_SYSROOT_H

#include <limits.h>
#include <stdbool.h>

/* Follows `path` as if `root` were "/", so that neither ".." nor a symbolic link leads out of it.
 * False if there is no such file. It reads the disk, and belongs on a worker. */
bool sysroot_resolve(const char *root, const char *path, char resolved[PATH_MAX]);

#endif
