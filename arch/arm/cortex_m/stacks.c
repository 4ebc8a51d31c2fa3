#include "arch/arm/cortex_m/stacks.h"

#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/arm/cortex_m/stacked.h"

static uint8_t slot_of(unsigned stack)
{
    return (uint8_t)(ARM_FIRST_STACK + stack);
}

const char *stack_name(unsigned stack, bool same_state)
{
    static const char *const names[] = {"msp_ns", "psp_ns", "msp_s", "psp_s"};
    if (same_state)
        return stack & STACK_PROCESS ? "psp" : "msp";
    return names[stack];
}

bool stack_find(struct attempt *attempt, const struct registers *registers, unsigned stack,
                bool same_state, uint64_t *sp)
{
    if (registers->known & SLOT_BIT(slot_of(stack)))
        return registers_get(attempt, registers, slot_of(stack), sp);
    /* A plain name means the state that the core is in now, which the walk may have left. */
    unsigned other = (stack ^ STACK_SECURE) & STACK_SECURE;
    bool has_left = registers->known & (SLOT_BIT(slot_of(other)) | SLOT_BIT(slot_of(other + 1)));
    bool is_plain = same_state && !has_left;
    /* The user's word for it comes first, and spares reading the rest of the description. */
    if (is_plain && attempt_read_register(attempt, stack_name(stack, true), 4, sp))
        return true;
    return !attempt->missed && attempt_read_register(attempt, stack_name(stack, false), 4, sp);
}

size_t stacks_of_other_state(struct attempt *attempt, bool secure, bool in_thread,
                             unsigned stacks[2])
{
    enum { CONTROL_SPSEL = 2 };
    uint64_t control;
    stacks[0] = secure ? STACK_SECURE : 0;
    stacks[1] = stacks[0] | STACK_PROCESS;
    if (!in_thread)
        return 1;
    if (!attempt_read_register(attempt, secure ? "control_s" : "control_ns", 4, &control))
        return 2;
    stacks[0] = stacks[control & CONTROL_SPSEL ? 1 : 0];
    return 1;
}

void stack_switch(struct registers *registers, unsigned from, uint64_t sp, unsigned to)
{
    /* Thread mode is never left again, so within one state nothing comes back to `from`. */
    if ((from ^ to) & STACK_SECURE)
        registers_set(registers, slot_of(from), sp);
    if (registers->known & SLOT_BIT(slot_of(to)))
        registers_keep(registers, ~SLOT_BIT(slot_of(to)));
}

bool active_exception(struct attempt *attempt, const struct registers *registers, unsigned *number)
{
    uint64_t status = 0;
    bool known = registers->in_thread & SLOT_BIT(ARM_IPSR)
                     ? attempt_read_register(attempt, attempt->arch->registers[ARM_CPSR].stub_names,
                                             4, &status)
                     : registers_get(attempt, registers, ARM_IPSR, &status);
    *number = status & XPSR_EXCEPTION;
    return known;
}
