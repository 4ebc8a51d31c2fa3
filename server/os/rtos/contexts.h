/* The saved contexts of tasks. */
#ifndef SERVER_OS_RTOS_CONTEXTS_H
#define SERVER_OS_RTOS_CONTEXTS_H

#include "server/os/rtos/rtos.h"

/* `context` may tell its problem even if it is refuted. */
enum verdict context_find(struct inquiry *inquiry, const struct os_task *task,
                          struct saved_context *context);
void contexts_doubt_all(struct census *census);

/* Of all tasks that do not run, wanted or not, since a stack may tell what its task waits on. */
bool contexts_restore(struct census *census, struct error *error);

#endif
