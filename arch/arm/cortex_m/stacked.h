/* The frame that the processor pushes when it takes an exception. From its lowest address:
 *
 *   signature, reserved, r4-r11     when Secure code is left for a Non-secure handler
 *   r0-r3, r12, lr, pc, xPSR
 *   s0-s15, FPSCR, reserved         when the floating-point unit was in use
 *   s16-s31                         when its state is Secure as well
 *   padding                         when the stacked xPSR says so */
#ifndef ARCH_ARM_CORTEX_M_STACKED_H
#define ARCH_ARM_CORTEX_M_STACKED_H

#include "unwind/registers.h"

/* The bits of EXC_RETURN. Before ARMv8-M the first and the last two are always set. */
enum {
    TO_SECURE_HANDLER = 1 << 0,
    ON_PROCESS_STACK = 1 << 2,
    FROM_THREAD = 1 << 3,
    NO_FLOATING_STATE = 1 << 4,
    NO_CALLEE_SAVED = 1 << 5,
    ON_SECURE_STACK = 1 << 6,
};

enum { XPSR_EXCEPTION = 0x1ff, XPSR_PADDED = 1 << 9, XPSR_THUMB = 1 << 24 };
enum { STACKED_R12 = 4, STACKED_LR, STACKED_PC, STACKED_XPSR, STACKED_WORDS };

struct stacking {
    bool from_thread; /* rather than from another handler */
    bool callee_saved;
    bool floating, secure_floating;
};

struct stacked {
    uint64_t base;
    struct stacking stacking;
    uint32_t words[STACKED_WORDS];
};

/* From the base to `words`. */
static inline uint64_t stacking_offset(struct stacking stacking)
{
    return stacking.callee_saved ? 40 : 0;
}

bool stacked_read(struct attempt *attempt, uint64_t base, struct stacking stacking,
                  struct stacked *frame);

/* Whether the processor can have written it. */
bool stacked_is_well_formed(const struct stacked *frame);

/* Turns the registers that the handler was entered with into those that it interrupted. */
void stacked_pop(const struct stacked *frame, struct registers *registers);

#endif
