/* Linux as a machine's guest, read from its memory alone. */
#ifndef SERVER_OS_LINUX_LINUX_H
#define SERVER_OS_LINUX_LINUX_H

#include "server/os/systems.h"
#include "server/os/tasks.h"

extern const struct guest_kernel linux_kernel;
extern const struct scheduler linux_scheduler;

#endif
