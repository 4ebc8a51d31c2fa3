#include "unwind/analysis/instruction.h"

void instruction_decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                        struct instruction *instruction)
{
    /* Field by field, since clearing the effects would cost more than most decoding does. */
    instruction->size = arch->decoder->alignment;
    instruction->flow = code.size ? FLOW_NEXT : FLOW_STOP;
    instruction->conditional = instruction->is_padding = false;
    instruction->delay = DELAY_NONE;
    instruction->link = arch->link;
    instruction->target_isa = isa;
    instruction->next_state = instruction->effect_count = 0;
    instruction->target = instruction->clobbers = 0;
    if (code.size)
        arch->decoder->decode(arch, code, isa, state, instruction);
    instruction->target = arch_wrap(arch, instruction->target);
}
