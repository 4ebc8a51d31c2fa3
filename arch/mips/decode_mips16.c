/* MIPS16e. Of MIPS16e2's additions, only the registers that they write are told. */
#include "arch/mips/decode.h"

enum { JAL = 3, EXTEND = 30, CONDITION = 24 /* the slot that comparisons write */ };

struct lowering {
    struct instruction *out;
    struct cursor following; /* the code after this instruction */
    uint64_t address;
    uint32_t half;
    bool is_extended;
    uint32_t extension; /* the EXTEND before it */
    uint8_t rx, ry;
};

static uint32_t extended_bits(const struct lowering *m)
{
    return bit_field(m->extension, 4, 0) << 11 | (m->extension & 0x7e0) | bit_field(m->half, 4, 0);
}

/* An extended immediate has sixteen bits and a sign, and is not scaled. */
static int64_t immediate(const struct lowering *m, unsigned bits, bool is_signed, int scale)
{
    uint32_t field = bit_field(m->half, bits - 1, 0);
    if (m->is_extended)
        return sign_extend(extended_bits(m), 16);
    return (is_signed ? sign_extend(field, bits) : field) * scale;
}

static int64_t pc_relative(const struct lowering *m)
{
    return (int64_t)(m->address & ~UINT64_C(3)) + immediate(m, 8, false, 4);
}

static void lower_branch(const struct lowering *m, unsigned bits, bool conditional)
{
    int64_t distance = m->is_extended ? 4 : 2;
    mips_branch(m->out, m->address + (uint64_t)(distance + 2 * immediate(m, bits, true, 1)),
                conditional, false);
}

/* save and restore. From the top of the frame down lie ra, s8, and s7 to s0. */
static void lower_frame(const struct lowering *m)
{
    static const uint8_t order[] = {MIPS_RA, MIPS_FP, 23, 22, 21, 20, 19, 18, MIPS_S1, MIPS_S0};
    bool saves = bit_at(m->half, 7);
    unsigned others = bit_field(m->extension, 10, 8); /* counted from s2; the seventh is s8 */
    uint64_t slots =
        (SLOT_BIT(others % 7 + others / 7 * 6) - 1) << 18 | (others == 7 ? SLOT_BIT(MIPS_FP) : 0) |
        (bit_at(m->half, 6) ? SLOT_BIT(MIPS_RA) : 0) |
        (bit_at(m->half, 5) ? SLOT_BIT(MIPS_S0) : 0) | (bit_at(m->half, 4) ? SLOT_BIT(MIPS_S1) : 0);
    int64_t size = 8 * (int64_t)((m->extension & 0xf0) | (m->half & 15));
    if (size == 0 && !m->is_extended)
        size = 128;
    int64_t offset = saves ? 0 : size;
    for (size_t i = 0; i < sizeof order; i++) {
        if (slots & SLOT_BIT(order[i]))
            mips_transfer_word(m->out, saves, order[i], MIPS_SP, offset -= 4);
    }
    emit_add(m->out, MIPS_SP, MIPS_SP, saves ? -size : size);
    if (!saves && m->extension & 15) /* argument registers may be kept too */
        m->out->clobbers = SLOT_RANGE(4, 7);
}

static void lower_i8(const struct lowering *m)
{
    uint32_t wide = bit_field(m->half, 4, 3) << 3 | bit_field(m->half, 7, 5);
    /* clang-format off */
    switch (bit_field(m->half, 10, 8)) {
    case 0: case 1: lower_branch(m, 8, true); break; /* bteqz, btnez */
    case 2: emit_store(m->out, MIPS_RA, MIPS_SP, immediate(m, 8, false, 4), 4); break;
    case 3: emit_add(m->out, MIPS_SP, MIPS_SP, immediate(m, 8, true, 8)); break;
    case 4: lower_frame(m); break;
    case 5: /* move to any register */
        emit_add(m->out, slot_at(wide, 0), mips_short_slot_at(m->half, 0), 0);
        m->out->is_padding = wide == 0;
        break;
    case 7: emit_add(m->out, m->ry, slot_at(m->half, 0), 0); break; /* and from any */
    default: m->out->flow = FLOW_STOP;
    }
    /* clang-format on */
}

/* MIPS16 code makes no tail calls but in stubs, which set t9 in the delay slot. Before MIPS16e a
 * function returned through a3. Other jumps are those of a switch. */
static void lower_jump(const struct lowering *m)
{
    enum { A3 = 7, MOVE_TO_T9 = 0x6538 };
    bool is_compact = bit_at(m->half, 7), links = bit_at(m->half, 6), to_ra = bit_at(m->half, 5);
    struct cursor following = m->following;
    mips_register_jump(m->out, to_ra ? MIPS_RA : m->rx, links ? MIPS_RA : NO_SLOT, !is_compact);
    if (m->out->flow == FLOW_INDIRECT && m->rx != A3)
        m->out->flow = cursor_u16(&following) == (MOVE_TO_T9 | bit_field(m->half, 10, 8))
                           ? FLOW_TAIL_CALL
                           : FLOW_SWITCH;
    emit_stop_if(m->out, to_ra && (links || m->rx != MIPS_S0));
}

