/* Where Linux begins a task, or a processor's idle task. */
#include "unwind/runtimes/runtimes.h"

const struct runtime linux_runtime = {
    .landmarks = {
        [BEGINS_TASK] = "ret_from_fork ret_from_fork_asm ret_from_fork_scv ret_from_kernel_thread "
                        "start_kernel_thread ret_from_kernel_user_thread __primary_switched "
                        "__secondary_switched start_here_common start_secondary_prolog "
                        "start_secondary_resume secondary_startup_64_no_verify "
                        "secondary_startup_64 common_startup_64",
    }};
