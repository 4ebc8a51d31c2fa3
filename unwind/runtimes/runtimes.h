/* The rows of the registry in runtimes.c. */
#ifndef UNWIND_RUNTIMES_RUNTIMES_H
#define UNWIND_RUNTIMES_RUNTIMES_H

#include "unwind/runtime.h"

extern const struct runtime libc_runtime, go_runtime, linux_runtime, rtos_runtime;

#endif
