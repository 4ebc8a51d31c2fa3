#include "arch/switching/compute.h"

enum { FLAG_OVERFLOW = 1, FLAG_CARRY = 2, FLAG_ZERO = 4, FLAG_NEGATIVE = 8, ALL_FLAGS = 15 };
enum { FLAGS_IN_STATUS = 28 };

bool compute_effect(const struct arch *arch, const struct registers *registers,
                    const struct effect *effect, uint64_t *result)
{
    uint64_t a, b, constant = (uint64_t)effect->constant;
    if (!value_in(registers, effect->a, &a) || !value_in(registers, effect->b, &b))
        return false;
    if (effect->kind == EFFECT_SUBTRACT)
        *result = a - b + constant;
    else if (effect->kind == EFFECT_MULTIPLY)
        *result = a * b;
    else if (effect->kind >= EFFECT_AND && effect->kind <= EFFECT_SHIFT)
        *result = bitwise(effect->kind, a, constant);
    else
        *result = a + b + constant;
    *result = arch_wrap(arch, *result);
    return true;
}

static unsigned width_of(const struct arch *arch)
{
    return 8U * arch->word_size;
}

static bool is_negative(const struct arch *arch, uint64_t value)
{
    return value >> (width_of(arch) - 1) & 1;
}

/* `carry` is the last bit that falls out, if any does. */
static uint64_t shifted(const struct arch *arch, const struct detail *detail, uint64_t value,
                        bool *carry)
{
    unsigned count = detail->shift_count;
    if (count == 0)
        return value;
    if (detail->shift == SHIFT_LEFT) {
        *carry = is_negative(arch, value << (count - 1));
        return value << count;
    }
    uint64_t signs = detail->shift == SHIFT_RIGHT_SIGNED && is_negative(arch, value)
                         ? UINT64_MAX << (width_of(arch) - count)
                         : 0;
    *carry = value >> (count - 1) & 1;
    return value >> count | signs;
}

static uint64_t operate(uint8_t operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case DETAIL_SUBTRACT:
        return a - b;
    case DETAIL_AND:
        return a & b;
    case DETAIL_AND_NOT:
        return a & ~b;
    case DETAIL_OR:
        return a | b;
    case DETAIL_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static struct flags flags_of(const struct arch *arch, const struct detail *detail, uint64_t a,
                             uint64_t b, uint64_t result, bool carry)
{
    bool adds = detail->operation == DETAIL_ADD, subtracts = detail->operation == DETAIL_SUBTRACT;
    bool overflows = is_negative(arch, (a ^ result) & (subtracts ? a ^ b : ~(a ^ b)));
    if (adds || subtracts)
        carry = adds ? result < a : a >= b;
    return (struct flags){.values = (uint8_t)(is_negative(arch, result) * FLAG_NEGATIVE |
                                              (result == 0) * FLAG_ZERO | carry * FLAG_CARRY |
                                              overflows * FLAG_OVERFLOW),
                          .known = adds || subtracts     ? ALL_FLAGS
                                   : detail->shift_count ? FLAG_NEGATIVE | FLAG_ZERO | FLAG_CARRY
                                                         : FLAG_NEGATIVE | FLAG_ZERO};
}

bool compute_detail(const struct arch *arch, const struct registers *registers,
                    const struct detail *detail, struct flags *flags, uint64_t *result)
{
    uint64_t a, b;
    bool carry = false;
    if (detail->sets_flags)
        *flags = (struct flags){0};
    if (detail->operation == DETAIL_NONE || detail->shift_count > width_of(arch) ||
        !value_in(registers, detail->a, &a) || !value_in(registers, detail->b, &b))
        return false;
    b = arch_wrap(arch, shifted(arch, detail, b, &carry) + (uint64_t)detail->constant);
    *result = arch_wrap(arch, operate(detail->operation, a, b));
    if (detail->sets_flags)
        *flags = flags_of(arch, detail, a, b, *result, carry);
    return true;
}

uint8_t condition_of(const struct instruction *instruction)
{
    if (instruction->detail.operation == DETAIL_BRANCH_ON_FLAGS)
        return (uint8_t)instruction->detail.constant;
    return instruction->condition;
}

/* It is known if the flags that are not known make no difference. */
static enum truth test_flags(const struct conditions *conditions, uint8_t condition,
                             struct flags flags)
{
    bool can_hold = false, can_fail = false;
    for (uint64_t values = 0; values <= ALL_FLAGS; values++) {
        if ((values ^ flags.values) & flags.known)
            continue;
        bool holds = conditions->holds(condition, values << FLAGS_IN_STATUS);
        can_hold |= holds;
        can_fail |= !holds;
    }
    return can_hold && can_fail ? TRUTH_UNKNOWN : can_hold ? TRUTH_YES : TRUTH_NO;
}

enum truth compute_condition(const struct arch *arch, const struct registers *registers,
                             struct flags flags, const struct instruction *instruction)
{
    const struct detail *detail = &instruction->detail;
    uint64_t a, b;
    if (!instruction->conditional)
        return TRUTH_YES;
    if (condition_of(instruction) != NO_CONDITION)
        return test_flags(arch->decoder->conditions, condition_of(instruction), flags);
    if (detail->operation < DETAIL_BRANCH_IF_EQUAL || !value_in(registers, detail->a, &a) ||
        !value_in(registers, detail->b, &b))
        return TRUTH_UNKNOWN;
    bool holds = detail->operation == DETAIL_BRANCH_IF_EQUAL ? a == b
                 : detail->operation == DETAIL_BRANCH_IF_BELOW
                     ? a < b
                     : sign_extend(a, width_of(arch)) < sign_extend(b, width_of(arch));
    return holds != detail->is_negated ? TRUTH_YES : TRUTH_NO;
}
