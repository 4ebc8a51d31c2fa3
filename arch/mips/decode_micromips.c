/* microMIPS32 up to release 5, without MSA. */
#include "arch/mips/decode.h"

/* lwm and swm: `count` registers from s0, of which the ninth is s8, and then perhaps ra. */
static void transfer_many(struct instruction *out, bool stores, unsigned count, bool with_ra,
                          uint8_t base, int64_t offset)
{
    for (unsigned i = 0; i < count + with_ra; i++) {
        uint8_t slot = i == count ? MIPS_RA : i == 8 ? MIPS_FP : (uint8_t)(MIPS_S0 + i);
        mips_transfer_word(out, stores, slot, base, offset + 4 * (int64_t)i);
    }
    emit_stop_if(out, count > 9 || count + with_ra == 0);
}

static void lower_short_pool_c(struct instruction *out, uint32_t half)
{
    unsigned minor = bit_field(half, 9, 6);
    bool is_variant = bit_at(half, 5);
    uint8_t wide = slot_at(half, 0);
    /* clang-format off */
    switch (minor) {
    case 0: case 1: case 2: case 3: /* not, xor, and, or */
        emit_clobber(out, mips_short_slot_at(half, 3));
        break;
    case 4: case 5:
        transfer_many(out, minor == 5, bit_field(half, 5, 4) + 1, true, MIPS_SP, 4 * (half & 15));
        break;
    case 6: mips_register_jump(out, wide, NO_SLOT, !is_variant); break; /* jr, jrc */
    case 7: mips_register_jump(out, wide, MIPS_RA, true); break;        /* jalr, jalrs */
    case 8: case 9: emit_clobber(out, wide); break;                     /* mfhi, mflo */
    case 12: /* jraddiusp */
        emit_add(out, MIPS_SP, MIPS_SP, 4 * (half & 31));
        mips_register_jump(out, MIPS_RA, NO_SLOT, false);
        break;
    default: out->flow = FLOW_STOP;
    }
    /* clang-format on */
    emit_stop_if(out, minor >= 8 && is_variant);
}

/* The four smallest amounts would be of no use, and stand for the next larger ones. */
static int64_t stack_adjustment(uint32_t half)
{
    int64_t words = sign_extend(bit_field(half, 9, 1), 9);
    return 4 * (words < -2 || words > 1 ? words : words < 0 ? words - 256 : words + 256);
}

static void lower_move_pair(struct instruction *out, uint32_t half)
{
    static const uint8_t firsts[] = {5, 5, 6, 4, 4, 4, 4, 4};
    static const uint8_t seconds[] = {6, 7, 7, 21, 22, 5, 6, 7};
    static const uint8_t sources[] = {NO_SLOT, 17, 2, 3, 16, 18, 19, 20};
    unsigned pair = bit_field(half, 9, 7);
    emit_add(out, firsts[pair], sources[bit_field(half, 3, 1)], 0);
    emit_add(out, seconds[pair], sources[bit_field(half, 6, 4)], 0);
    emit_stop_if(out, half & 1);
}

static void lower_short(struct instruction *out, uint32_t half, uint64_t address)
{
    static const int8_t addends[] = {1, 4, 8, 12, 16, 20, 24, -1};
    unsigned opcode = half >> 10, three = bit_field(half, 3, 1), low = half & 15;
    uint8_t first = mips_short_slot_at(half, 7), second = mips_short_slot_at(half, 4);
    uint8_t wide = slot_at(half, 5), stored = first == MIPS_S0 ? NO_SLOT : first;
    /* clang-format off */
    switch (opcode) {
    case 0x01: /* addu, subu */
        emit_operation(out, half & 1 ? EFFECT_SUBTRACT : EFFECT_ADD, first,
                       mips_short_slot_at(half, 1), second, 0);
        break;
    case 0x09: /* srl, sll */
        if (half & 1)
            emit_clobber(out, first);
        else
            emit_operation(out, EFFECT_SHIFT, first, second, NO_SLOT, three ? three : 8);
        break;
    case 0x11: lower_short_pool_c(out, half); break;
    case 0x02: case 0x0a: case 0x0b: case 0x19: /* lbu, lhu, andi, lw from gp */
        emit_clobber(out, first);
        break;
    case 0x12: case 0x32:
        mips_transfer_word(out, opcode == 0x32, wide, MIPS_SP, 4 * (half & 31));
        break;
    case 0x1a: emit_load(out, first, second, 4 * low, 4); break;
    case 0x22: emit_store(out, NO_SLOT, second, low, 1); break;
    case 0x2a: emit_store(out, NO_SLOT, second, 2 * low, 2); break;
    case 0x3a: emit_store(out, stored, second, 4 * low, 4); break;
    case 0x03: /* move */
        emit_add(out, wide, slot_at(half, 0), 0);
        out->is_padding = wide == NO_SLOT;
        break;
    case 0x13: /* addiusp, addius5 */
        if (half & 1)
            emit_add(out, MIPS_SP, MIPS_SP, stack_adjustment(half));
        else
            emit_add(out, wide, wide, sign_extend(bit_field(half, 4, 1), 4));
        break;
    case 0x1b: /* addiur1sp, addiur2 */
        if (half & 1)
            emit_add(out, first, MIPS_SP, 4 * bit_field(half, 6, 1));
        else
            emit_add(out, first, second, addends[three]);
        break;
    case 0x21: lower_move_pair(out, half); break;
    case 0x23: case 0x2b: case 0x33: /* beqz, bnez, b */
        mips_branch(out, address + 2 + (uint64_t)(2 * sign_extend(half, opcode == 0x33 ? 10 : 7)),
                    opcode != 0x33, true);
        break;
    case 0x3b: emit_constant(out, first, (int64_t)((half + 1) & 127) - 1); break; /* li */
    default: out->flow = FLOW_STOP;
    }
    /* clang-format on */
}

