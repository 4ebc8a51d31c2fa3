/* The ARM instruction set, by the classes of the Architecture Reference Manual's chapter A5. */
#include "arch/arm/decode.h"

static struct arm_operand shifted_register(struct arm_decoding *decoding, uint32_t word)
{
    if (bit_at(word, 4)) /* by a register */
        return (struct arm_operand){.known = false};
    return arm_shifted(decoding, arm_register_at(word, 0), bit_field(word, 6, 5),
                       bit_field(word, 11, 7));
}

/* add pc, rn, rm */
static void decode_computed_jump(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rn = arm_register_at(word, 16), rm = arm_register_at(word, 0);
    bool is_veneer = bit_field(word, 11, 0) == ARM_IP;
    if (rn == ARM_PC && !is_veneer) /* into a row of branches, or an unrolled loop */
        arm_branch(decoding, FLOW_SWITCH, decoding->pc, 0);
    else if (rn != ARM_PC && rm != ARM_PC)
        arm_find_jump_table(decoding, true);
}

static void decode_data_processing(struct arm_decoding *decoding, uint32_t word)
{
    enum arm_operation operation = bit_field(word, 24, 21);
    uint8_t rd = arm_register_at(word, 12), rn = arm_register_at(word, 16);
    bool is_immediate = bit_at(word, 25);
    bool is_test = operation >= ARM_TST && operation <= ARM_CMN;
    bool is_move = operation == ARM_MOV || operation == ARM_MVN;
    if (!arm_require(decoding, !(is_test && rd != 0) && !(is_move && rn != 0)))
        return;
    decoding->out->detail.sets_flags = bit_at(word, 20);
    arm_operate(decoding, operation, rd, rn,
                is_immediate ? arm_immediate(arm_rotate_right(bit_field(word, 7, 0),
                                                              2 * bit_field(word, 11, 8)))
                             : shifted_register(decoding, word));
    if (rd != ARM_PC || decoding->out->flow == FLOW_STOP)
        return;
    if (bit_at(word, 20)) /* subs pc, lr, #4 */
        decoding->out->flow = FLOW_TRAP_RETURN;
    else if (operation == ARM_ADD && !is_immediate)
        decode_computed_jump(decoding, word);
}

static void decode_multiply(struct arm_decoding *decoding, uint32_t word, bool is_long)
{
    decoding->out->detail.sets_flags = bit_at(word, 20);
    arm_clobber(decoding, arm_register_at(word, 16));
    if (is_long)
        arm_clobber(decoding, arm_register_at(word, 12));
}

static void decode_miscellaneous(struct arm_decoding *decoding, uint32_t word)
{
    if (bit_at(word, 7)) { /* smlabb and the like */
        decode_multiply(decoding, word, bit_field(word, 22, 21) == 2);
    } else if ((word & 0x0fffffc0) == 0x012fff00 && bit_field(word, 5, 4)) { /* bx, bxj, blx */
        arm_branch_to_register(decoding, arm_register_at(word, 0), bit_field(word, 5, 4) == 3);
    } else if ((word & 0x0fffffff) == 0x0160006e) { /* eret */
        decoding->out->flow = FLOW_TRAP_RETURN;
    } else if (bit_field(word, 6, 4) == 7) { /* hlt, bkpt, hvc, smc */
        arm_clobber(decoding, 0);
    } else if ((word & 0x0fb0f0f0) != 0x0120f000) {                    /* all but msr */
        arm_require(decoding, (word & 0x002000f0) == 0x00000000 ||     /* mrs */
                                  (word & 0x006f0ff0) == 0x006f0f10 || /* clz */
                                  (word & 0x00000ce0) == 0x00000040);  /* crc32, qadd */
        arm_clobber(decoding, arm_register_at(word, 12));
    }
}

/* swp, and the exclusive and ordered loads and stores */
static void decode_synchronization(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rd = arm_register_at(word, 12);
    if (!arm_require(decoding, bit_field(word, 11, 10) == (bit_at(word, 23) ? 3 : 0)))
        return;
    if ((word & 0x00900300) != 0x00800000) /* stl alone has no result */
        arm_clobber(decoding, rd);
    if (bit_field(word, 23, 20) == 11) /* ldrexd */
        arm_clobber(decoding, (rd + 1) & 15);
}

