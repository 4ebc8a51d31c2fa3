/* On the A and R profiles tasks give way by a supervisor call, or by calling the kernel. */
#include "arch/arm/modes.h"
#include "arch/switching.h"

static bool find_entry(struct attempt *attempt, struct code_address *entry)
{
    enum { SUPERVISOR_CALL = 8 };
    *entry = switching_leave_vector(
        attempt, (struct code_address){arm_vector_table(attempt) + SUPERVISOR_CALL, ARM_ISA_ARM});
    return true;
}

static void begin(struct attempt *attempt, struct registers *registers)
{
    (void)attempt;
    registers_set(registers, ARM_MODE, MODE_SVC);
}

static void amend(const struct registers *registers, uint32_t word, uint8_t isa,
                  struct instruction *instruction)
{
    struct state state = {0};
    for (uint8_t slot = 0; slot < (uint8_t)SLOT_LIMIT; slot++) {
        struct sum *value = &state.registers[slot];
        value->term = value_in(registers, slot, &value->addend) ? TERM_ZERO : TERM_LOST;
    }
    arm_amend(&state, word, isa, instruction);
}

/* `rfe` loads the status, and so may bring in another mode's registers. */
static bool finish(const struct switching *switching, struct saved_context *context)
{
    struct registers *registers = &context->registers;
    uint64_t mode = registers->values[ARM_MODE], status;
    (void)switching;
    if (!context->is_interrupted)
        return true;
    if (!value_in(registers, ARM_CPSR, &status) || !arm_bank_name(status))
        return false;
    struct registers before = *registers;
    registers_copy(registers, ARM_SP, &before, arm_banked_slot(mode, status, BANKED_SP));
    registers_copy(registers, ARM_LR, &before, arm_banked_slot(mode, status, BANKED_LR));
    registers_set(registers, ARM_MODE, status & MODE_MASK);
    return true;
}

static bool follow(struct attempt *attempt, const struct switch_request *request,
                   struct saved_context *context)
{
    static const struct switch_hooks hooks = {
        .system_slots = UINT64_MAX << ARM_MODE, .begin = begin, .amend = amend, .finish = finish};
    return switching_follow(&hooks, attempt, request, context);
}

const struct switch_model arm_switches = {find_entry, follow};