struct lowering {
    struct instruction *out;
    uint64_t address;
    uint32_t word;
    uint8_t rt, rs, rd;
    int64_t immediate;
};

static uint64_t branch_target(const struct lowering *m)
{
    return m->address + 4 + (uint64_t)(2 * m->immediate);
}

static void lower_pool_axf(const struct lowering *m)
{
    enum { SYSCALL = 8, SDBBP = 13, DERET };
    unsigned minor = bit_field(m->word, 15, 12);
    /* clang-format off */
    switch (bit_field(m->word, 11, 6)) {
    case 0x3c: /* jalr and jalrs, which without a link are jr */
        mips_register_jump(m->out, m->rs, m->rt, true);
        emit_stop_if(m->out, minor & 10);
        break;
    case 0x2d: /* also sync */
        m->out->clobbers = minor == SYSCALL ? MIPS_SYSCALL_CLOBBERS : 0;
        emit_stop_if(m->out, minor == SDBBP);
        break;
    case 0x0d: /* deret and eret; wait, and those for the TLB */
        m->out->flow = minor >= DERET ? FLOW_TRAP_RETURN : FLOW_NEXT;
        break;
    case 0x00: case 0x08: case 0x10: emit_stop_if(m->out, m->rs == m->rt); break; /* teq, tge */
    case 0x20: case 0x28: case 0x30: case 0x0b: case 0x2b: break; /* traps, mtc0 */
    case 0x01: case 0x35: emit_clobber(m->out, minor & 2 ? NO_SLOT : m->rs); break; /* hi and lo */
    case 0x1d: emit_clobber(m->out, m->rs); break;                       /* di, ei */
    case 0x2c: emit_clobber(m->out, minor < 8 ? m->rt : NO_SLOT); break; /* seb to wsbh; mult */
    default: emit_clobber(m->out, m->rt);
    }
    /* clang-format on */
}

static void lower_arithmetic(const struct lowering *m)
{
    /* clang-format off */
    switch (bit_field(m->word, 10, 6)) {
    case 4: case 5: emit_operation(m->out, EFFECT_ADD, m->rd, m->rs, m->rt, 0); break;
    case 6: case 7: emit_operation(m->out, EFFECT_SUBTRACT, m->rd, m->rs, m->rt, 0); break;
    case 10: mips_or(m->out, m->rd, m->rs, m->rt); break;
    default: emit_clobber(m->out, m->rd);
    }
    /* clang-format on */
}

static void lower_pool_a(const struct lowering *m)
{
    /* clang-format off */
    switch (m->word & 63) {
    case 0x00: /* sll; srl, sra, rotr */
        if (bit_field(m->word, 10, 6) == 0)
            emit_operation(m->out, EFFECT_SHIFT, m->rt, m->rs, NO_SLOT, bit_field(m->word, 15, 11));
        else
            emit_clobber(m->out, m->rt);
        m->out->is_padding = m->word == 0;
        break;
    case 0x10: lower_arithmetic(m); break;
    case 0x18: emit_clobber(m->out, m->rd); break;            /* movn, movz, lwxs */
    case 0x0c: case 0x2c: emit_clobber(m->out, m->rt); break; /* ins, ext */
    case 0x3c: lower_pool_axf(m); break;
    default: /* the DSP extension, which writes one of the two; break */
        m->out->clobbers = slot_bit_if_any(m->rt) | slot_bit_if_any(m->rd);
        emit_stop_if(m->out, (m->word & 7) != 5);
    }
    /* clang-format on */
}

static void lower_pool_b(const struct lowering *m)
{
    enum { PAIR = 1, MANY = 5 };
    bool stores = bit_at(m->word, 15);
    unsigned function = bit_field(m->word, 14, 12), number = bit_field(m->word, 25, 21);
    int64_t offset = sign_extend(m->word, 12);
    if (function == MANY) {
        transfer_many(m->out, stores, number & 15, number & 16, m->rs, offset);
    } else if (function == PAIR) {
        mips_transfer_word(m->out, stores, m->rt, m->rs, offset);
        mips_transfer_word(m->out, stores, slot_at(number + 1, 0), m->rs, offset + 4);
    }
}

