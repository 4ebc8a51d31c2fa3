/* Power ISA 3.1, with the supervisor instructions of Book E. */
#include "arch/powerpc/decode.h"

enum { FRAME_POINTER = 31, SPR_LR = 8, SPR_CTR = 9, SPR_SRR0 = 26 };

static void lower_rotate_word(const struct lowering *p)
{
    unsigned shift = p->rb, begin = bit_field(p->word, 10, 6), end = bit_field(p->word, 5, 1);
    if (shift == 0 && begin <= end) /* clrrwi, as in aligning a frame */
        emit_operation(p->out, EFFECT_AND, p->ra, p->rt, NO_SLOT,
                       (UINT32_MAX >> begin & UINT32_MAX << (31 - end)) |
                           (!p->is_64 && begin == 0 ? ~(int64_t)UINT32_MAX : 0));
    else if (!p->is_64 && begin == 0 && end == 31 - shift) /* slwi */
        emit_operation(p->out, EFFECT_SHIFT, p->ra, p->rt, NO_SLOT, shift);
    else
        emit_clobber(p->out, p->ra);
}

static void lower_rotate_doubleword(const struct lowering *p)
{
    enum { RLDICL, RLDICR };
    unsigned form = bit_field(p->word, 4, 2), shift = p->rb | (p->word & 2) << 4;
    unsigned edge = bit_field(p->word, 10, 6) | (p->word & 32);
    if (shift == 0 && form <= RLDICR) /* clrldi, clrrdi */
        emit_operation(p->out, EFFECT_AND, p->ra, p->rt, NO_SLOT,
                       (int64_t)(form == RLDICL ? UINT64_MAX >> edge : UINT64_MAX << (63 - edge)));
    else if (form == RLDICR && edge == 63 - shift) /* sldi */
        emit_operation(p->out, EFFECT_SHIFT, p->ra, p->rt, NO_SLOT, shift);
    else
        clobber_result(p, form <= 4 ? 'a' : '.');
}

static void lower_or_immediate(const struct lowering *p, unsigned shift)
{
    int64_t value = (int64_t)(uint16_t)p->word << shift;
    if (value == 0 && p->ra == p->rt) /* nop, and those that end a dispatch group */
        p->out->is_padding = true;
    else
        emit_operation(p->out, EFFECT_OR, p->ra, p->rt, NO_SLOT, value);
}

static void lower_special_move(const struct lowering *p, bool reads)
{
    unsigned number = (unsigned)p->rb << 5 | p->ra;
    uint8_t special = number == SPR_LR     ? PPC_LR
                      : number == SPR_CTR  ? PPC_CTR
                      : number == SPR_SRR0 ? PPC_SRR0
                                           : NO_SLOT;
    if (!reads)
        emit_add(p->out, special, p->rt, 0);
    else if (special != NO_SLOT)
        emit_add(p->out, p->rt, special, 0);
    else
        emit_clobber(p->out, p->rt);
}

/* The ISA's map of opcode 31, in the letters of clobber_result(). The low five bits of the extended
 * opcode choose the line, and the high five the letter. */
static const char opcode_31_results[32][33] = {
    "--..t.--....tttt-.-.............", /* cmpw, cmplw, setb, cmprb */
    "................................",
    "................................",
    "....--..ttt.----tttt----.f...-..", /* wrtee, wrteei, mfdcrx, mfdcrux */
    "-.-.............................", /* tw, td */
    "................................",
    "--..--.-....-.--..tt..--..-.-.--", /* lvsl, lvsr, dcbtstls, dcbtls */
    "--------...-...-................", /* lvebx, lvehx, lvewx, lvx */
    "tt.tt.tt........tt.tt.tt........", /* subfc, subf, neg, subfe */
    "t.t....tt...tttt.......tt...tttt", /* mulhdu, mulhd, mulld, modud */
    "t.t.ttttt....t..t...ttttt....t..", /* addc, addg6s, adde, addex */
    "t.t....tt...tttt.......tt...tttt", /* mulhwu, mulhw, mullw, moduw */
    "v.v.-...v.vv-...v.v.-.-.vvvv----", /* lxsiwzx, lxsiwax, stxsiwx, lxvx */
    "vvvv----vvv.---.........vv..--..", /* lxvrbx, lxvrhx, lxvrwx, lxvrdx */
    "..-------tt..--.....----------.-", /* msgsndu, msgclru, msgsndp, msgclrp */
    "tttttttttttttttttttttttttttttttt", /* isellt, iselgt, iseleq, isel */
    "....-...........................", /* mtcrf */
    ".....-..........................", /* dmxxmfacc */
    "-.--------------....-----.--tt--", /* tlbilx, mtsrd, mtsrdin, mtmsr */
    "tata-vvvtat.vv-...t.t..t..t.t.t.", /* mfcr, mffprd, mfmsr, mffprwz */
    "tttt....t...-...t...-...........", /* lwarx, lbarx, ldarx, lharx */
    "tt..--....tt....t.t.-.-.tttt----", /* ldx, ldux, stdx, stdux */
    "---.-----t-----.t--.----t----.--", /* icbt, dcbst, dcbf, stwcx. */
    "tttt----tttt--..ffff----..ff..-.", /* lwzx, lwzux, lbzx, lbzux */
    "a...............a.......aa......", /* slw, srw, sraw, srawi */
    "................................",
    "aa.aaa..aa.a...aaa......aa.aaaa.", /* cntlzw, cntlzd, popcntb, prtyw */
    "aa..aaa.........aa.......a.a....", /* sld, cntlzdm, brw, brd */
    "aa.aaaaaaa..aaaa................", /* and, andc, nor, pdepd */
    "t...-...........................", /* ldepx, stdepx */
    "--..............................", /* wait */
    "t-t--.--t-..-.....f...-.......--", /* lwepx, dcbstep, lbepx, dcbfep */
};

