/* The M profile, from ARMv6-M to ARMv8-M: what its descriptor needs. */
#ifndef ARCH_ARM_CORTEX_M_CORTEX_M_H
#define ARCH_ARM_CORTEX_M_CORTEX_M_H

#include "arch/arm/arm.h"
#include "unwind/view.h"

/* What a walk learns at one boundary and needs at the next. Until then these slots are still the
 * thread's, and its own registers tell. */
enum {
    ARM_IPSR = ARM_D8 + 8,
    ARM_HFSR, /* once a HardFault has claimed the fault status */
    /* Where the stacks that the walk has left stand. Non-secure first, main before process. */
    ARM_FIRST_STACK,
    ARM_LAST_STACK = ARM_FIRST_STACK + 3,
};

extern const struct address_range cortex_m_devices[];

bool cortex_m_is_magic(uint64_t pointer);
/* Gives 0 for the link that a reset leaves. */
uint64_t cortex_m_strip_return(struct attempt *attempt, uint64_t address);
bool cortex_m_find_trap(struct attempt *attempt, const struct position *position,
                        struct boundary *boundary);

bool cortex_m_vector_table(struct attempt *attempt, uint64_t *address);
/* By a vector table in the frame's file. */
bool cortex_m_starts_fault_handler(struct attempt *attempt, const struct frame *frame);

extern const uint32_t cortex_m_fault_registers[];
extern const struct fault_model cortex_m_faults;
extern const struct switch_model cortex_m_switches;

#endif