static void lower_registers(const struct lowering *m)
{
    enum { JUMP = 0, NEGATE = 11 };
    /* What is written: rx, ry, the condition, or '-' for no general register. */
    static const char results[] = "..tty.yy..t.xxxxxxx.....----....";
    unsigned function = bit_field(m->half, 4, 0);
    if (function == JUMP) {
        lower_jump(m);
    } else if (function == NEGATE) {
        emit_operation(m->out, EFFECT_SUBTRACT, m->rx, NO_SLOT, m->ry, 0);
    } else {
        char kind = results[function];
        emit_clobber(m->out, kind == 'x'   ? m->rx
                             : kind == 'y' ? m->ry
                             : kind == 't' ? CONDITION
                                           : NO_SLOT);
        emit_stop_if(m->out, kind == '.');
    }
    emit_stop_if(m->out, m->is_extended);
}

static void lower_shift(const struct lowering *m)
{
    unsigned kind = m->half & 3, amount = bit_field(m->half, 4, 2);
    if (m->is_extended && amount != 0) /* MIPS16e2's bit fields and conditional moves */
        m->out->clobbers = SLOT_BIT(m->rx) | SLOT_BIT(m->ry);
    else if (kind == 0)
        emit_operation(m->out, EFFECT_SHIFT, m->rx, m->ry, NO_SLOT,
                       m->is_extended ? bit_field(m->extension, 10, 6)
                       : amount       ? amount
                                      : 8);
    else
        emit_clobber(m->out, m->rx);
    emit_stop_if(m->out, kind == 1);
}

static void lower_short_add(const struct lowering *m)
{
    uint32_t wide = bit_field(m->extension, 3, 0) << 11 | (m->extension & 0x7f0) | (m->half & 15);
    emit_add(m->out, m->ry, m->rx, sign_extend(wide, m->is_extended ? 15 : 4));
    emit_stop_if(m->out, bit_at(m->half, 4));
}

static void lower(const struct lowering *m)
{
    struct instruction *out = m->out;
    unsigned opcode = m->half >> 11;
    /* In the extended forms of these four, MIPS16e2 uses the bits that were left at zero. */
    if (m->is_extended && bit_field(m->half, 7, 5) != 0 &&
        (opcode == 0 || opcode == 13 || opcode == 18 || opcode == 26)) {
        emit_clobber(out, m->rx);
        return;
    }
    /* clang-format off */
    switch (opcode) {
    case 0: emit_add(out, m->rx, MIPS_SP, immediate(m, 8, false, 4)); break;
    case 1: emit_constant(out, m->rx, pc_relative(m)); break;
    case 2: lower_branch(m, 11, false); break;
    case 4: case 5: lower_branch(m, 8, true); break; /* beqz, bnez */
    case 6: lower_shift(m); break;
    case 8: lower_short_add(m); break;
    case 9: emit_add(out, m->rx, m->rx, immediate(m, 8, true, 1)); break;
    case 10: case 11: case 14: emit_clobber(out, CONDITION); break; /* slti, sltiu, cmpi */
    case 12: lower_i8(m); break;
    case 13: emit_constant(out, m->rx, immediate(m, 8, false, 1) & 0xffff); break; /* li */
    case 16: case 17: case 20: case 21: emit_clobber(out, m->ry); break; /* lb, lh, lbu, lhu */
    case 18: case 26:
        mips_transfer_word(out, opcode == 26, m->rx, MIPS_SP, immediate(m, 8, false, 4));
        break;
    case 19: case 27:
        mips_transfer_word(out, opcode == 27, m->ry, m->rx, immediate(m, 5, false, 4));
        break;
    case 22: emit_load(out, m->rx, NO_SLOT, pc_relative(m), 4); break;
    case 24: emit_store(out, NO_SLOT, m->rx, immediate(m, 5, false, 1), 1); break; /* sb */
    case 25: emit_store(out, NO_SLOT, m->rx, immediate(m, 5, false, 2), 2); break; /* sh */
    case 28: /* addu, subu */
        emit_operation(out, bit_at(m->half, 1) ? EFFECT_SUBTRACT : EFFECT_ADD,
                       mips_short_slot_at(m->half, 2), m->rx, m->ry, 0);
        emit_stop_if(out, !bit_at(m->half, 0) || m->is_extended);
        break;
    case 29: lower_registers(m); break;
    default: out->flow = FLOW_STOP;
    }
    /* clang-format on */
}

uint8_t mips16_decode(struct cursor *code, uint64_t address, struct instruction *out)
{
    uint32_t first = cursor_u16(code);
    if (first >> 11 == JAL) {
        uint32_t high = bit_field(first, 4, 0) << 5 | bit_field(first, 9, 5);
        mips_jump(out, address, (high << 16 | cursor_u16(code)) << 2, 28, true);
        out->target_isa = bit_at(first, 10) ? MIPS_ISA_STANDARD : MIPS_ISA_COMPRESSED;
        return 4;
    }
    bool is_extended = first >> 11 == EXTEND;
    uint32_t half = is_extended ? cursor_u16(code) : first;
    lower(&(struct lowering){.out = out,
                             .following = *code,
                             .address = address,
                             .half = half,
                             .is_extended = is_extended,
                             .extension = is_extended ? first : 0,
                             .rx = mips_short_slot_at(half, 8),
                             .ry = mips_short_slot_at(half, 5)});
    return is_extended ? 4 : 2;
}
