#include "arch/arm/cortex_m/stacked.h"

#include "arch/arm/cortex_m/cortex_m.h"

bool stacked_read(struct attempt *attempt, uint64_t base, struct stacking stacking,
                  struct stacked *frame)
{
    uint8_t bytes[sizeof frame->words];
    *frame = (struct stacked){.base = base, .stacking = stacking};
    if (!attempt_read(attempt, base + stacking_offset(stacking), bytes, sizeof bytes, MEMORY_STACK))
        return false;
    for (size_t i = 0; i < STACKED_WORDS; i++)
        frame->words[i] = (uint32_t)bytes_to_uint(bytes + 4 * i, 4, attempt->arch->big_endian);
    return true;
}

bool stacked_is_well_formed(const struct stacked *frame)
{
    enum { XPSR_RESERVED = 3 << 22 };
    uint32_t status = frame->words[STACKED_XPSR], pc = frame->words[STACKED_PC];
    /* Some probes give zeros for memory that they cannot read. */
    bool is_blank = (status | pc | frame->words[STACKED_LR]) == 0;
    return !is_blank && !(status & XPSR_RESERVED) &&
           frame->stacking.from_thread == !(status & XPSR_EXCEPTION) &&
           frame->base % (status & XPSR_PADDED ? 8 : 4) == 0;
}

void stacked_pop(const struct stacked *frame, struct registers *registers)
{
    static const uint8_t slots[] = {0, 1, 2, 3, 12, ARM_LR, ARM_PC, ARM_CPSR};
    uint32_t status = frame->words[STACKED_XPSR];
    for (size_t i = 0; i < STACKED_WORDS; i++)
        registers_set(registers, slots[i], frame->words[i]);
    registers_set(registers, ARM_CPSR, status & ~(uint32_t)XPSR_PADDED);
    registers_set(registers, ARM_IPSR, status & XPSR_EXCEPTION);
    for (uint8_t slot = 4; frame->stacking.callee_saved && slot <= ARM_R11; slot++)
        registers_set_saved(registers, slot, frame->base + 8 + UINT64_C(4) * (slot - 4u));

    uint64_t size = stacking_offset(frame->stacking) + sizeof frame->words;
    size += frame->stacking.floating ? 72 : 0;
    size += frame->stacking.secure_floating ? 64 : 0;
    size += status & XPSR_PADDED ? 4 : 0;
    registers_set(registers, ARM_SP, (uint32_t)(frame->base + size));
}
