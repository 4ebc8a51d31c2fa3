/* What the parts of AArch64's exception unwinding share. */
#ifndef ARCH_AARCH64_TRAPS_H
#define ARCH_AARCH64_TRAPS_H

#include "arch/aarch64/aarch64.h"
#include "unwind/boundary.h"

enum { KIND_SYNCHRONOUS, KIND_IRQ, KIND_FIQ, KIND_SERROR, KIND_COUNT };

/* `kinds` has a bit for each that the exception may have been. `entry` has A64_ESR and A64_FAR, if
 * they are known. */
void a64_describe_trap(unsigned kinds, const struct registers *entry, struct cause *cause);

/* Rather than a call, or an instruction that the system has asked to hear of. */
bool a64_is_fault(uint32_t syndrome);

static inline bool a64_knows(const struct registers *entry, uint8_t slot)
{
    return entry->known & SLOT_BIT(slot);
}

#endif
