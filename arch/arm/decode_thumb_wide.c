/* Thumb's 32-bit instructions, by the classes of the Architecture Reference Manual's section A6.3,
 * with what the M profile adds up to ARMv8.1-M. */
#include "arch/arm/decode.h"

static void decode_list(struct arm_decoding *decoding, uint32_t word)
{
    struct arm_addressing addressing = arm_addressing_of(word);
    bool loads = bit_at(word, 20);
    uint32_t list = bit_field(word, 15, 0);
    if (addressing.before == addressing.upward) {
        addressing.before = !addressing.upward;
        if (arm_require(decoding, (list & 0xffe0) == 0xc000))
            arm_transfer_return_state(decoding, loads, addressing);
    } else if (word >> 16 == 0xe89f) { /* clrm */
        decoding->out->clobbers = list & ~(SLOT_BIT(ARM_SP) | SLOT_BIT(ARM_PC));
    } else if (arm_require(decoding,
                           !bit_at(list, ARM_SP) &&
                               !(bit_at(list, ARM_PC) && (!loads || bit_at(list, ARM_LR))))) {
        arm_transfer_list(decoding, loads, list, addressing);
    }
}

/* tbb, tbh */
static void decode_table_branch(struct arm_decoding *decoding, uint32_t word)
{
    uint32_t entry;
    decoding->out->flow = FLOW_SWITCH;
    if (arm_register_at(word, 16) == ARM_PC &&
        arm_fetch_data(decoding, 4, bit_at(word, 4) ? 2 : 1, &entry))
        arm_branch(decoding, FLOW_SWITCH, decoding->pc, 2 * entry);
}

static void decode_pair_or_exclusive(struct arm_decoding *decoding, uint32_t word)
{
    struct arm_addressing addressing = arm_addressing_of(word);
    uint8_t rt = arm_register_at(word, 12), rt2 = arm_register_at(word, 8);
    bool loads = bit_at(word, 20);
    unsigned operation = bit_field(word, 7, 4);
    if (word == 0xe97fe97f) /* sg */
        return;
    if (addressing.before || addressing.write_back) { /* ldrd, strd */
        arm_transfer(decoding, loads, 4, rt, rt2, addressing,
                     arm_immediate(4 * bit_field(word, 7, 0)));
    } else if (!addressing.upward) { /* ldrex; strex and tt */
        arm_clobber(decoding, loads ? rt : rt2);
    } else if ((word & 0x0010ffe0) == 0x0010f000) {
        decode_table_branch(decoding, word);
    } else if (!arm_require(decoding, operation >= 4)) {
        return;
    } else if (loads) { /* ldrexb, lda and the like */
        arm_clobber(decoding, rt);
        if (operation % 8 == 7) /* ldrexd */
            arm_clobber(decoding, rt2);
    } else if (bit_at(word, 6)) { /* strexb and the like, but not stl */
        arm_clobber(decoding, arm_register_at(word, 0));
    }
}

/* The pc, as the result or the first operand, makes another operation of some. */
static void decode_data_processing(struct arm_decoding *decoding, uint32_t word,
                                   struct arm_operand operand)
{
    enum { NONE = ARM_ORN + 1 };
    static const struct {
        uint8_t plain, without_rd, without_rn;
    } operations[16] = {
        {ARM_AND, ARM_TST, NONE}, {ARM_BIC, NONE, NONE},    {ARM_ORR, NONE, ARM_MOV},
        {ARM_ORN, NONE, ARM_MVN}, {ARM_EOR, ARM_TEQ, NONE}, {NONE, NONE, NONE},
        {ARM_ADC, NONE, NONE}, /* pkhbt, whose result is as unknown */
        {NONE, NONE, NONE},       {ARM_ADD, ARM_CMN, NONE}, {NONE, NONE, NONE},
        {ARM_ADC, NONE, NONE},    {ARM_SBC, NONE, NONE},    {NONE, NONE, NONE},
        {ARM_SUB, ARM_CMP, NONE}, {ARM_RSB, NONE, NONE},    {NONE, NONE, NONE},
    };
    uint8_t rd = arm_register_at(word, 8), rn = arm_register_at(word, 16);
    unsigned index = bit_field(word, 24, 21);
    uint8_t operation = rd == ARM_PC   ? operations[index].without_rd
                        : rn == ARM_PC ? operations[index].without_rn
                                       : operations[index].plain;
    decoding->out->detail.sets_flags = bit_at(word, 20);
    if (arm_require(decoding, operation != NONE && (rd != ARM_PC || bit_at(word, 20))))
        arm_operate(decoding, operation, rd, rn, operand);
}

static unsigned shift_count(uint32_t word)
{
    return bit_field(word, 14, 12) << 2 | bit_field(word, 7, 6);
}

