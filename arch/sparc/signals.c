/* Linux's signal frame: a stack frame of the least size, a siginfo and the registers. */
#include "arch/sparc/sparc.h"
#include "unwind/signal.h"

/* The g and o registers, tstate, pc and npc. */
static const struct saved_run runs[] = {{1, SPARC_O7, 1, 1}, {SPARC_PC, 2, 17, 1}, {0}};

/* clang-format off */
static const struct signal_frame frames[] = {
    /* mov 101, %g1; ta 0x6d. Of the siginfo, only the number is written for every handler. */
    {{0, 4, 2, {0x82102065, 0x91d0206d}, {{4, 0}}},
     .context_at = SPARC_STACK_BIAS + 320, .number_at = SPARC_STACK_BIAS + 192},
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi sparc64_signals = {
    .frames = frames,
    .context = {8, runs},
    .result_slot = SPARC_O0,
    .names = "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP "
             "CONT CHLD TTIN TTOU IO XCPU XFSZ VTALRM PROF WINCH LOST USR1 USR2",
};
