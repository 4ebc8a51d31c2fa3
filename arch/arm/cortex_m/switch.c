/* Tasks give way in PendSV, and go on by the return from it. */
#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/arm/cortex_m/stacked.h"
#include "arch/arm/cortex_m/stacks.h"
#include "arch/arm/decode.h"
#include "arch/switching.h"

/* What a port that saves no EXC_RETURN takes for granted. */
#define TO_PLAIN_TASK UINT32_C(0xfffffffd)

enum { PSP = ARM_FIRST_STACK + STACK_PROCESS };

static bool find_entry(struct attempt *attempt, struct code_address *entry)
{
    enum { PENDSV = 14 };
    uint8_t bytes[4];
    bool big_endian = attempt->arch->big_endian;
    uint64_t table;
    if (!cortex_m_vector_table(attempt, &table) ||
        !attempt_read_code(attempt, table + sizeof bytes * PENDSV, bytes, sizeof bytes))
        return false;
    *entry = arch_code_address(attempt->arch, bytes_to_uint(bytes, sizeof bytes, big_endian));
    return true;
}

static void begin(struct attempt *attempt, struct registers *registers)
{
    (void)attempt;
    registers_set(registers, ARM_LR, TO_PLAIN_TASK);
}

static void amend(const struct registers *registers, uint32_t word, uint8_t isa,
                  struct instruction *instruction)
{
    (void)registers, (void)isa;
    if ((word & 0xfff0ffff) == 0xf3808809) /* msr psp, rn */
        emit_add(instruction, PSP, arm_register_at(word, 16), 0);
}

static bool finish(const struct switching *switching, struct saved_context *context)
{
    struct registers *registers = &context->registers;
    uint64_t code = registers->values[ARM_PC], word;
    struct stacked frame = {
        .stacking = {.from_thread = true, .floating = !(code & NO_FLOATING_STATE)}};
    if (!context->is_interrupted || (~code & (FROM_THREAD | ON_PROCESS_STACK)))
        return false;
    if (code & ON_SECURE_STACK && !(code & TO_SECURE_HANDLER)) {
        context->problem = "the task was stopped in Secure code, and its registers lie on a "
                           "Secure stack";
        return false;
    }
    if (!value_in(registers, PSP, &frame.base))
        return false;
    for (size_t i = 0; i < STACKED_WORDS; i++) {
        if (!switching_load(switching, frame.base + 4 * i, 4, &word))
            return false;
        frame.words[i] = (uint32_t)word;
    }
    registers_keep(registers, ~SLOT_BIT(PSP));
    stacked_pop(&frame, registers);
    /* A task is started with its function's address, as it is. */
    registers->values[ARM_PC] &= ~UINT64_C(1);
    return stacked_is_well_formed(&frame) && frame.words[STACKED_XPSR] & XPSR_THUMB;
}

static bool follow(struct attempt *attempt, const struct switch_request *request,
                   struct saved_context *context)
{
    static const struct switch_hooks hooks = {.begin = begin, .amend = amend, .finish = finish};
    return switching_follow(&hooks, attempt, request, context);
}

const struct switch_model cortex_m_switches = {find_entry, follow};
