/* Linux's signal frames, above the 160 bytes in which the handler saves registers. */
#include "arch/s390/s390.h"
#include "unwind/signal.h"

/* The PSW's two halves, r0 to r15, the access registers, the FPU's control word, f0 to f15. */
enum { PC_CELL = 1, R0_CELL, F0_CELL = 27 };

/* clang-format off */
static const struct saved_run runs[] = {
    {S390_PC, 1, PC_CELL, 1}, {0, 16, R0_CELL, 1},
    {S390_F0, 4, F0_CELL, 2}, {S390_F0 + 4, 4, F0_CELL + 1, 2},
    {S390_F0 + 8, 4, F0_CELL + 8, 2}, {S390_F0 + 12, 4, F0_CELL + 9, 2},
    {0},
};

static const struct signal_frame frames[] = {
    /* svc 119 */
    {{0, 2, 1, {0x0a77}, {{0}}},
     .context_at = 168, .context_form = CONTEXT_POINTED_TO, .number_at = 520},
    /* svc 173 */
    {{0, 2, 1, {0x0aad}, {{0}}}, .context_at = 336, .info = SIGINFO_ALWAYS, .info_at = 168},
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi s390x_signals = {
    .frames = frames, .context = {8, runs}, .call_holds_number = true, .result_slot = 2};
