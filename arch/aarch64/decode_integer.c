/* A64's data processing. */
#include "arch/aarch64/decode.h"

static bool is_wide(uint32_t word)
{
    return bit_at(word, 31);
}

static uint64_t width_mask(uint32_t word)
{
    return is_wide(word) ? UINT64_MAX : UINT32_MAX;
}

/* An operation on w registers clears the upper half. */
static void compute(struct instruction *out, uint32_t word, enum effect_kind kind, uint8_t rd,
                    uint8_t a, uint8_t b, int64_t constant)
{
    emit_operation(out, kind, rd, a, b, constant);
    if (!is_wide(word))
        emit_operation(out, EFFECT_AND, rd, rd, NO_SLOT, UINT32_MAX);
}

/* Where the result may go to sp, it does so only if the flags are left alone. */
static uint8_t destination(uint32_t word, bool sets_flags)
{
    return sets_flags ? a64_register(word, 0) : a64_register_or_sp(word, 0);
}

/* The manual's DecodeBitMasks: a rotated run of ones, repeated. 0 if the encoding is reserved. */
static uint64_t logical_mask(uint32_t word)
{
    uint32_t length = bit_field(word, 15, 10),
             pattern = bit_field(word, 22, 22) << 6 | (length ^ 63);
    if (pattern < 2 || (bit_at(word, 22) && !is_wide(word)))
        return 0;
    unsigned size = 1u << (31 - __builtin_clz(pattern));
    unsigned ones = (length & (size - 1)) + 1, rotation = bit_field(word, 21, 16) & (size - 1);
    if (ones == size)
        return 0;
    uint64_t mask = (UINT64_C(1) << ones) - 1;
    for (; size < 64; size *= 2)
        mask |= mask << size;
    return (mask >> rotation | mask << (-rotation & 63)) & width_mask(word);
}

static bool decode_logical_immediate(struct instruction *out, uint32_t word)
{
    enum { AND, ORR, EOR, ANDS };
    unsigned operation = bit_field(word, 30, 29);
    uint8_t rd = destination(word, operation == ANDS), rn = a64_register(word, 5);
    int64_t mask = (int64_t)logical_mask(word);
    if (operation == EOR)
        emit_clobber(out, rd);
    else if (operation == ORR && rn == NO_SLOT) /* mov */
        emit_constant(out, rd, mask);
    else
        compute(out, word, operation == ORR ? EFFECT_OR : EFFECT_AND, rd, rn, NO_SLOT, mask);
    return mask != 0;
}

static bool decode_move_wide(struct instruction *out, uint32_t word)
{
    enum { MOVN, RESERVED, MOVZ, MOVK };
    unsigned operation = bit_field(word, 30, 29), shift = 16 * bit_field(word, 22, 21);
    uint8_t rd = a64_register(word, 0);
    uint64_t value = (uint64_t)bit_field(word, 20, 5) << shift;
    if (operation == MOVK) {
        uint64_t kept = ~(UINT64_C(0xffff) << shift) & width_mask(word);
        emit_operation(out, EFFECT_AND, rd, rd, NO_SLOT, (int64_t)kept);
        emit_operation(out, EFFECT_OR, rd, rd, NO_SLOT, (int64_t)value);
    } else {
        emit_constant(out, rd, (int64_t)(operation == MOVN ? ~value & width_mask(word) : value));
    }
    return operation != RESERVED && (is_wide(word) || shift < 32);
}

/* sbfm, bfm and ubfm, which the shifts and extensions are; extr */
static bool decode_bit_field(struct instruction *out, uint32_t word)
{
    uint32_t rotation = bit_field(word, 21, 16), top = bit_field(word, 15, 10);
    if (word >> 22 == 0xd34 >> 2 && rotation == top + 1) /* lsl */
        emit_operation(out, EFFECT_SHIFT, a64_register(word, 0), a64_register(word, 5), NO_SLOT,
                       63 - top);
    else
        emit_clobber(out, a64_register(word, 0));
    return bit_at(word, 22) == is_wide(word) && (is_wide(word) || (rotation | top) < 32) &&
           (bit_at(word, 23) ? (word & 0x60200000) == 0 : bit_field(word, 30, 29) != 3);
}

