/* glibc and musl. */
#include "unwind/runtimes/runtimes.h"

const struct runtime libc_runtime = {
    .landmarks = {
        [BEGINS_THREAD] =
            ("clone __clone clone3 __clone3 thread_start __thread_start __start_context "
             "__startcontext _dl_start_user"),
        [JUMPED_TO] = "_start_c libc_start_main_stage2",
        [JUMPED_TO_CHAINED] = "__libc_start_main __libc_start_main_impl generic_start_main",
        [FINISHES_THREAD] =
            "makecontext __makecontext __makecontext_ret __start_context __startcontext",
        [MARKS_PROCESS] = "__libc_start_main",
    }};
