/* The tasks in a server's reply, which need not be trusted. The texts are borrowed from it. */
#ifndef SERVER_CLI_REPLY_TASKS_H
#define SERVER_CLI_REPLY_TASKS_H

#include "server/os/task_facts.h"

/* NULL if the thread has no task. Both leave a lack of memory to `arena->failed`. */
const struct task_facts *task_facts_from_reply(struct arena *arena, const json_t *thread);
struct deadlocks deadlocks_from_reply(struct arena *arena, const json_t *reply);
struct log_lines log_lines_from_reply(struct arena *arena, const json_t *reply);

#endif
