/* What a task waits on, and who holds that, by its stack. */
#ifndef SERVER_OS_LINUX_WAITS_H
#define SERVER_OS_LINUX_WAITS_H

#include "server/os/tasks.h"

/* As `review` in struct scheduler. */
bool waits_review(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                  struct error *error);

#endif
