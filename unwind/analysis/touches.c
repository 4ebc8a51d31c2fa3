#include "unwind/analysis/touches.h"

#include "unwind/analysis/code.h"
#include "unwind/array.h"

struct run {
    struct attempt *attempt;
    struct registers registers;
    uint64_t from_sp; /* SLOT_BIT of those that the stack pointer has gone into */
    struct touches *touches;
};

static bool value_of(struct run *run, uint8_t slot, uint64_t *value)
{
    *value = 0;
    if (slot == SCRATCH_SLOT) {
        *value = run->registers.values[slot];
        return run->registers.known & SLOT_BIT(slot);
    }
    return slot == NO_SLOT || registers_get(run->attempt, &run->registers, slot, value);
}

static void touch(struct run *run, const struct memory_operand *operand)
{
    uint64_t base, index;
    if (run->touches->count == COUNT_OF(run->touches->items) || !value_of(run, operand->a, &base) ||
        !value_of(run, operand->b, &index))
        return;
    if (operand->index != INDEX_WHOLE)
        index =
            operand->index == INDEX_SIGNED_32 ? (uint64_t)sign_extend(index, 32) : (uint32_t)index;
    run->touches->items[run->touches->count++] = (struct touch){
        .address = arch_wrap(run->attempt->arch,
                             base + (index << operand->shift) + (uint64_t)operand->constant),
        .size = operand->size ? operand->size : 1,
        .stores = operand->stores,
        .is_from_null = operand->a != NO_SLOT && base == 0,
        .is_from_sp = run->from_sp & slot_bit_if_any(operand->a),
    };
}

/* Only what an address is made of within one instruction. */
static bool compute(struct run *run, const struct effect *effect, uint64_t *value)
{
    uint64_t a, b, constant = (uint64_t)effect->constant;
    bool is_sum = effect->kind == EFFECT_ADD || effect->kind == EFFECT_SUBTRACT;
    if (!(is_sum || effect->kind == EFFECT_SHIFT) || !value_of(run, effect->a, &a) ||
        !value_of(run, effect->b, &b))
        return false;
    *value = is_sum ? a + (effect->kind == EFFECT_ADD ? b : 0 - b) + constant : a << constant % 64;
    return true;
}

static void apply(struct run *run, const struct effect *effect)
{
    uint64_t value;
    if (effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE)
        touch(run, &(struct memory_operand){.stores = effect->kind == EFFECT_STORE,
                                            .a = effect->a,
                                            .b = effect->b,
                                            .size = effect->size,
                                            .constant = effect->constant});
    if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE)
        return;
    if (!compute(run, effect, &value)) {
        registers_keep(&run->registers, ~SLOT_BIT(effect->slot));
        return;
    }
    registers_set(&run->registers, effect->slot, value);
    if (run->from_sp & slot_bit_if_any(effect->a))
        run->from_sp |= SLOT_BIT(effect->slot);
}

static void run_instruction(struct run *run, const struct instruction *instruction)
{
    for (size_t i = 0; i <= instruction->effect_count; i++) {
        for (size_t j = 0; j < instruction->operand_count; j++) {
            if (instruction->operands[j].effects_before == i)
                touch(run, &instruction->operands[j]);
        }
        if (i < instruction->effect_count)
            apply(run, &instruction->effects[i]);
    }
    registers_keep(&run->registers, ~instruction->clobbers);
}

void touches_find(struct attempt *attempt, const struct frame *frame, struct touches *touches)
{
    const struct arch *arch = attempt->arch;
    struct run run = {.attempt = attempt, .from_sp = SLOT_BIT(arch->sp), .touches = touches};
    touches->count = 0;
    if (!arch->decoder)
        return;
    struct operation operation;
    struct code code = code_around(attempt, frame);
    code_decode(&code, (struct code_address){frame->pc, frame->isa}, 0, &operation);
    registers_of_thread(&run.registers, arch);
    run_instruction(&run, &operation.main);
    if (flow_is_call(operation.main.flow) && operation.main.link == NO_SLOT)
        touch(&run, &(struct memory_operand){true, arch->sp, NO_SLOT, .size = arch->word_size,
                                             .constant = -arch->word_size});
    /* A fault in a delay slot may be told at its branch. */
    if (operation.main.delay != DELAY_NONE)
        run_instruction(&run, &operation.slot);
    /* Effects say where a window of registers belongs, but it is stored only later. */
    if (arch->windows && touches->count > 1)
        touches->count = 0;
}
