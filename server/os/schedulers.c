#include "server/os/rtos/rtos.h"
#include "server/os/tasks.h"

const struct scheduler *const schedulers[] = {
    &freertos_kernel.scheduler,
    &threadx_kernel.scheduler,
    &zephyr_kernel.scheduler,
    NULL,
};
