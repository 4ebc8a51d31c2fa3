#ifndef SERVER_OS_RTOS_CONTEXTS_H
#define SERVER_OS_RTOS_CONTEXTS_H

#include "server/os/rtos/rtos.h"

/* Of all tasks that do not run, wanted or not, since a stack may tell what its task waits on. */
bool contexts_restore(struct census *census, struct error *error);

#endif
