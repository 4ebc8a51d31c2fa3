/* Works out from a program's ELF file how to run it. */
#ifndef SERVER_LAUNCH_PLAN_H
#define SERVER_LAUNCH_PLAN_H

#include "server/base/error.h"

#include <limits.h>

struct plan {
    char program[PATH_MAX];
    char emulator[PATH_MAX];
    char sysroot[PATH_MAX]; /* empty if the host's root will do */
};

/* Reads files, so it belongs on a worker. `sysroot` is the user's choice, or NULL. */
bool plan_make(const char *program, const char *sysroot, struct plan *plan, struct error *error);

#endif
