/* Linux's signal frames. Each lies above a stack frame of the least size, and points to its
 * registers. */
#include "arch/powerpc/powerpc.h"
#include "unwind/signal.h"

/* clang-format off */
#define GENERAL_RUNS \
    {0, PPC_PC + 1, 0, 1}, {PPC_MSR, 1, 33, 1}, {PPC_CTR, 1, 35, 1}, {PPC_LR, 1, 36, 1}, \
    {PPC_CR, 1, 38, 1}

static const struct saved_run runs_32[] = {GENERAL_RUNS, {0}};
static const struct saved_run runs_64[] = {GENERAL_RUNS, {PPC_F14, 18, 48 + 14, 1}, {0}};

/* li r0, call; sc */
#define TRAMPOLINE(call) {0, 4, 2, {0x38000000 + (call), 0x44000002}, {{4, 0}}}

static const struct signal_frame frames_32[] = {
    {TRAMPOLINE(119), .context_at = 92, .context_form = CONTEXT_POINTED_TO, .number_at = 80},
    {TRAMPOLINE(172), .context_at = 256, .context_form = CONTEXT_POINTED_TO,
     .info = SIGINFO_ALWAYS, .info_at = 80},
    {.context_at = 0},
};

#define QEMU_64(gap) \
    {TRAMPOLINE(172), .context_at = 352 + (gap), .context_form = CONTEXT_AFTER_POINTER, \
     .number_at = 328 + (gap), .info = SIGINFO_ALWAYS, .info_at = 1880 + (gap)}

static const struct signal_frame frames_64[] = {
    /* The kernel's begins with addi r1, r1, 128. Where its siginfo lies depends on its build. */
    {{0, 4, 3, {0x38210080, 0x380000ac, 0x44000002}, {{4, 128}, {8, 128}}},
     .context_at = 352, .context_form = CONTEXT_AFTER_POINTER, .number_at = 328},
    /* QEMU's, which lay 16 bytes higher in 7.2 and 10.0.2 than it does in 10.0.13. */
    QEMU_64(0), QEMU_64(16),
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi ppc32_signals = {
    .frames = frames_32, .context = {4, runs_32}, .result_slot = 3};
const struct signal_abi ppc64_signals = {
    .frames = frames_64, .context = {8, runs_64}, .result_slot = 3};
