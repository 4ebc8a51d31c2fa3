#include "server/os/linux/linux.h"
#include "server/os/rtos/rtos.h"
#include "server/os/tasks.h"

const struct scheduler *const schedulers[] = {
    &linux_scheduler,
    &freertos_kernel.scheduler,
    &threadx_kernel.scheduler,
    &zephyr_kernel.scheduler,
    NULL,
};
