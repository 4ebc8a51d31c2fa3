/* MIPS I to MIPS32 release 2, with DSP and MSA. */
#include "arch/mips/decode.h"

struct lowering {
    struct instruction *out;
    struct cursor following; /* the code after this instruction */
    uint64_t address;
    uint32_t word;
    uint8_t rs, rt, rd; /* NO_SLOT for $zero, which reads as 0 and ignores writes */
    uint8_t shift, function;
    int64_t immediate;
};

enum outcome { NEVER, SOMETIMES, ALWAYS };

/* `kind` says what is written: rd, rt, or '-' for no general register. '.' is no instruction. */
static void clobber_result(const struct lowering *m, char kind)
{
    emit_clobber(m->out, kind == 'd' ? m->rd : kind == 't' ? m->rt : NO_SLOT);
    emit_stop_if(m->out, kind == '.');
}

/* Whether a function's `lui gp; addiu gp; addu gp,gp,t9` comes after the delay slot. */
static bool function_follows(const struct lowering *m)
{
    struct cursor cursor = m->following;
    cursor_skip(&cursor, 12);
    return cursor_u32(&cursor) == 0x0399e021;
}

static void lower_branch(const struct lowering *m, enum outcome taken, bool is_likely, bool links)
{
    uint64_t after_slot = m->address + 8, target = m->address + 4 + (uint64_t)(m->immediate * 4);
    bool reads_pc = taken == NEVER || (target == after_slot && !function_follows(m));
    if (links && reads_pc) {
        emit_clobber(m->out, MIPS_RA);
        links = false;
    }
    if (taken == NEVER) {
        m->out->flow = is_likely ? FLOW_JUMP : FLOW_NEXT;
        m->out->target = is_likely ? after_slot : 0;
        return;
    }
    m->out->flow = links ? FLOW_CALL : FLOW_JUMP;
    m->out->target = target;
    m->out->conditional = taken == SOMETIMES;
    m->out->delay = is_likely && taken == SOMETIMES ? DELAY_IF_TAKEN : DELAY_ALWAYS;
}

/* beq, bne, blez and bgtz, and their likely forms. */
static void lower_comparing_branch(const struct lowering *m, unsigned opcode)
{
    bool holds_if_equal = !(opcode & 1), against_zero = opcode & 2;
    if (!against_zero && (m->rs == MIPS_SP || m->rt == MIPS_SP))
        emit_operation(m->out, EFFECT_COMPARE, NO_SLOT, m->rs, m->rt, 0);
    enum outcome taken = m->rs != m->rt ? SOMETIMES : holds_if_equal ? ALWAYS : NEVER;
    lower_branch(m, taken, opcode & 16, false);
    emit_stop_if(m->out, against_zero && m->rt != NO_SLOT);
}

static void lower_regimm(const struct lowering *m)
{
    unsigned form = bit_field(m->word, 20, 16);
    if (form % 16 < 4) /* bltz and bgez; +2 is likely, and +16 links */
        lower_branch(m,
                     m->rs != NO_SLOT ? SOMETIMES
                     : form & 1       ? ALWAYS
                                      : NEVER,
                     form & 2, form & 16);
    else if (form == 28) /* bposge32 */
        lower_branch(m, SOMETIMES, false, false);
    else /* conditional traps, synci */
        emit_stop_if(m->out, !((form >= 8 && form <= 12) || form == 14 || form == 31));
}

/* The fields that each function of the SPECIAL opcode leaves at zero. */
static uint32_t reserved_bits(unsigned function)
{
    enum { RS = 31 << 21, RT = 31 << 16, RD = 31 << 11, SHIFT = 31 << 6, LOW_TWO = 3 };
    /* clang-format off */
    switch (function) {
    case 0: case 3: return RS;                             /* sll, sra */
    case 2: return RS - (1 << 21);                         /* srl, rotr */
    case 6: return SHIFT - (1 << 6);                       /* srlv, rotrv */
    case 8: return RT | RD | (SHIFT >> 1 & SHIFT);         /* jr, jr.hb */
    case 9: return RT | (SHIFT >> 1 & SHIFT);              /* jalr */
    case 12: case 13: return 0;                            /* syscall, break */
    case 15: return RS | RT | RD;                          /* sync */
    case 16: case 18: return (RS - (LOW_TWO << 21)) | RT | SHIFT; /* mfhi, mflo */
    case 17: case 19: return RT | (RD - (LOW_TWO << 11)) | SHIFT; /* mthi, mtlo */
    case 24: case 25: case 26: case 27: return (RD - (LOW_TWO << 11)) | SHIFT; /* mult to divu */
    default: return function < 48 ? SHIFT : 0;
    }
    /* clang-format on */
}

