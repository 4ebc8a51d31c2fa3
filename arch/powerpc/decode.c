/* Power ISA 3.1, with the supervisor instructions of Book E. Bit 0 is the least significant. */
#include "arch/powerpc/powerpc.h"
#include "unwind/analysis/instruction.h"

enum { FIRST_TRACKED_FLOAT = 14, FRAME_POINTER = 31, SPR_LR = 8, SPR_CTR = 9 };

struct lowering {
    struct instruction *out;
    uint64_t address;
    uint32_t word;
    uint32_t following; /* the next word; 0 if the code ends */
    uint8_t rt, ra, rb; /* rt is also the source of a store or a logical operation */
    uint8_t base;       /* ra, where r0 means 0 */
    int64_t immediate;
    bool is_64;
};

static uint8_t float_slot(unsigned number)
{
    return number < FIRST_TRACKED_FLOAT ? NO_SLOT
                                        : (uint8_t)(PPC_F14 + number - FIRST_TRACKED_FLOAT);
}

static void stop_if(const struct lowering *p, bool condition)
{
    if (condition)
        p->out->flow = FLOW_STOP;
}

/* `kind` says what is written: rt, ra, the float rt, or the vector-scalar rt, whose lower half
 * overlays the floats. '-' is nothing that we track, and '.' no instruction. */
static void clobber_result(const struct lowering *p, char kind)
{
    if (kind == 't' || kind == 'a')
        emit_clobber(p->out, kind == 't' ? p->rt : p->ra);
    else if (kind == 'f' || (kind == 'v' && !(p->word & 1)))
        emit_clobber(p->out, float_slot(p->rt));
    stop_if(p, kind == '.');
}

/* Loads and stores. */

struct access {
    uint8_t size;
    bool stores, is_float;
    bool converts; /* the register and the memory hold different bits */
};

static void lower_access(const struct lowering *p, struct access access, bool updates,
                         bool is_indexed, int64_t offset)
{
    uint8_t slot = access.is_float ? float_slot(p->rt) : p->rt;
    struct effect effect = {access.stores ? EFFECT_STORE : EFFECT_LOAD,
                            access.converts ? NO_SLOT : slot,
                            p->base,
                            is_indexed ? p->rb : NO_SLOT,
                            access.size,
                            offset};
    if (updates) {
        stop_if(p, p->ra == 0);
        emit_operation(p->out, EFFECT_ADD, SCRATCH_SLOT, p->ra, effect.b, offset);
        effect.a = SCRATCH_SLOT;
        effect.b = NO_SLOT;
        effect.constant = 0;
    }
    emit(p->out, effect);
    if (updates)
        emit_add(p->out, p->ra, SCRATCH_SLOT, 0);
    if (access.converts && !access.stores)
        emit_clobber(p->out, slot);
}

/* `form` is the opcode less 32, or the row of an indexed form. The odd ones update. */
static void lower_plain_access(const struct lowering *p, unsigned form, bool is_indexed)
{
    static const struct access accesses[] = {
        {.size = 4},                                                     /* lwz */
        {.size = 1, .converts = true},                                   /* lbz */
        {.size = 4, .stores = true},                                     /* stw */
        {.size = 1, .stores = true, .converts = true},                   /* stb */
        {.size = 2, .converts = true},                                   /* lhz */
        {.size = 2, .converts = true},                                   /* lha */
        {.size = 2, .stores = true, .converts = true},                   /* sth */
        {0},                                                             /* lmw, stmw */
        {.size = 4, .is_float = true, .converts = true},                 /* lfs */
        {.size = 8, .is_float = true},                                   /* lfd */
        {.size = 4, .stores = true, .is_float = true, .converts = true}, /* stfs */
        {.size = 8, .stores = true, .is_float = true},                   /* stfd */
    };
    lower_access(p, accesses[form / 2], form & 1, is_indexed, is_indexed ? 0 : p->immediate);
}

static void lower_multiple(const struct lowering *p, bool stores)
{
    for (uint8_t slot = p->rt; slot < PPC_PC; slot++)
        (stores ? emit_store : emit_load)(p->out, slot, p->base,
                                          p->immediate + 4 * (int64_t)(slot - p->rt), 4);
    stop_if(p, !stores && p->ra >= p->rt);
}