static void decode_shifted_register(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rd = arm_register_at(word, 8), rm = arm_register_at(word, 0);
    bool is_orrs = word >> 20 == 0xea5;
    if (is_orrs && (rm == ARM_SP || rm == ARM_PC) && !(rm == ARM_PC && bit_at(word, 15))) {
        /* lsll and the like, on one register or a pair */
        arm_clobber(decoding, arm_register_at(word, 16) & (rd == ARM_PC ? 15 : 14));
        if (rd != ARM_PC)
            arm_clobber(decoding, rd);
    } else if (!bit_at(word, 15)) {
        decode_data_processing(decoding, word,
                               arm_shifted(decoding, rm, bit_field(word, 5, 4), shift_count(word)));
    } else if (arm_require(decoding, is_orrs)) { /* csel and the like */
        arm_clobber(decoding, rd);
    }
}

static uint32_t twelve_bits(uint32_t word)
{
    return bit_field(word, 26, 26) << 11 | bit_field(word, 14, 12) << 8 | bit_field(word, 7, 0);
}

static uint32_t expand_immediate(uint32_t bits)
{
    static const uint32_t copies[] = {0x00000001, 0x00010001, 0x01000100, 0x01010101};
    if (bits < 0x400)
        return (bits & 0xff) * copies[bits >> 8];
    return arm_rotate_right(0x80 | (bits & 0x7f), bits >> 7);
}

static void decode_plain_immediate(struct arm_decoding *decoding, uint32_t word)
{
    enum { ADDW = 0, MOVW = 4, SUBW = 10, MOVT = 12, SSAT = 16, BFI = 22, UBFX = 28 };
    uint8_t rd = arm_register_at(word, 8), rn = arm_register_at(word, 16);
    unsigned operation = bit_field(word, 24, 20);
    uint32_t half = (uint32_t)rn << 12 | twelve_bits(word);
    int64_t addend = (int64_t)twelve_bits(word) * (operation == SUBW ? -1 : 1);
    if (!arm_require(decoding, rd != ARM_PC && operation % 2 == 0))
        return;
    if ((operation == ADDW || operation == SUBW) && rn == ARM_PC) /* adr */
        emit_constant(decoding->out, rd, decoding->literal_base + addend);
    else if (operation == ADDW || operation == SUBW)
        emit_add(decoding->out, rd, rn, addend);
    else if (operation == MOVW)
        emit_constant(decoding->out, rd, half);
    else if (operation == MOVT)
        arm_move_top(decoding, rd, half);
    else if (operation == BFI)
        arm_insert_bits(decoding, rd, rn, bit_field(word, 4, 0), shift_count(word));
    else if (arm_require(decoding, operation >= SSAT && operation <= UBFX))
        arm_clobber(decoding, rd);
}

static void decode_control(struct arm_decoding *decoding, uint32_t word)
{
    if ((word & 0xfff0ffff) == 0xf3808808) { /* msr msp, rn */
        arm_clobber(decoding, ARM_SP);
    } else if ((word & 0xffffffef) == 0xf3af800d) { /* pacbti and pac, into ip */
        arm_clobber(decoding, ARM_IP);
    } else if ((word & 0xfffff800) == 0xf3af8000) { /* cps and the hints */
        decoding->out->is_padding = word == 0xf3af8000;
        arm_change_state(decoding, bit_at(word, 8));
    } else if ((word & 0xffffff00) == 0xf3de8f00) { /* subs pc, lr, #offset */
        emit_add(decoding->out, ARM_PC, ARM_LR, -(int64_t)bit_field(word, 7, 0));
        decoding->out->flow = FLOW_TRAP_RETURN;
    } else if ((word & 0xffe0f000) == 0xf3e08000) { /* mrs */
        arm_clobber(decoding, arm_register_at(word, 8));
    } else if ((word & 0xffe0f000) == 0xf7e08000) { /* hvc, smc */
        arm_clobber(decoding, 0);
    } else { /* msr; the barriers */
        arm_require(decoding,
                    (word & 0xffe0f000) == 0xf3808000 || (word & 0xffffff00) == 0xf3bf8f00);
    }
}

/* dls, wls and le, which count in lr, and their tail-predicated forms */
static void decode_loop(struct arm_decoding *decoding, uint32_t word)
{
    if (!arm_require(decoding, (word & 0xff80d001) == 0xf000c001))
        return;
    bool is_end = arm_register_at(word, 16) == ARM_PC;
    int64_t distance = bit_field(word, 10, 1) << 2 | bit_field(word, 11, 11) << 1;
    if (!is_end || !(bit_at(word, 21) || bit_at(word, 13))) /* not a plain le, nor lctp */
        arm_clobber(decoding, ARM_LR);
    if (!bit_at(word, 13)) {
        arm_branch(decoding, FLOW_JUMP, decoding->pc, is_end ? -distance : distance);
        decoding->out->conditional = true;
    }
}