static void lower_special(const struct lowering *m)
{
    static const char results[] = "ddddd.dd--dd--.-d-d-....----...."
                                  "dddddddd..dd....-----.-.........";
    /* clang-format off */
    switch (m->word & reserved_bits(m->function) ? 63 : m->function) {
    case 0: /* sll */
        emit_operation(m->out, EFFECT_SHIFT, m->rd, m->rt, NO_SLOT, m->shift);
        m->out->is_padding = m->word == 0;
        break;
    case 8: case 9: mips_register_jump(m->out, m->rs, m->rd, true); break;
    case 12: m->out->clobbers = MIPS_SYSCALL_CLOBBERS; break;
    case 13: case 63: m->out->flow = FLOW_STOP; break; /* break */
    case 32: case 33: emit_operation(m->out, EFFECT_ADD, m->rd, m->rs, m->rt, 0); break;
    case 34: case 35: emit_operation(m->out, EFFECT_SUBTRACT, m->rd, m->rs, m->rt, 0); break;
    case 37: mips_or(m->out, m->rd, m->rs, m->rt); break;
    case 48: case 49: case 52: emit_stop_if(m->out, m->rs == m->rt); break; /* tge, tgeu, teq */
    default: clobber_result(m, results[m->function]);
    }
    /* clang-format on */
}

static void lower_coprocessor(const struct lowering *m, unsigned unit)
{
    enum { BRANCH = 8, ERET = 0x18, DERET = 0x1f };
    /* By the rs field: mfc, cfc, mfhc; mtc, ctc, mthc; rdpgpr, di and ei; then operations. */
    static const char *const results[] = {"t..t-..-..dt..-.----------------",
                                          "t.tt-.--...-...---..---.--------",
                                          "t.tt-.--........----------------"};
    unsigned form = bit_field(m->word, 25, 21);
    if (unit != 0 && form == BRANCH)
        lower_branch(m, SOMETIMES, bit_field(m->word, 17, 17), false);
    else if (unit == 1 && (form == 11 || form == 15 || form >= 24)) /* MSA's bz and bnz */
        lower_branch(m, SOMETIMES, false, false);
    else if (unit == 0 && form == 16 && (m->function == ERET || m->function == DERET))
        m->out->flow = FLOW_TRAP_RETURN;
    else
        clobber_result(m, results[unit][form]);
}

/* Of MSA, only copy_s, copy_u and cfcmsa write a general register. */
static void lower_vector(const struct lowering *m)
{
    enum { ELEMENT_FORMAT = 25, COPY_S = 2, COPY_U = 3, CFCMSA = 0x7e };
    unsigned operation = bit_field(m->word, 25, 22), whole = bit_field(m->word, 25, 16);
    bool copies = (operation == COPY_S || operation == COPY_U) && bit_field(whole, 5, 1) != 31;
    if (m->function == ELEMENT_FORMAT && (copies || whole == CFCMSA))
        emit_clobber(m->out, slot_at(m->word, 6));
}