static void lower_opcode_31(const struct lowering *p)
{
    unsigned extended = bit_field(p->word, 10, 1), line = extended % 32, row = extended / 32;
    char result = opcode_31_results[line][row];
    if (line == 23 && row < 24 && result != '.') { /* lwzx to stfdux */
        ppc_plain_access(p, row, true);
        return;
    }
    /* clang-format off */
    switch (extended) {
    case 21: case 53: case 149: case 181: /* ldx, ldux, stdx, stdux */
        ppc_access(p, (struct access){.size = 8, .stores = row >= 4}, row & 1, true, 0);
        break;
    case 20: case 84: case 341: case 373: /* lwarx, ldarx, lwax, lwaux */
        ppc_access(p, (struct access){.size = 4, .converts = true}, extended == 373, true, 0);
        break;
    case 276: emit_clobber(p->out, p->rt); emit_clobber(p->out, p->rt | 1); break; /* lqarx */
    case 597: /* lswi */
        for (unsigned i = 0; i < (p->rb ? p->rb : 32U); i += 4)
            emit_clobber(p->out, (uint8_t)((p->rt + i / 4) % 32));
        break;
    case 0: case 32: /* cmp, cmpl */
        if (p->ra == PPC_SP || p->rb == PPC_SP)
            emit_operation(p->out, EFFECT_COMPARE, NO_SLOT, p->ra, p->rb, 0);
        break;
    case 4: case 68: ppc_trap(p, p->ra == p->rb); break; /* tw, td */
    case 339: case 467: lower_special_move(p, extended == 339); break; /* mfspr, mtspr */
    case 10: case 266: emit_operation(p->out, EFFECT_ADD, p->rt, p->ra, p->rb, 0); break;
    case 8: case 40: emit_operation(p->out, EFFECT_SUBTRACT, p->rt, p->rb, p->ra, 0); break;
    case 104: emit_operation(p->out, EFFECT_SUBTRACT, p->rt, NO_SLOT, p->ra, 0); break; /* neg */
    case 371: emit_clobber(p->out, p->rt); break; /* mftb */
    case 444: /* or */
        if (p->rt == p->rb)
            emit_add(p->out, p->ra, p->rt, 0);
        else
            emit_clobber(p->out, p->ra);
        break;
    default: clobber_result(p, result);
    }
    /* clang-format on */
}

/* Of the vector instructions, only those that extract or count write a general register. */
static void lower_vector(const struct lowering *p)
{
    unsigned low = p->word & 63, extended = p->word & 0x7ff;
    bool writes = low == 48 || low == 49 || low == 51 || /* maddhd, maddhdu, maddld */
                  (low == 13 && extended >= 1549 && extended <= 1933) || /* vextublx... */
                  (extended == 1538 && p->ra <= 1) ||                    /* vclzlsbb, vctzlsbb */
                  (extended == 1602 && (p->ra & 8)) || /* vextractbm, vcntmbb... */
                  extended == 1228;                    /* vgnb */
    clobber_result(p, writes ? 't' : '-');
}