bool a64_decode_immediate(struct instruction *out, uint32_t word, uint64_t address)
{
    enum { ADD = 2, ADD_WITH_TAG, LOGICAL, MOVE_WIDE };
    unsigned group = bit_field(word, 25, 23);
    if (group < ADD) { /* adr, adrp */
        uint64_t offset =
            (uint64_t)sign_extend(bit_field(word, 23, 5) << 2 | bit_field(word, 30, 29), 21);
        address =
            bit_at(word, 31) ? (address & ~UINT64_C(0xfff)) + (offset << 12) : address + offset;
        emit_constant(out, a64_register(word, 0), (int64_t)address);
    } else if (group == ADD) {
        int64_t addend = (int64_t)bit_field(word, 21, 10) << (bit_at(word, 22) ? 12 : 0);
        compute(out, word, EFFECT_ADD, destination(word, bit_at(word, 29)),
                a64_register_or_sp(word, 5), NO_SLOT, bit_at(word, 30) ? -addend : addend);
    } else if (group == ADD_WITH_TAG) { /* addg, subg; smax and the like */
        emit_clobber(out, destination(word, bit_at(word, 22)));
        return !bit_at(word, 29);
    } else if (group == LOGICAL) {
        return decode_logical_immediate(out, word);
    } else {
        return group == MOVE_WIDE ? decode_move_wide(out, word) : decode_bit_field(out, word);
    }
    return true;
}

static bool is_valid_shift(uint32_t word)
{
    return is_wide(word) || !bit_at(word, 15);
}

/* add and sub, with a shifted or an extended register */
static bool decode_sum(struct instruction *out, uint32_t word)
{
    enum { UXTW = 2, UXTX, SXTX = 7 };
    bool extends = bit_at(word, 21), subtracts = bit_at(word, 30);
    uint8_t rd = destination(word, !extends || bit_at(word, 29)), rm = a64_register(word, 16);
    uint8_t rn = extends ? a64_register_or_sp(word, 5) : a64_register(word, 5);
    unsigned extension = extends ? bit_field(word, 15, 13) : UXTX;
    unsigned shift_type = bit_field(word, 23, 22), shift = bit_field(word, extends ? 12 : 15, 10);
    if (rd == NO_SLOT) {
        if (subtracts && rn == A64_SP && shift == 0)
            emit_operation(out, EFFECT_COMPARE, NO_SLOT, rn, rm, 0);
    } else if (shift_type != 0 || (extension != UXTW && extension != UXTX && extension != SXTX)) {
        emit_clobber(out, rd);
    } else {
        if (extension == UXTW) {
            emit_operation(out, EFFECT_AND, SCRATCH_SLOT, rm, NO_SLOT, UINT32_MAX);
            rm = SCRATCH_SLOT;
        }
        if (shift != 0) {
            emit_operation(out, EFFECT_SHIFT, SCRATCH_SLOT, rm, NO_SLOT, shift);
            rm = SCRATCH_SLOT;
        }
        compute(out, word, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, rd, rn, rm, 0);
    }
    return extends ? shift_type == 0 && shift <= 4 : shift_type != 3 && is_valid_shift(word);
}

/* Carries, conditions, and the operations with one, two and three sources. */
static bool decode_other(struct instruction *out, uint32_t word)
{
    enum { CARRY = 0, COMPARE = 2, SELECT = 4, ONE_OR_TWO = 6, THREE = 8 };
    unsigned group = bit_field(word, 24, 21);
    bool only_flags = group == COMPARE || (group == CARRY && bit_field(word, 15, 10) != 0);
    if (word >> 16 == 0xdac1) /* pacia, autia, xpaci */
        return true;
    if ((word & 0xffe0fc00) == 0x9b007c00) /* mul, which may size a frame of many vectors */
        emit_operation(out, EFFECT_MULTIPLY, a64_register(word, 0), a64_register(word, 5),
                       a64_register(word, 16), 0);
    else if ((word & 0xffe0fc00) == 0x9ac01000) /* irg */
        emit_clobber(out, a64_register_or_sp(word, 0));
    else if (!only_flags)
        emit_clobber(out, a64_register(word, 0));
    if (group >= THREE)
        return bit_field(word, 30, 29) == 0;
    if (only_flags)
        return bit_at(word, 29) && !bit_at(word, 4);
    return group == CARRY || group == ONE_OR_TWO || (group == SELECT && !(word & 0x20000800));
}

bool a64_decode_register(struct instruction *out, uint32_t word)
{
    if (bit_at(word, 28))
        return decode_other(out, word);
    if (bit_at(word, 24))
        return decode_sum(out, word);
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
        compute(out, word, EFFECT_ADD, a64_register(word, 0), a64_register(word, 16), NO_SLOT, 0);
    else /* and, orr, eor */
        emit_clobber(out, a64_register(word, 0));
    return is_valid_shift(word);
}
