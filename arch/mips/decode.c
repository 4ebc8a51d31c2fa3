#include "arch/mips/mips.h"
#include "unwind/analysis/instruction.h"

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)arch, (void)code, (void)isa, (void)state;
    instruction->flow = FLOW_STOP;
}

const struct decoder mips_decoder = {.decode = decode, .alignment = 4};
