/* Thumb's 16-bit instructions, and IT blocks. */
#include "arch/arm/decode.h"

/* The state is the processor's ITSTATE, whose low four bits are 0 outside a block. That leaves
 * room to tell a `bx` what its register holds: a case of gcc's table of offsets, or a return
 * address. */
enum { IT_MASK = 0x0f, STATE_AFTER_TABLE_SUM = 0x10, STATE_AFTER_POP = 0x20 };

static bool is_bx_at(const struct arm_decoding *decoding, size_t offset, unsigned rm)
{
    uint32_t half;
    return arm_fetch(decoding, offset, 2, &half) && half == (0x4700 | rm << 3);
}

/* Where `pop {pc}` will not do, Thumb-1 returns by `pop {r3}`, perhaps `add sp, #size`, `bx r3`. */
static bool leads_to_return(const struct arm_decoding *decoding, uint32_t half, uint8_t state)
{
    enum { POP = 0xbc00, ADD_SP = 0xb000, ADD_SP_MASK = 0xff80 };
    uint32_t list = half ^ POP, next;
    if (state == STATE_AFTER_POP)
        return (half & ADD_SP_MASK) == ADD_SP;
    if (state != 0 || list > 0x0f || __builtin_popcount(list) != 1 ||
        !arm_fetch(decoding, 2, 2, &next))
        return false;
    return is_bx_at(decoding, (next & ADD_SP_MASK) == ADD_SP ? 4 : 2,
                    (unsigned)__builtin_ctz(list));
}

static uint8_t low_register_at(uint32_t half, unsigned low)
{
    return half >> low & 7;
}

static void decode_shift_or_sum(struct arm_decoding *decoding, uint32_t half)
{
    uint8_t rd = low_register_at(half, 0), rn = low_register_at(half, 3);
    uint8_t third = low_register_at(half, 6);
    if (bit_field(half, 12, 11) != 3) /* lsls, lsrs, asrs */
        arm_operate(decoding, ARM_MOV, rd, 0,
                    arm_shifted(decoding, rn, bit_field(half, 12, 11), bit_field(half, 10, 6)));
    else
        arm_operate(decoding, bit_at(half, 9) ? ARM_SUB : ARM_ADD, rd, rn,
                    bit_at(half, 10) ? arm_immediate(third) : arm_register(decoding, third));
}

static void decode_immediate(struct arm_decoding *decoding, uint32_t half)
{
    static const uint8_t operations[] = {ARM_MOV, ARM_CMP, ARM_ADD, ARM_SUB};
    uint8_t rd = low_register_at(half, 8);
    arm_operate(decoding, operations[bit_field(half, 12, 11)], rd, rd,
                arm_immediate(bit_field(half, 7, 0)));
}

static void decode_data_processing(struct arm_decoding *decoding, uint32_t half)
{
    enum { NEGS = 9, MULS = 13 };
    uint8_t rd = low_register_at(half, 0), rm = low_register_at(half, 3);
    unsigned operation = bit_field(half, 9, 6); /* most have ARM's numbers */
    if (operation == NEGS)
        arm_operate(decoding, ARM_RSB, rd, rm, arm_immediate(0));
    else if (operation <= ARM_EOR || (operation >= ARM_TST && operation != MULS))
        arm_operate(decoding, operation, rd, rd, arm_register(decoding, rm));
    else
        arm_clobber(decoding, rd);
}

/* add, cmp and mov with any registers; bx and blx, and their non-secure forms */
static void decode_special(struct arm_decoding *decoding, uint32_t half, uint8_t state)
{
    static const uint8_t operations[] = {ARM_ADD, ARM_CMP, ARM_MOV};
    unsigned index = bit_field(half, 9, 8);
    uint8_t rd = (uint8_t)(bit_at(half, 7) << 3 | low_register_at(half, 0));
    uint8_t rm = arm_register_at(half, 3);
    if (index == 3) {
        if (arm_require(decoding, bit_field(half, 1, 0) == 0))
            arm_branch_to_register(decoding, rm, bit_at(half, 7));
        if (state == STATE_AFTER_TABLE_SUM)
            arm_find_jump_table(decoding, true);
        else if (state == STATE_AFTER_POP)
            decoding->out->flow = FLOW_RETURN;
        return;
    }
    arm_operate(decoding, operations[index], rd, rd, arm_register(decoding, rm));
    if (operations[index] != ARM_ADD)
        return;
    if (rd == ARM_PC && rm != ARM_IP) /* with ip it is a veneer */
        decoding->out->flow = FLOW_SWITCH;
    else if (state == 0 && rm != ARM_PC && is_bx_at(decoding, 2, rd))
        decoding->out->next_state = STATE_AFTER_TABLE_SUM;
}

static void transfer(struct arm_decoding *decoding, bool loads, uint8_t size, uint8_t rt,
                     uint8_t base, struct arm_operand offset)
{
    arm_transfer(decoding, loads, size, rt, NO_SLOT,
                 (struct arm_addressing){.base = base, .before = true, .upward = true}, offset);
}

/* [rn, rm] and [rn, #offset] */
static void decode_transfer(struct arm_decoding *decoding, uint32_t half)
{
    uint8_t rt = low_register_at(half, 0), rn = low_register_at(half, 3);
    if (bit_field(half, 15, 12) == 5) {
        /* str, strh, strb, ldrsb, ldr, ldrh, ldrb, ldrsh */
        static const uint8_t sizes[] = {4, 2, 1, 1, 4, 2, 1, 2};
        unsigned index = bit_field(half, 11, 9);
        decoding->loads_signed = index % 4 == 3;
        transfer(decoding, index >= 3, sizes[index], rt, rn,
                 arm_register(decoding, low_register_at(half, 6)));
        return;
    }
    uint8_t size = bit_at(half, 15) ? 2 : bit_at(half, 12) ? 1 : 4;
    transfer(decoding, bit_at(half, 11), size, rt, rn,
             arm_immediate(size * bit_field(half, 10, 6)));
}

