/* Linux's signal frame: a siginfo and a ucontext. */
#include "arch/riscv/riscv.h"
#include "unwind/signal.h"

enum { LPAD = 0x00000017 };

static const struct saved_run runs[] = {{RISCV_PC, 1, 0, 1}, {RISCV_RA, 31, 1, 1}, {0}};

/* clang-format off */
/* li a7, 139; ecall */
#define FRAME .code = {0, 4, 2, {0x08b00893, 0x00000073}, {{4, 0}}}, .info = SIGINFO_ALWAYS

static const struct signal_frame frames_64[] = {{FRAME, .context_at = 304}, {.context_at = 0}};
static const struct signal_frame frames_32[] = {{FRAME, .context_at = 288}, {.context_at = 0}};
/* clang-format on */

const struct signal_abi riscv64_signals = {
    .frames = frames_64, .context = {8, runs}, .landing_pad = LPAD, .result_slot = 10};
const struct signal_abi riscv32_signals = {
    .frames = frames_32, .context = {4, runs}, .landing_pad = LPAD, .result_slot = 10};