/* ldrh, strh, ldrsb, ldrsh, ldrd, strd */
static void decode_extra_transfer(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rt = arm_register_at(word, 12);
    bool is_immediate = bit_at(word, 22), is_pair = !bit_at(word, 20) && bit_at(word, 6);
    struct arm_operand offset =
        is_immediate ? arm_immediate(bit_field(word, 11, 8) << 4 | bit_field(word, 3, 0))
                     : arm_register(decoding, arm_register_at(word, 0));
    if (!arm_require(decoding, is_immediate || bit_field(word, 11, 8) == 0))
        return;
    decoding->loads_signed = bit_at(word, 6);
    if (!is_pair)
        arm_transfer(decoding, bit_at(word, 20), bit_at(word, 5) ? 2 : 1, rt, NO_SLOT,
                     arm_addressing_of(word), offset);
    else if (arm_require(decoding, rt % 2 == 0))
        arm_transfer(decoding, !bit_at(word, 5), 4, rt, rt + 1, arm_addressing_of(word), offset);
}

static void decode_register_forms(struct arm_decoding *decoding, uint32_t word)
{
    if ((word & 0x010000f0) == 0x00000090)
        decode_multiply(decoding, word, bit_at(word, 23) || bit_field(word, 22, 21) == 2);
    else if ((word & 0x010000f0) == 0x01000090)
        decode_synchronization(decoding, word);
    else if ((word & 0x00000090) == 0x00000090)
        decode_extra_transfer(decoding, word);
    else if ((word & 0x01900000) == 0x01000000)
        decode_miscellaneous(decoding, word);
    else
        decode_data_processing(decoding, word);
}

static void decode_immediate_forms(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rd = arm_register_at(word, 12);
    uint32_t half = bit_field(word, 19, 16) << 12 | bit_field(word, 11, 0);
    if ((word & 0x01900000) != 0x01000000)
        decode_data_processing(decoding, word);
    else if (!arm_require(decoding, bit_at(word, 21) == (rd == ARM_PC)))
        return;
    else if (bit_field(word, 22, 21) == 0) /* movw */
        emit_constant(decoding->out, rd, half);
    else if (bit_field(word, 22, 21) == 2) /* movt; what is left is msr and the hints */
        arm_move_top(decoding, rd, half);
}

/* ldr, str, ldrb, strb */
static void decode_transfer(struct arm_decoding *decoding, uint32_t word)
{
    bool is_indexed = bit_at(word, 25);
    arm_transfer(decoding, bit_at(word, 20), bit_at(word, 22) ? 1 : 4, arm_register_at(word, 12),
                 NO_SLOT, arm_addressing_of(word),
                 is_indexed ? shifted_register(decoding, word)
                            : arm_immediate(bit_field(word, 11, 0)));
    uint32_t first_case;
    if ((word & 0x0ffffff0) == 0x079ff100) /* ldr pc, [pc, rm, lsl #2], then the default's branch */
        arm_branch(decoding, FLOW_SWITCH,
                   arm_fetch_data(decoding, 8, 4, &first_case) ? first_case : 0, 0);
    else if ((word & 0x0ff0fff0) == 0x0790f100) /* ldr pc, [rn, rm, lsl #2] */
        arm_find_jump_table(decoding, false);
}

static void decode_media(struct arm_decoding *decoding, uint32_t word)
{
    uint8_t rd = arm_register_at(word, 12);
    if (!bit_at(word, 24)) /* parallel sums; packing, saturation and reversal */
        arm_clobber(decoding, rd);
    else if (!bit_at(word, 23) || (word & 0x00f000e0) == 0x00800000) /* smuad, sdiv; usad8 */
        decode_multiply(decoding, word, bit_field(word, 23, 20) == 4);
    else if ((word & 0x00e00060) == 0x00c00000) /* bfi, bfc */
        arm_insert_bits(decoding, rd, arm_register_at(word, 0), bit_field(word, 20, 16),
                        bit_field(word, 11, 7));
    else if (arm_require(decoding, (word & 0x00a00060) == 0x00a00040)) /* sbfx, ubfx */
        arm_clobber(decoding, rd);
}

/* ldm, stm */
static void decode_list(struct arm_decoding *decoding, uint32_t word)
{
    struct instruction *out = decoding->out;
    bool loads = bit_at(word, 20);
    arm_transfer_list(decoding, loads, bit_field(word, 15, 0), arm_addressing_of(word));
    if (!bit_at(word, 22) || out->flow == FLOW_STOP)
        return;
    if (loads && bit_at(word, ARM_PC)) { /* ldm sp!, {pc}^ */
        out->flow = FLOW_TRAP_RETURN;
        return;
    }
    /* Otherwise ^ means the sp and lr of user mode, which are not ours. */
    uint8_t count = out->effect_count;
    out->effect_count = 0;
    for (uint8_t i = 0; i < count; i++) {
        struct effect effect = out->effects[i];
        if (effect.kind != EFFECT_ADD && (effect.slot == ARM_SP || effect.slot == ARM_LR))
            effect.slot = NO_SLOT;
        emit(out, effect);
    }
}

