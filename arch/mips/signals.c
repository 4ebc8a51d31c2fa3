/* Linux's signal frames for o32, which keep each register in eight bytes. */
#include "arch/mips/mips.h"
#include "unwind/signal.h"

static const struct saved_run runs[] = {{MIPS_PC, 1, 1, 1}, {1, 31, 3, 1}, {0}};

/* clang-format off */
/* li v0, call; syscall */
#define TRAMPOLINE(call) {0, 4, 2, {0x24020000 + (call), 0x0000000c}, {{4, 0}}}

static const struct signal_frame frames[] = {
    {TRAMPOLINE(4119), .context_at = 24},
    {TRAMPOLINE(4193), .context_at = 176, .info = SIGINFO_ALWAYS, .info_at = 24},
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi mips_signals = {
    .frames = frames,
    .context = {8, runs},
    .names = "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM USR1 USR2 CHLD "
             "PWR WINCH URG IO STOP TSTP CONT TTIN TTOU VTALRM PROF XCPU XFSZ",
    .code_before_errno = true,
    .result_slot = 2,
};