static void decode_miscellaneous(struct arm_decoding *decoding, uint32_t half)
{
    struct instruction *out = decoding->out;
    if ((half & 0x0f00) == 0x0000) { /* add sp, #size; sub sp, #size */
        emit_add(out, ARM_SP, ARM_SP, (int64_t)bit_field(half, 6, 0) * (bit_at(half, 7) ? -4 : 4));
    } else if ((half & 0x0500) == 0x0100) { /* cbz, cbnz */
        arm_branch(decoding, FLOW_JUMP, decoding->pc,
                   bit_field(half, 9, 9) << 6 | bit_field(half, 7, 3) << 1);
        out->conditional = true;
        emit_detail(out, DETAIL_BRANCH_IF_EQUAL, NO_SLOT, low_register_at(half, 0), NO_SLOT, 0);
        out->detail.is_negated = bit_at(half, 11);
    } else if ((half & 0x0600) == 0x0400) { /* push, pop */
        bool pops = bit_at(half, 11);
        uint32_t list = bit_field(half, 7, 0) | bit_field(half, 8, 8) << (pops ? ARM_PC : ARM_LR);
        arm_transfer_list(decoding, pops, list, (struct arm_addressing){ARM_SP, !pops, pops, true});
    } else if ((half & 0x0f00) == 0x0e00 || (half & 0x0fc0) == 0x0a80) { /* bkpt, hlt */
        arm_clobber(decoding, 0);                                        /* as semihosting does */
    } else if ((half & 0x0700) == 0x0200) {                              /* sxth, rev */
        arm_clobber(decoding, low_register_at(half, 0));
    } else if ((half & 0x0f00) == 0x0f00) { /* it, or a hint */
        if (half & IT_MASK && arm_require(decoding, bit_field(half, 7, 4) <= ARM_ALWAYS))
            out->next_state = (uint8_t)half;
    } else { /* cps, setend */
        arm_require(decoding, (half & 0x0fe8) == 0x0660 || (half & 0x0ff7) == 0x0650);
    }
}

static void decode_conditional_branch(struct arm_decoding *decoding, uint32_t half)
{
    enum { UDF = 14, SVC };
    unsigned condition = bit_field(half, 11, 8);
    if (condition == SVC) {
        arm_clobber(decoding, 0);
    } else if (arm_require(decoding, condition != UDF)) {
        arm_branch(decoding, FLOW_JUMP, decoding->pc, 2 * sign_extend(half, 8));
        decoding->out->conditional = true;
        emit_detail(decoding->out, DETAIL_BRANCH_ON_FLAGS, NO_SLOT, NO_SLOT, NO_SLOT, condition);
    }
}

static void decode_narrow(struct arm_decoding *decoding, uint32_t half, uint8_t state)
{
    uint8_t rd = low_register_at(half, 8);
    struct arm_operand words = arm_immediate(4 * bit_field(half, 7, 0));
    decoding->out->detail.sets_flags = half < 0x4400 && !(state & IT_MASK);
    if (half < 0x2000)
        decode_shift_or_sum(decoding, half);
    else if (half < 0x4000)
        decode_immediate(decoding, half);
    else if (half < 0x4400)
        decode_data_processing(decoding, half);
    else if (half < 0x4800)
        decode_special(decoding, half, state);
    else if (half < 0x5000) /* ldr rd, [pc, #offset] */
        transfer(decoding, true, 4, rd, ARM_PC, words);
    else if (half < 0x9000)
        decode_transfer(decoding, half);
    else if (half < 0xa000) /* str and ldr at [sp, #offset] */
        transfer(decoding, bit_at(half, 11), 4, rd, ARM_SP, words);
    else if (half < 0xa800) /* adr */
        emit_constant(decoding->out, rd, decoding->literal_base + words.constant);
    else if (half < 0xb000) /* add rd, sp, #offset */
        emit_add(decoding->out, rd, ARM_SP, words.constant);
    else if (half < 0xc000)
        decode_miscellaneous(decoding, half);
    else if (half < 0xd000) /* stmia, ldmia */
        arm_transfer_list(decoding, bit_at(half, 11), bit_field(half, 7, 0),
                          (struct arm_addressing){.base = rd, .upward = true, .write_back = true});
    else if (half < 0xe000)
        decode_conditional_branch(decoding, half);
    else /* b */
        arm_branch(decoding, FLOW_JUMP, decoding->pc, 2 * sign_extend(half, 11));
}

void arm_decode_thumb(struct arm_decoding *decoding, uint8_t state)
{
    struct instruction *out = decoding->out;
    uint32_t first = 0, second = 0;
    if (!arm_require(decoding, arm_fetch(decoding, 0, 2, &first)))
        return;
    if (state & IT_MASK) {
        arm_set_condition(out, state >> 4);
        out->next_state = (uint8_t)(state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0);
    }
    if (first < 0xe800) {
        /* nop; mov r8, r8; movs r0, r0 */
        out->is_padding = first == 0xbf00 || first == 0x46c0 || first == 0;
        decode_narrow(decoding, first, state);
        if (leads_to_return(decoding, first, state))
            out->next_state = STATE_AFTER_POP;
        return;
    }
    out->size = 4;
    if (arm_require(decoding, arm_fetch(decoding, 2, 2, &second)))
        arm_decode_wide_thumb(decoding, first << 16 | second);
}