static int64_t branch_offset(uint32_t word)
{
    return 4 * sign_extend(word, 24);
}

static void decode_unconditional(struct arm_decoding *decoding, uint32_t word)
{
    if (bit_field(word, 27, 25) == 5) { /* blx */
        arm_branch(decoding, FLOW_CALL, decoding->pc + 2u * bit_at(word, 24), branch_offset(word));
        decoding->out->target_isa = ARM_ISA_THUMB;
    } else if (bit_field(word, 27, 25) == 1) {
        arm_decode_vector_operation(decoding, word);
    } else if ((word & 0x0f100000) == 0x04000000) {
        arm_decode_vector_transfer(decoding, word);
    } else if (bit_field(word, 27, 26) == 3 && bit_field(word, 25, 24) != 3) {
        arm_decode_coprocessor(decoding, word);
    } else if ((word & 0x0e5fffe0) == 0x084d0500 || (word & 0x0e50ffff) == 0x08100a00) {
        arm_transfer_return_state(decoding, bit_at(word, 20), arm_addressing_of(word));
    } else if ((word & 0x0ff0fc20) == 0x01000000) { /* cps, setend */
        arm_change_state(decoding, bit_at(word, 17));
    } else { /* pld, pli and the barriers */
        arm_require(decoding, (word & 0x0c10f000) == 0x0410f000);
    }
}

static void decode_word(struct arm_decoding *decoding, uint32_t word)
{
    unsigned group = bit_field(word, 27, 25);
    arm_set_condition(decoding->out, bit_field(word, 31, 28));
    if (bit_field(word, 31, 28) == 15)
        decode_unconditional(decoding, word);
    else if (group == 0)
        decode_register_forms(decoding, word);
    else if (group == 1)
        decode_immediate_forms(decoding, word);
    else if (group == 3 && bit_at(word, 4))
        decode_media(decoding, word);
    else if (group <= 3)
        decode_transfer(decoding, word);
    else if (group == 4)
        decode_list(decoding, word);
    else if (group == 5) /* b, bl */
        arm_branch(decoding, bit_at(word, 24) ? FLOW_CALL : FLOW_JUMP, decoding->pc,
                   branch_offset(word));
    else if (bit_field(word, 27, 24) == 15) /* svc */
        arm_clobber(decoding, 0);
    else
        arm_decode_coprocessor(decoding, word);
}

/* Before ARMv5 a call through a register is `mov lr, pc` and a jump under the same condition. */
static bool decode_call_in_two(const struct arm_decoding *decoding, uint32_t word)
{
    struct instruction *out = decoding->out;
    uint32_t jump;
    if ((word & 0x0fffffff) != 0x01a0e00f || !arm_fetch(decoding, 4, 4, &jump) ||
        bit_field(jump, 31, 28) != bit_field(word, 31, 28))
        return false;
    struct instruction before = *out;
    struct span rest = {decoding->code.bytes + 4, decoding->code.size - 4,
                        decoding->code.address + 4};
    struct arm_decoding second = {out,  decoding->arch, rest, decoding->pc + 4, decoding->pc + 4,
                                  false};
    decode_word(&second, jump);
    if (out->flow == FLOW_NEXT || out->flow == FLOW_STOP || out->flow == FLOW_CALL ||
        out->flow == FLOW_TRAP_RETURN) {
        *out = before;
        return false;
    }
    out->flow = out->flow == FLOW_JUMP ? FLOW_CALL : FLOW_CALL_INDIRECT;
    out->size = 8;
    return true;
}

void arm_decode_arm(struct arm_decoding *decoding)
{
    uint32_t word = 0;
    decoding->out->size = 4;
    /* Nobody writes `andeq r0, r0, r0`: zeros are data. */
    if (!arm_require(decoding, arm_fetch(decoding, 0, 4, &word) && word != 0))
        return;
    decoding->out->is_padding = word == 0xe320f000 || word == 0xe1a00000; /* nop; mov r0, r0 */
    if (!decode_call_in_two(decoding, word))
        decode_word(decoding, word);
}
