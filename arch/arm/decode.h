/* What the decoders of ARM and Thumb share: the two sets spell the same operations differently.
 * The slots of r0 to r15 are their numbers. */
#ifndef ARCH_ARM_DECODE_H
#define ARCH_ARM_DECODE_H

#include "arch/arm/arm.h"
#include "unwind/analysis/instruction.h"

enum { ARM_IP = 12, ARM_ALWAYS = 14 };

struct arm_decoding {
    struct instruction *out;
    const struct arch *arch;
    struct span code;
    uint32_t pc;           /* what the register reads as */
    uint32_t literal_base; /* the same, rounded down to a word */
    bool loads_signed;
};

/* Numbered as ARM encodes them. Only Thumb has ORN. */
/* clang-format off */
enum arm_operation {
    ARM_AND, ARM_EOR, ARM_SUB, ARM_RSB, ARM_ADD, ARM_ADC, ARM_SBC, ARM_RSC,
    ARM_TST, ARM_TEQ, ARM_CMP, ARM_CMN, ARM_ORR, ARM_MOV, ARM_BIC, ARM_MVN, ARM_ORN,
};
/* clang-format on */

/* slot + constant, unless it is a value that effects cannot express. */
struct arm_operand {
    bool known;
    uint8_t slot;
    int64_t constant;
    uint8_t shifted, shift, shift_count; /* the register that it is, if the count is not 0 */
};

/* How a load or store finds its address, and what becomes of the base. */
struct arm_addressing {
    uint8_t base;
    bool before; /* the offset or step applies before the access */
    bool upward;
    bool write_back;
};

static inline uint8_t arm_register_at(uint32_t word, unsigned low)
{
    return word >> low & 15;
}

static inline uint32_t arm_rotate_right(uint32_t value, unsigned count)
{
    return value >> count | value << (-count & 31);
}

static inline struct arm_operand arm_immediate(uint32_t value)
{
    return (struct arm_operand){.known = true, .slot = NO_SLOT, .constant = sign_extend(value, 32)};
}

/* Rn, P, U and W, where most 32-bit encodings of both sets have them. */
static inline struct arm_addressing arm_addressing_of(uint32_t word)
{
    return (struct arm_addressing){arm_register_at(word, 16), bit_at(word, 24), bit_at(word, 23),
                                   bit_at(word, 21)};
}

/* Reads part of an instruction, or an entry of a table, at `offset` from this instruction. Both
 * fail past the bytes that are shown. */
bool arm_fetch(const struct arm_decoding *decoding, size_t offset, size_t size, uint32_t *value);
bool arm_fetch_data(const struct arm_decoding *decoding, size_t offset, size_t size,
                    uint32_t *value);

/* Stops the flow unless the encoding is valid, and returns whether it is. */
bool arm_require(struct arm_decoding *decoding, bool is_valid);
/* For results that have no business in the pc: that is taken for data. */
void arm_clobber(struct arm_decoding *decoding, uint8_t number);

struct arm_operand arm_register(const struct arm_decoding *decoding, uint8_t number);
/* `type` 0 is a shift to the left. May use the scratch slot. */
struct arm_operand arm_shifted(struct arm_decoding *decoding, uint8_t number, unsigned type,
                               unsigned count);
void arm_operate(struct arm_decoding *decoding, enum arm_operation operation, uint8_t rd,
                 uint8_t rn, struct arm_operand operand);
void arm_move_top(struct arm_decoding *decoding, uint8_t rd, uint32_t half);
void arm_insert_bits(struct arm_decoding *decoding, uint8_t rd, uint8_t rn, unsigned high,
                     unsigned low);
/* cps, which may bring in another mode's sp and lr. */
void arm_change_state(struct arm_decoding *decoding, bool changes_mode);

void arm_branch(struct arm_decoding *decoding, enum flow flow, uint32_t base, int64_t offset);
void arm_branch_to_register(struct arm_decoding *decoding, uint8_t rm, bool links);
/* Makes this a switch if the next whole word can begin its table, of addresses or of offsets. */
void arm_find_jump_table(struct arm_decoding *decoding, bool holds_offsets);

/* `rt2` is NO_SLOT unless two words move. */
void arm_transfer(struct arm_decoding *decoding, bool loads, uint8_t size, uint8_t rt, uint8_t rt2,
                  struct arm_addressing addressing, struct arm_operand offset);
void arm_transfer_list(struct arm_decoding *decoding, bool loads, uint32_t list,
                       struct arm_addressing addressing);
/* srs and rfe. */
void arm_transfer_return_state(struct arm_decoding *decoding, bool loads,
                               struct arm_addressing addressing);

/* These read only the bits that both sets have in common. */
void arm_decode_coprocessor(struct arm_decoding *decoding, uint32_t word);
void arm_decode_vector_operation(struct arm_decoding *decoding, uint32_t word);
void arm_decode_vector_transfer(struct arm_decoding *decoding, uint32_t word);

void arm_decode_arm(struct arm_decoding *decoding);
void arm_decode_thumb(struct arm_decoding *decoding, uint8_t state);
/* The first halfword is the high one. */
void arm_decode_wide_thumb(struct arm_decoding *decoding, uint32_t word);

static inline void arm_set_condition(struct instruction *out, unsigned condition)
{
    out->conditional = condition < ARM_ALWAYS;
    out->condition = out->conditional ? (uint8_t)condition : NO_CONDITION;
}

#endif