static void decode_branch(struct arm_decoding *decoding, uint32_t word)
{
    uint32_t sign = bit_at(word, 26), j1 = bit_at(word, 13), j2 = bit_at(word, 11);
    uint32_t low = bit_field(word, 10, 0) << 1;
    int64_t far =
        sign_extend(sign << 24 | (uint32_t)(j1 == sign) << 23 | (uint32_t)(j2 == sign) << 22 |
                        bit_field(word, 25, 16) << 12 | low,
                    25);
    if (bit_at(word, 12)) { /* b.w, bl */
        arm_branch(decoding, bit_at(word, 14) ? FLOW_CALL : FLOW_JUMP, decoding->pc, far);
    } else if (bit_at(word, 14) && bit_at(word, 0)) {
        decode_loop(decoding, word);
    } else if (bit_at(word, 14)) { /* blx */
        arm_branch(decoding, FLOW_CALL, decoding->literal_base, far);
        decoding->out->target_isa = ARM_ISA_ARM;
    } else if (bit_field(word, 25, 22) < ARM_ALWAYS) { /* beq.w and the like */
        uint32_t near = sign << 20 | j2 << 19 | j1 << 18 | bit_field(word, 21, 16) << 12 | low;
        arm_branch(decoding, FLOW_JUMP, decoding->pc, sign_extend(near, 21));
        decoding->out->conditional = true;
        emit_detail(decoding->out, DETAIL_BRANCH_ON_FLAGS, NO_SLOT, NO_SLOT, NO_SLOT,
                    bit_field(word, 25, 22));
    } else {
        decode_control(decoding, word);
    }
}

static void decode_transfer(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rt = arm_register_at(word, 12), size = (uint8_t)(1 << bit_field(word, 22, 21));
    bool loads = bit_at(word, 20);
    struct arm_addressing addressing = {arm_register_at(word, 16), true, true, false};
    struct arm_operand offset = arm_immediate(bit_field(word, 11, 0));
    bool is_valid = size <= (bit_at(word, 24) ? 2 : 4) &&
                    (loads || (addressing.base != ARM_PC && rt != ARM_PC));
    if (bit_at(word, 23) || addressing.base == ARM_PC) {
        addressing.upward = bit_at(word, 23);
    } else if (bit_at(word, 11)) { /* [rn, #-offset], [rn, #offset]! or [rn], #offset */
        addressing = (struct arm_addressing){addressing.base, bit_at(word, 10), bit_at(word, 9),
                                             bit_at(word, 8)};
        offset = arm_immediate(bit_field(word, 7, 0));
        is_valid &= addressing.before || addressing.write_back;
    } else {
        offset = arm_shifted(decoding, arm_register_at(word, 0), 0, bit_field(word, 5, 4));
        is_valid &= bit_field(word, 10, 6) == 0;
    }
    decoding->loads_signed = bit_at(word, 24);
    if (rt == ARM_PC && size < 4) { /* pld, pli */
        arm_require(decoding, is_valid && !addressing.write_back);
    } else if (arm_require(decoding, is_valid)) {
        arm_transfer(decoding, loads, size, rt, NO_SLOT, addressing, offset);
        if ((word & 0xfff0fff0) == 0xf850f020) /* ldr.w pc, [rn, rm, lsl #2] */
            arm_find_jump_table(decoding, false);
    }
}

static void decode_multiply(struct arm_decoding *decoding, uint32_t word)
{
    bool is_long = bit_at(word, 23), divides = (word & 0x00d000f0) == 0x009000f0;
    if ((word & 0x00f00fe0) == 0x00500f00) { /* autg, bxaut */
        if (bit_at(word, 4))
            arm_branch_to_register(decoding, arm_register_at(word, 16), false);
        return;
    }
    arm_require(decoding, is_long || bit_field(word, 7, 6) == 0);
    arm_clobber(decoding, arm_register_at(word, 8));
    if (is_long && !divides)
        arm_clobber(decoding, arm_register_at(word, 12));
}

void arm_decode_wide_thumb(struct arm_decoding *decoding, uint32_t word)
{
    unsigned top = word >> 24;
    decoding->out->detail.sets_flags = (word & 0xff900000) == 0xfa100000; /* lsls.w by a register */
    if ((top & 0xef) == 0xef)
        arm_decode_vector_operation(decoding, word);
    else if ((top & 0xec) == 0xec)
        arm_decode_coprocessor(decoding, word);
    else if (top < 0xea && bit_at(word, 22))
        decode_pair_or_exclusive(decoding, word);
    else if (top < 0xea)
        decode_list(decoding, word);
    else if (top < 0xec)
        decode_shifted_register(decoding, word);
    else if (top < 0xf8 && bit_at(word, 15))
        decode_branch(decoding, word);
    else if (top < 0xf8 && bit_at(word, 25))
        decode_plain_immediate(decoding, word);
    else if (top < 0xf8)
        decode_data_processing(decoding, word, arm_immediate(expand_immediate(twelve_bits(word))));
    else if (top == 0xf9 && !bit_at(word, 20))
        arm_decode_vector_transfer(decoding, word);
    else if (top < 0xfa)
        decode_transfer(decoding, word);
    else if (top == 0xfb)
        decode_multiply(decoding, word);
    else if (arm_require(decoding, bit_field(word, 15, 12) == 15)) /* lsl.w, uxtb.w, clz, sel */
        arm_clobber(decoding, arm_register_at(word, 8));
}
