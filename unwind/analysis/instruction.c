#include "unwind/analysis/instruction.h"

void instruction_decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                        struct instruction *instruction)
{
    /* Field by field, since clearing the effects would cost more than most decoding does. */
    instruction->size = arch->decoder->alignment;
    instruction->flow = code.size ? FLOW_NEXT : FLOW_STOP;
    instruction->conditional = instruction->is_padding = instruction->waits = false;
    instruction->condition = NO_CONDITION;
    instruction->delay = DELAY_NONE;
    instruction->link = arch->link;
    instruction->target_isa = isa;
    instruction->next_state = instruction->effect_count = instruction->operand_count = 0;
    instruction->target = instruction->clobbers = 0;
    instruction->detail = (struct detail){0};
    if (code.size)
        arch->decoder->decode(arch, code, isa, state, instruction);
    instruction->target = arch_wrap(arch, instruction->target);
}

uint64_t instruction_writes(const struct instruction *instruction)
{
    uint64_t slots = instruction->clobbers;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind != EFFECT_STORE && effect->kind != EFFECT_COMPARE)
            slots |= SLOT_BIT(effect->slot);
    }
    return slots;
}
