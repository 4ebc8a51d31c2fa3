/* Zephyr, ThreadX and NuttX call a task's function. FreeRTOS, RTX, RT-Thread and uC/OS plant its
 * return address. */
#include "unwind/runtimes/runtimes.h"

const struct runtime rtos_runtime = {
    .landmarks = {
        [BEGINS_TASK] = "z_thread_entry _tx_thread_shell_entry nxtask_start",
        [FINISHES_THREAD] =
            ("prvTaskExitError osThreadExit rt_thread_exit _rt_thread_exit _thread_exit "
             "OS_TaskReturn"),
    }};