/* ld, ldu, lwa; std, stdu, stq. */
static void lower_doubleword_access(const struct lowering *p, bool stores)
{
    unsigned form = p->word & 3;
    if (form < 2)
        lower_access(p, (struct access){.size = 8, .stores = stores}, form == 1, false,
                     p->immediate - form);
    else if (!stores)
        emit_clobber(p->out, p->rt);
    stop_if(p, form == 3);
}

/* Power10's loads, stores and additions with 34-bit displacements. */
static void lower_prefixed(struct lowering *p)
{
    enum { TYPE_8LS = 0, TYPE_MLS = 2 };
    uint32_t suffix = p->following;
    unsigned type = bit_field(p->word, 25, 24), opcode = suffix >> 26;
    uint64_t offset = (uint64_t)bit_field(p->word, 17, 0) << 16 | (uint16_t)suffix;
    bool is_relative = bit_field(p->word, 20, 20);
    p->immediate = (int64_t)((uint64_t)sign_extend(offset, 34) + (is_relative ? p->address : 0));
    p->rt = (uint8_t)bit_field(suffix, 25, 21);
    p->ra = (uint8_t)bit_field(suffix, 20, 16);
    p->base = p->ra ? p->ra : NO_SLOT;
    p->out->size = 8;
    if (type == TYPE_MLS && opcode == 14) { /* paddi */
        emit_add(p->out, p->rt, p->base, p->immediate);
    } else if (type == TYPE_MLS && opcode >= 32 && opcode <= 54 && opcode != 46 && !(opcode & 1)) {
        lower_plain_access(p, opcode - 32, false);
    } else if (type == TYPE_8LS && (opcode == 57 || opcode == 61)) { /* pld, pstd */
        lower_access(p, (struct access){.size = 8, .stores = opcode == 61}, false, false,
                     p->immediate);
    } else if (type == TYPE_8LS && (opcode == 41 || opcode == 56)) { /* plwa, plq */
        emit_clobber(p->out, p->rt);
        emit_clobber(p->out, p->rt | (opcode == 56));
    } else if (type == TYPE_MLS || (type == TYPE_8LS && opcode < 41)) {
        p->out->size = 4;
        p->out->flow = FLOW_STOP;
    }
}

/* Flow. */

static void lower_condition(const struct lowering *p)
{
    enum { IGNORES_CONDITION = 0x10, KEEPS_COUNT = 0x04 };
    p->out->conditional = !(p->rt & IGNORES_CONDITION) || !(p->rt & KEEPS_COUNT);
    if (!(p->rt & KEEPS_COUNT))
        emit_clobber(p->out, PPC_CTR);
}

static bool begins_function(uint32_t word)
{
    return word == 0x7c0802a6 || word >> 16 == 0x9421; /* mflr r0; stwu r1,N(r1) */
}

static void lower_branch(const struct lowering *p, unsigned bits)
{
    bool links = p->word & 1, is_absolute = p->word & 2;
    uint64_t target = (uint64_t)sign_extend(p->word & ~3U, bits) + (is_absolute ? 0 : p->address);
    bool is_next = target == p->address + 4;
    /* `bcl 20,31` only reads the pc, and may skip a constant as it does. So does `bl .+4`, unless
     * the callee happens to come next. */
    bool reads_pc =
        links && (p->word >> 16 == 0x429f || (is_next && !begins_function(p->following)));
    if (reads_pc)
        emit_clobber(p->out, PPC_LR);
    if (reads_pc && is_next)
        return;
    p->out->flow = links && !reads_pc ? FLOW_CALL : FLOW_JUMP;
    p->out->target = target;
}

static void lower_indirect_branch(const struct lowering *p, uint8_t slot)
{
    lower_condition(p);
    if (slot != NO_SLOT)
        emit_add(p->out, PPC_PC, slot, 0);
    p->out->flow = p->word & 1 ? FLOW_CALL_INDIRECT : slot == PPC_LR ? FLOW_RETURN : FLOW_INDIRECT;
}

static void lower_system_call(const struct lowering *p)
{
    stop_if(p, (p->word & 0x03fff01c) || !(p->word & 3));
    p->out->clobbers = SLOT_BIT(0) | (SLOT_BIT(13) - SLOT_BIT(3)) | SLOT_BIT(PPC_CTR);
    if ((p->word & 3) == 1) /* scv */
        emit_clobber(p->out, PPC_LR);
}

static void lower_trap(const struct lowering *p, bool operands_are_equal)
{
    enum { IF_EQUAL = 4, ALWAYS = 31 };
    stop_if(p, p->rt == ALWAYS || (operands_are_equal && p->rt & IF_EQUAL));
}