static void lower(const struct lowering *m)
{
    /* madd, mul, msub; clz, clo. */
    static const char special2[] = "--d.--.........................."
                                   "dd..............................";
    /* ext, ins; the DSP extension; wsbh, seb, seh; rdhwr. */
    static const char special3[] = "t...t.....d.t...dddd....d......."
                                   "d...............-t......t..t....";
    unsigned opcode = m->word >> 26;
    int64_t low_half = (uint16_t)m->word;
    /* clang-format off */
    switch (opcode) {
    case 0: lower_special(m); break;
    case 1: lower_regimm(m); break;
    case 2: case 3: case 29: /* j, jal, jalx */
        mips_jump(m->out, m->address, bit_field(m->word, 25, 0) << 2, 28, opcode != 2);
        m->out->target_isa = opcode == 29 ? MIPS_ISA_COMPRESSED : MIPS_ISA_STANDARD;
        break;
    case 4: case 5: case 6: case 7: case 20: case 21: case 22: case 23:
        lower_comparing_branch(m, opcode);
        break;
    case 8: case 9: emit_add(m->out, m->rt, m->rs, m->immediate); break; /* addi, addiu */
    case 12: emit_operation(m->out, EFFECT_AND, m->rt, m->rs, NO_SLOT, low_half); break;
    case 13: emit_operation(m->out, EFFECT_OR, m->rt, m->rs, NO_SLOT, low_half); break;
    case 15: /* lui */
        emit_constant(m->out, m->rt, m->immediate * 0x10000);
        emit_stop_if(m->out, m->rs != NO_SLOT);
        break;
    case 16: case 17: case 18: lower_coprocessor(m, opcode - 16); break;
    case 28: clobber_result(m, special2[m->function]); break;
    case 30: lower_vector(m); break;
    case 31: clobber_result(m, special3[m->function]); break;
    case 35: emit_load(m->out, m->rt, m->rs, m->immediate, 4); break;  /* lw */
    case 43: emit_store(m->out, m->rt, m->rs, m->immediate, 4); break; /* sw */
    case 40: emit_store(m->out, NO_SLOT, m->rs, m->immediate, 1); break; /* sb */
    case 41: emit_store(m->out, NO_SLOT, m->rs, m->immediate, 2); break; /* sh */
    case 57: emit_store(m->out, NO_SLOT, m->rs, m->immediate, 4); break; /* swc1 */
    case 61: emit_store(m->out, NO_SLOT, m->rs, m->immediate, 8); break; /* sdc1 */
    case 49: case 53: emit_load(m->out, NO_SLOT, m->rs, m->immediate, 4); break; /* lwc1, ldc1 */
    case 32: case 33: case 34: case 36: case 37: case 38: /* lb, lh, lwl, lbu, lhu, lwr */
    case 48:                                              /* ll */
        emit_load(m->out, NO_SLOT, m->rs, m->immediate, 1);
        /* fall through */
    case 10: case 11: case 14: case 56: /* slti, sltiu, xori, sc */
        emit_clobber(m->out, m->rt);
        break;
    case 19: case 42: case 46: case 47: case 51:          /* cop1x, swl, swr, cache, pref */
    case 50: case 54: case 58: case 62:                   /* coprocessors' loads and stores */
        break;
    default: m->out->flow = FLOW_STOP;
    }
    /* clang-format on */
}

static uint8_t decode_standard(struct cursor *code, uint64_t address, struct instruction *out)
{
    uint32_t word = cursor_u32(code);
    lower(&(struct lowering){.out = out,
                             .following = *code,
                             .address = address,
                             .word = word,
                             .rs = slot_at(word, 21),
                             .rt = slot_at(word, 16),
                             .rd = slot_at(word, 11),
                             .shift = (uint8_t)bit_field(word, 10, 6),
                             .function = word & 63,
                             .immediate = sign_extend(word, 16)});
    return 4;
}

static void decode(const struct arch *arch, struct span code, uint8_t set, uint8_t state,
                   struct instruction *instruction)
{
    (void)state;
    struct cursor cursor = cursor_over(code.bytes, code.size, arch->big_endian);
    uint8_t isa = set == MIPS_SET_STANDARD ? MIPS_ISA_STANDARD : MIPS_ISA_COMPRESSED;
    instruction->target_isa = isa;
    if (set == MIPS_SET_MIPS16)
        instruction->size = mips16_decode(&cursor, code.address, instruction);
    else if (set == MIPS_SET_MICROMIPS)
        instruction->size = micromips_decode(&cursor, code.address, instruction);
    else if (set == MIPS_SET_STANDARD && code.address % 4 == 0)
        instruction->size = decode_standard(&cursor, code.address, instruction);
    else
        instruction->flow = FLOW_STOP;
    if (cursor.failed || instruction->flow == FLOW_STOP)
        *instruction = (struct instruction){
            .size = instruction->size, .flow = FLOW_STOP, .link = arch->link, .target_isa = isa};
}

const struct decoder mips_decoder = {.decode = decode,
                                     .alignment = 2,
                                     .call_sizes = 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8,
                                     .frame_pointers = SLOT_BIT(MIPS_FP),
                                     .compressed_frame_pointers = SLOT_BIT(MIPS_S1)};
