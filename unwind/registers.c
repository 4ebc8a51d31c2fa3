#include "unwind/registers.h"

void registers_of_thread(struct registers *registers, const struct arch *arch)
{
    *registers = (struct registers){0};
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        registers->in_thread |= SLOT_BIT(slot);
        registers->values[slot] = slot;
    }
}

static bool read_from_thread(struct attempt *attempt, uint8_t slot, uint64_t *value)
{
    return attempt_read_register(attempt, arch_register_names(attempt->arch, slot),
                                 arch_register_size(attempt->arch, slot), value);
}

bool registers_fetch(struct attempt *attempt, const struct registers *registers, uint8_t slot,
                     uint64_t *value)
{
    uint64_t bit = slot_bit_if_any(slot);
    if (registers->in_memory & bit)
        return attempt_load(attempt, registers->values[slot],
                            arch_register_size(attempt->arch, slot), value);
    if (registers->in_thread & bit &&
        read_from_thread(attempt, (uint8_t)registers->values[slot], value))
        return true;
    attempt->failure = FAILED_REGISTER;
    attempt->failed_slot = slot;
    return false;
}

void registers_copy(struct registers *to, uint8_t to_slot, const struct registers *from,
                    uint8_t from_slot)
{
    registers_keep(to, ~SLOT_BIT(to_slot));
    if (from_slot >= SLOT_LIMIT)
        return;
    to->known |= (from->known >> from_slot & 1) << to_slot;
    to->in_memory |= (from->in_memory >> from_slot & 1) << to_slot;
    to->in_thread |= (from->in_thread >> from_slot & 1) << to_slot;
    to->values[to_slot] = from->values[from_slot];
}