static void lower_float(const struct lowering *p)
{
    unsigned extended = bit_field(p->word, 10, 1), line = extended % 32;
    /* Comparisons and tests, quad-precision operations, and moves to the status register. */
    bool spares_floats = line == 0 || (line >= 4 && line <= 6) || extended == 711;
    clobber_result(p, spares_floats ? '-' : 'f');
}

static void lower_vector_scalar(const struct lowering *p)
{
    unsigned extended = bit_field(p->word, 10, 2), of_three = extended / 2;
    bool extracts = extended == 347 && p->ra <= 1;                      /* xsxexpdp, xsxsigdp */
    bool compares = of_three == 35 || of_three == 43 || of_three == 59; /* xscmpudp... */
    if (!compares)
        clobber_result(p, extracts ? 't' : 'v');
}

static void lower(const struct lowering *p)
{
    unsigned opcode = p->word >> 26;
    int64_t low_half = (uint16_t)p->word;
    /* clang-format off */
    switch (opcode) {
    case 2: case 3: ppc_trap(p, false); break; /* tdi, twi */
    case 4: lower_vector(p); break;
    case 7: emit_clobber(p->out, p->rt); break; /* mulli */
    case 8: emit_operation(p->out, EFFECT_SUBTRACT, p->rt, NO_SLOT, p->ra, p->immediate); break;
    case 10: case 11: emit_stop_if(p->out, p->rt & 2); break; /* cmpli, cmpi */
    case 12: case 13: emit_add(p->out, p->rt, p->ra, p->immediate); break; /* addic */
    case 14: emit_add(p->out, p->rt, p->base, p->immediate); break; /* addi */
    case 15: emit_add(p->out, p->rt, p->base, p->immediate * 0x10000); break; /* addis */
    case 16: ppc_condition(p); ppc_branch(p, 16); break; /* bc */
    case 17: ppc_system_call(p); break;
    case 18: ppc_branch(p, 26); break; /* b */
    case 19: ppc_opcode_19(p); break;
    case 21: lower_rotate_word(p); break; /* rlwinm */
    case 24: lower_or_immediate(p, 0); break;
    case 25: lower_or_immediate(p, 16); break;
    case 28: emit_operation(p->out, EFFECT_AND, p->ra, p->rt, NO_SLOT, low_half); break; /* andi. */
    case 20: case 23: case 26: case 27: case 29: /* rlwimi, rlwnm, xori, xoris, andis. */
        emit_clobber(p->out, p->ra);
        break;
    case 30: lower_rotate_doubleword(p); break;
    case 31: lower_opcode_31(p); break;
    case 46: case 47: ppc_multiple(p, opcode == 47); break;
    case 56: emit_clobber(p->out, p->rt); emit_clobber(p->out, p->rt | 1); break; /* lq */
    case 6: case 57: case 61: break; /* vectors and pairs, to and from memory */
    case 58: case 62: ppc_doubleword_access(p, opcode == 62); break;
    case 59: case 63: lower_float(p); break;
    case 60: lower_vector_scalar(p); break;
    case 0: case 1: case 5: case 9: case 22: p->out->flow = FLOW_STOP; break;
    default: ppc_plain_access(p, opcode - 32, false);
    }
    /* clang-format on */
}

static bool needs_64_bits(unsigned opcode)
{
    return opcode == 1 || opcode == 2 || opcode == 6 || opcode == 30 || opcode == 56 ||
           opcode == 58 || opcode == 62;
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)isa, (void)state;
    struct cursor cursor = cursor_over(code.bytes, code.size, arch->big_endian);
    uint32_t word = cursor_u32(&cursor); /* if cut short it is 0, which is no instruction */
    struct lowering p = {.out = instruction,
                         .address = code.address,
                         .word = word,
                         .following = cursor_u32(&cursor),
                         .rt = (uint8_t)bit_field(word, 25, 21),
                         .ra = (uint8_t)bit_field(word, 20, 16),
                         .rb = (uint8_t)bit_field(word, 15, 11),
                         .immediate = sign_extend(word, 16),
                         .is_64 = arch->word_size == 8};
    p.base = p.ra ? p.ra : NO_SLOT;
    if (!p.is_64 && needs_64_bits(word >> 26))
        instruction->flow = FLOW_STOP;
    else if (word >> 26 == 1 && p.following)
        ppc_prefixed(&p);
    else
        lower(&p);
    if (instruction->flow == FLOW_STOP)
        instruction->clobbers = instruction->effect_count = 0;
}

const struct decoder powerpc_decoder = {.decode = decode,
                                        .alignment = 4,
                                        .call_sizes = 1 << 4,
                                        .frame_pointers = SLOT_BIT(FRAME_POINTER)};
