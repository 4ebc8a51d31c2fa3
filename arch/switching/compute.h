/* Arithmetic and conditions on values that are known or not. */
#ifndef ARCH_SWITCHING_COMPUTE_H
#define ARCH_SWITCHING_COMPUTE_H

#include "unwind/analysis/instruction.h"
#include "unwind/registers.h"

/* Negative, zero, carry and overflow, from the highest of four bits. Zero is "none is known". */
struct flags {
    uint8_t values, known;
};

enum truth { TRUTH_NO, TRUTH_YES, TRUTH_UNKNOWN };

/* An unknown register gives false, and NO_SLOT gives 0. */
static inline bool value_in(const struct registers *registers, uint8_t slot, uint64_t *value)
{
    *value = slot == NO_SLOT ? 0 : registers->values[slot];
    return slot == NO_SLOT || registers->known & SLOT_BIT(slot);
}

/* Each gives the result, which for an access is its address; false if that is not known. */
bool compute_effect(const struct arch *arch, const struct registers *registers,
                    const struct effect *effect, uint64_t *result);
/* It also updates the flags, if the instruction does. */
bool compute_detail(const struct arch *arch, const struct registers *registers,
                    const struct detail *detail, struct flags *flags, uint64_t *result);

/* The decoder's condition on which the instruction depends, or NO_CONDITION. */
uint8_t condition_of(const struct instruction *instruction);
/* Whether the instruction happens. */
enum truth compute_condition(const struct arch *arch, const struct registers *registers,
                             struct flags flags, const struct instruction *instruction);

#endif
