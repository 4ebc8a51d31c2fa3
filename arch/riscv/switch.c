/* Tasks give way by an environment call, or by calling the kernel. */
#include "arch/handler.h"
#include "arch/riscv/riscv.h"
#include "arch/switching.h"

enum { RISCV_GP = 3 };

static bool find_entry(struct attempt *attempt, struct code_address *entry)
{
    uint64_t vector;
    if (!read_word_register(attempt, "mtvec", &vector))
        return false;
    *entry =
        switching_leave_vector(attempt, (struct code_address){.address = vector & ~UINT64_C(3)});
    return true;
}

/* All tasks share the global pointer, through which the code may reach the kernel's variables. */
static void begin(struct attempt *attempt, struct registers *registers)
{
    uint64_t pointer;
    if (read_word_register(attempt, arch_register_names(attempt->arch, RISCV_GP), &pointer))
        registers_set(registers, RISCV_GP, pointer);
}

/* They are the hart's, and tell nothing of a trap that the task is in. */
static bool finish(const struct switching *switching, struct saved_context *context)
{
    (void)switching;
    registers_keep(&context->registers, ~(SLOT_BIT(RISCV_EPC) | SLOT_BIT(RISCV_SCRATCH)));
    return true;
}

static bool follow(struct attempt *attempt, const struct switch_request *request,
                   struct saved_context *context)
{
    static const struct switch_hooks hooks = {
        .first_argument = RISCV_A0, .begin = begin, .finish = finish};
    return switching_follow(&hooks, attempt, request, context);
}

const struct switch_model riscv_switches = {find_entry, follow};
