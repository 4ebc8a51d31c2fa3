/* The task that each processor runs, by the scheduler's queues. */
#ifndef SERVER_OS_LINUX_PROCESSORS_H
#define SERVER_OS_LINUX_PROCESSORS_H

#include "server/os/linux/kernel.h"

/* Fills in `kernel->queues` for so many processors, once. The layout of a task is settled. */
bool processors_find_queues(struct kernel *kernel, struct guest_reader *reader, size_t count);

#endif
