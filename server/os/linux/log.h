/* The kernel's ring of messages, as it is since Linux 5.10. */
#ifndef SERVER_OS_LINUX_LOG_H
#define SERVER_OS_LINUX_LOG_H

#include "server/os/linux/kernel.h"
#include "server/os/tasks.h"

/* Gives the census the last lines, if they tell of a panic or an oops. */
void log_read_trouble(struct kernel *kernel, struct guest_reader *reader, struct census *census);

#endif
