/* Linux's signal frames: a ucontext, with a siginfo before it in the rt form. */
#include "arch/arm/arm.h"
#include "unwind/signal.h"

static const struct saved_run runs[] = {{0, ARM_CPSR + 1, 0, 1}, {0}};

/* clang-format off */
#define TRAMPOLINES(call, ...) \
    /* mov r7, #call; svc 0 */ \
    {{ARM_ISA_ARM, 4, 2, {0xe3a07000 + (call), 0xef000000}, {{4, 0}}}, __VA_ARGS__}, \
    /* The kernel's own, which serves the old ABI too. */ \
    {{ARM_ISA_ARM, 4, 2, {0xe3a07000 + (call), 0xef900000 + (call)}, {{4, 0}}}, __VA_ARGS__}, \
    /* Those that a 64-bit kernel has for 32-bit programs. */ \
    {{ARM_ISA_ARM, 4, 2, {0xe3a07000 + (call), 0xef000000 + (call)}, {{4, 0}}}, __VA_ARGS__}, \
    {{ARM_ISA_THUMB, 2, 2, {0x2700 + (call), 0xdf00 + (call)}, {{2, 0}}}, __VA_ARGS__}, \
    /* mov.w r7, #call; svc 0 */ \
    {{ARM_ISA_THUMB, 2, 3, {0xf04f, 0x0700 + (call), 0xdf00}, {{4, 0}}}, __VA_ARGS__}, \
    /* movs r7, #call; svc 0 */ \
    {{ARM_ISA_THUMB, 2, 2, {0x2700 + (call), 0xdf00}, {{2, 0}}}, __VA_ARGS__}

static const struct signal_frame frames[] = {
    TRAMPOLINES(119, .context_at = 32),
    TRAMPOLINES(173, .context_at = 160, .info = SIGINFO_ALWAYS, .info_at = 0),
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi arm_signals = {.frames = frames, .context = {4, runs}};