static void lower_opcode_19(const struct lowering *p)
{
    unsigned extended = bit_field(p->word, 10, 1);
    /* clang-format off */
    switch (extended) {
    case 16: lower_indirect_branch(p, PPC_LR); break;   /* bclr */
    case 528: lower_indirect_branch(p, PPC_CTR); break; /* bcctr */
    case 560: lower_indirect_branch(p, NO_SLOT); break; /* bctar */
    case 18: case 38: case 39: case 50: case 51:        /* rfid, rfmci, rfdi, rfi, rfci */
    case 82: case 102: case 146: case 274: case 306:    /* rfscv, rfgi, rfebb, hrfid, urfid */
        p->out->flow = FLOW_TRAP_RETURN;
        break;
    case 0: case 150: case 370: case 402: case 434:     /* mcrf, isync, stop, doze, nap */
    case 33: case 129: case 193: case 225: case 257: case 289: case 417: case 449: /* crnor... */
        stop_if(p, p->word & 1);
        break;
    default:
        clobber_result(p, extended % 32 == 2 ? 't' : '.'); /* addpcis */
    }
    /* clang-format on */
}

/* Computation. */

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
    uint8_t special = number == SPR_LR ? PPC_LR : number == SPR_CTR ? PPC_CTR : NO_SLOT;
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
        lower_plain_access(p, row, true);
        return;
    }
    /* clang-format off */
    switch (extended) {
    case 21: case 53: case 149: case 181: /* ldx, ldux, stdx, stdux */
        lower_access(p, (struct access){.size = 8, .stores = row >= 4}, row & 1, true, 0);
        break;
    case 373: /* lwaux */
        lower_access(p, (struct access){.size = 4, .converts = true}, true, true, 0);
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
    case 4: case 68: lower_trap(p, p->ra == p->rb); break; /* tw, td */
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
    case 2: case 3: lower_trap(p, false); break; /* tdi, twi */
    case 4: lower_vector(p); break;
    case 7: emit_clobber(p->out, p->rt); break; /* mulli */
    case 8: emit_operation(p->out, EFFECT_SUBTRACT, p->rt, NO_SLOT, p->ra, p->immediate); break;
    case 10: case 11: stop_if(p, p->rt & 2); break; /* cmpli, cmpi */
    case 12: case 13: emit_add(p->out, p->rt, p->ra, p->immediate); break; /* addic */
    case 14: emit_add(p->out, p->rt, p->base, p->immediate); break; /* addi */
    case 15: emit_add(p->out, p->rt, p->base, p->immediate * 0x10000); break; /* addis */
    case 16: lower_condition(p); lower_branch(p, 16); break; /* bc */
    case 17: lower_system_call(p); break;
    case 18: lower_branch(p, 26); break; /* b */
    case 19: lower_opcode_19(p); break;
    case 21: lower_rotate_word(p); break; /* rlwinm */
    case 24: lower_or_immediate(p, 0); break;
    case 25: lower_or_immediate(p, 16); break;
    case 28: emit_operation(p->out, EFFECT_AND, p->ra, p->rt, NO_SLOT, low_half); break; /* andi. */
    case 20: case 23: case 26: case 27: case 29: /* rlwimi, rlwnm, xori, xoris, andis. */
        emit_clobber(p->out, p->ra);
        break;
    case 30: lower_rotate_doubleword(p); break;
    case 31: lower_opcode_31(p); break;
    case 46: case 47: lower_multiple(p, opcode == 47); break;
    case 56: emit_clobber(p->out, p->rt); emit_clobber(p->out, p->rt | 1); break; /* lq */
    case 6: case 57: case 61: break; /* vectors and pairs, to and from memory */
    case 58: case 62: lower_doubleword_access(p, opcode == 62); break;
    case 59: case 63: lower_float(p); break;
    case 60: lower_vector_scalar(p); break;
    case 0: case 1: case 5: case 9: case 22: p->out->flow = FLOW_STOP; break;
    default: lower_plain_access(p, opcode - 32, false);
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
        lower_prefixed(&p);
    else
        lower(&p);
    if (instruction->flow == FLOW_STOP)
        instruction->clobbers = instruction->effect_count = 0;
}

const struct decoder powerpc_decoder = {.decode = decode,
                                        .alignment = 4,
                                        .call_sizes = 1 << 4,
                                        .frame_pointers = SLOT_BIT(FRAME_POINTER)};