static void lower_pool_i(const struct lowering *m)
{
    /* Conditional branches: 'b'; 'g' also on zero; 'l' and 'k' the same with a link; 'c' and 'z'
     * the same without a delay slot. 'u' is lui, and '-' has no effect. */
    static const char kinds[] = "blgkgcbz-----u-.-l.kbb.....bbb..";
    char kind = kinds[bit_field(m->word, 25, 21)];
    bool links = kind == 'l' || kind == 'k';
    bool is_certain = m->rs == NO_SLOT && (kind == 'g' || kind == 'k' || kind == 'z');
    bool reads_pc =
        links && m->rs == NO_SLOT && (kind == 'l' || m->immediate == (bit_at(m->word, 25) ? 1 : 2));
    if (kind == 'u') {
        emit_constant(m->out, m->rs, m->immediate * 0x10000);
    } else if (reads_pc) {
        emit_clobber(m->out, MIPS_RA);
    } else if (kind != '-') {
        mips_branch(m->out, branch_target(m), !is_certain, kind != 'c' && kind != 'z');
        m->out->flow = kind == '.' ? FLOW_STOP : links ? FLOW_CALL : FLOW_JUMP;
    }
}

static void lower_comparing_branch(const struct lowering *m, bool if_equal)
{
    if (m->rs == MIPS_SP || m->rt == MIPS_SP)
        emit_operation(m->out, EFFECT_COMPARE, NO_SLOT, m->rs, m->rt, 0);
    mips_branch(m->out, branch_target(m), !if_equal || m->rs != m->rt, true);
}

/* mfc1, mfhc1 and cfc1; movf and movt. */
static bool float_writes_general(uint32_t word)
{
    uint32_t low = word & 0xffff;
    return low == 0x203b || low == 0x303b || low == 0x103b || (low & 0x17ff) == 0x017b;
}

static void lower_long(const struct lowering *m)
{
    struct instruction *out = m->out;
    unsigned opcode = m->word >> 26, function = bit_field(m->word, 15, 12);
    uint32_t index = bit_field(m->word, 25, 0);
    int64_t low_half = (uint16_t)m->word;
    /* clang-format off */
    switch (opcode) {
    case 0x00: lower_pool_a(m); break;
    case 0x08: lower_pool_b(m); break;
    case 0x10: lower_pool_i(m); break;
    case 0x15: emit_clobber(out, float_writes_general(m->word) ? m->rt : NO_SLOT); break;
    case 0x18: /* lwl, lwr, ll and sc, but not pref, swl and swr */
        emit_clobber(out, function == 2 || function / 2 == 4 ? NO_SLOT : m->rt);
        break;
    case 0x04: case 0x0c: emit_add(out, m->rt, m->rs, m->immediate); break; /* addi, addiu */
    case 0x14: emit_operation(out, EFFECT_OR, m->rt, m->rs, NO_SLOT, low_half); break;
    case 0x34: emit_operation(out, EFFECT_AND, m->rt, m->rs, NO_SLOT, low_half); break;
    case 0x1c: case 0x24: case 0x2c:            /* xori, slti, sltiu */
    case 0x05: case 0x07: case 0x0d: case 0x0f: /* lbu, lb, lhu, lh */
        emit_clobber(out, m->rt);
        break;
    case 0x1e: emit_clobber(out, mips_short_slot_at(m->word, 23)); break; /* addiupc */
    case 0x25: case 0x2d: lower_comparing_branch(m, opcode == 0x25); break;
    case 0x1d: case 0x35: case 0x3d: /* jals, j, jal */
        mips_jump(out, m->address, index << 1, 27, opcode != 0x35);
        break;
    case 0x3c: /* jalx */
        mips_jump(out, m->address, index << 2, 28, true);
        out->target_isa = MIPS_ISA_STANDARD;
        break;
    case 0x3e: case 0x3f:
        mips_transfer_word(out, opcode == 0x3e, m->rt, m->rs, m->immediate);
        break;
    case 0x06: emit_store(out, NO_SLOT, m->rs, m->immediate, 1); break; /* sb */
    case 0x0e: emit_store(out, NO_SLOT, m->rs, m->immediate, 2); break; /* sh */
    case 0x26: emit_store(out, NO_SLOT, m->rs, m->immediate, 4); break; /* swc1 */
    case 0x2e: emit_store(out, NO_SLOT, m->rs, m->immediate, 8); break; /* sdc1 */
    case 0x27: case 0x2f: break;                                        /* lwc1, ldc1 */
    default: out->flow = FLOW_STOP;
    }
    /* clang-format on */
}

uint8_t micromips_decode(struct cursor *code, uint64_t address, struct instruction *out)
{
    uint32_t first = cursor_u16(code);
    if (micromips_is_short(first)) {
        lower_short(out, first, address);
        return 2;
    }
    uint32_t word = first << 16 | cursor_u16(code);
    lower_long(&(struct lowering){.out = out,
                                  .address = address,
                                  .word = word,
                                  .rt = slot_at(word, 21),
                                  .rs = slot_at(word, 16),
                                  .rd = slot_at(word, 11),
                                  .immediate = sign_extend(word, 16)});
    return 4;
}
