/* z/Architecture in 64-bit mode. An opcode of two parts is written as one number: 0xe304, 0xa70b.
 */
#include "arch/s390/decode_results.h"
#include "arch/s390/s390.h"
#include "unwind/analysis/instruction.h"

#include <string.h>

enum { WORD = 8, REGISTER_COUNT = 16, MASK_ALWAYS = 15, SYSTEM_CALL_RESULT = 2 };

struct lowering {
    struct instruction *out;
    uint64_t address;
    uint8_t bytes[6]; /* zeros follow a shorter instruction */
    unsigned opcode;
    uint8_t r1, r2; /* r2 is also the index, or the format's R3 */
    uint8_t r3;     /* in the formats whose registers come last: the field before r1 and r2 */
};

static uint8_t float_slot(unsigned number)
{
    return (uint8_t)(S390_F0 + (number & 8) + (number & 1) * 4 + (number & 7) / 2);
}

/* In an address, r0 means 0. */
static uint8_t address_slot(unsigned number)
{
    return number ? (uint8_t)number : NO_SLOT;
}

static uint8_t base(const struct lowering *z)
{
    return address_slot(z->bytes[2] >> 4);
}

static int64_t displacement(const struct lowering *z)
{
    return (z->bytes[2] & 15) << 8 | z->bytes[3] | sign_extend(z->bytes[4], 8) * 0x1000;
}

static int64_t immediate(const struct lowering *z, unsigned size)
{
    return sign_extend(bytes_to_uint(z->bytes + 2, size, true), size * 8);
}

static int64_t unsigned_immediate(const struct lowering *z, unsigned size)
{
    return (int64_t)bytes_to_uint(z->bytes + 2, size, true);
}

static uint64_t relative(const struct lowering *z, unsigned size)
{
    return z->address + (uint64_t)(immediate(z, size) * 2);
}

static void emit_indexed(const struct lowering *z, enum effect_kind kind, uint8_t slot,
                         uint8_t size)
{
    emit(z->out,
         (struct effect){(uint8_t)kind, slot, base(z), address_slot(z->r2), size, displacement(z)});
}

static void clobber_result(const struct lowering *z)
{
    char kind = s390_result(z->bytes[0], z->opcode & 0xff);
    bool is_vector = z->bytes[0] == 0xe6 || z->bytes[0] == 0xe7;
    bool is_pair = kind == 'R' || kind == 'B' || kind == 'F' || kind == 'M';
    uint8_t number = z->r1;
    switch (kind) {
    case 'b':
    case 'B':
        emit_clobber(z->out, z->r2);
        emit_clobber(z->out, z->r2 | is_pair);
        /* fall through */
    case 'r':
    case 'R':
        emit_clobber(z->out, number);
        emit_clobber(z->out, number | is_pair);
        break;
    case 'm':
    case 'M':
        number = z->out->size == 4 ? z->r3 : z->bytes[4] >> 4;
        /* fall through */
    case 'f':
    case 'F':
        if (is_vector && z->bytes[4] & (kind == 'm' ? 1 : 8)) /* v16 to v31 overlay no float */
            break;
        emit_clobber(z->out, float_slot(number));
        emit_clobber(z->out, float_slot(number | is_pair * 2U));
        break;
    case '.':
        z->out->flow = FLOW_STOP;
        break;
    default:
        break;
    }
}

/* Flow. */

static void lower_jump(const struct lowering *z, uint64_t target, bool is_conditional)
{
    /* Compilers trap with `j .+2`, into the middle of the jump itself. */
    if (target == z->address + 2) {
        z->out->flow = is_conditional ? FLOW_NEXT : FLOW_STOP;
        return;
    }
    z->out->flow = FLOW_JUMP;
    z->out->target = target;
    z->out->conditional = is_conditional;
}

static void lower_masked_jump(const struct lowering *z, unsigned size)
{
    z->out->is_padding = z->r1 == 0;
    if (z->r1 != 0)
        lower_jump(z, relative(z, size), z->r1 != MASK_ALWAYS);
}

/* The caller has put the destination in the pc's slot. */
static void lower_masked_indirect(const struct lowering *z, bool returns)
{
    z->out->is_padding = z->r1 == 0;
    if (z->r1 == 0) {
        z->out->effect_count = 0;
        return;
    }
    z->out->flow = returns ? FLOW_RETURN : FLOW_INDIRECT;
    z->out->conditional = z->r1 != MASK_ALWAYS;
}

static void lower_call(const struct lowering *z, unsigned size)
{
    z->out->target = relative(z, size);
    /* `bras %r13` steps over a literal pool, and keeps its address. */
    if (size == 2 && z->r1 != S390_LINK) {
        emit_constant(z->out, z->r1, (int64_t)(z->address + z->out->size));
        z->out->flow = FLOW_JUMP;
    } else {
        z->out->flow = FLOW_CALL;
        z->out->link = z->r1;
    }
}

static void lower_indirect_call(const struct lowering *z)
{
    z->out->flow = FLOW_CALL_INDIRECT;
    z->out->link = z->r1;
}

static void lower_register_branch(const struct lowering *z)
{
    enum { BCTR = 0x06, BCR = 0x07, BCTGR = 0xb946 };
    bool counts = z->opcode == BCTR || z->opcode == BCTGR;
    if (counts)
        emit_clobber(z->out, z->r1);
    if (z->r2 == 0) { /* does not branch */
        z->out->is_padding = z->opcode == BCR && z->r1 == 0;
        if (z->opcode != BCR && !counts)
            emit_constant(z->out, z->r1, (int64_t)(z->address + 2));
        return;
    }
    emit_add(z->out, S390_PC, z->r2, 0);
    if (z->opcode == BCR) {
        lower_masked_indirect(z, z->r2 == S390_LINK);
    } else if (counts) {
        z->out->flow = FLOW_INDIRECT;
        z->out->conditional = true;
    } else {
        lower_indirect_call(z);
    }
}

static void lower_comparison(const struct lowering *z)
{
    if (z->r1 == S390_SP || z->r2 == S390_SP)
        emit_operation(z->out, EFFECT_COMPARE, NO_SLOT, z->r1, z->r2, 0);
}

/* Compare and branch, to an address in a register. */
static void lower_comparing_indirect(const struct lowering *z)
{
    emit_add(z->out, S390_PC, base(z), displacement(z) & 0xfff);
    z->out->flow = base(z) == S390_LINK ? FLOW_RETURN : FLOW_INDIRECT;
    z->out->conditional = true;
}

static bool lower_flow(const struct lowering *z)
{
    /* clang-format off */
    switch (z->opcode) {
    case 0x05: case 0x06: case 0x07: case 0x0d: case 0xb946: /* balr, bctr, bcr, basr, bctgr */
        lower_register_branch(z);
        break;
    case 0x0a: emit_clobber(z->out, SYSTEM_CALL_RESULT); break; /* svc */
    case 0x45: case 0x4d: /* bal, bas */
        emit_indexed(z, EFFECT_ADD, S390_PC, 0);
        lower_indirect_call(z);
        break;
    case 0x47: /* bc */
        emit_indexed(z, EFFECT_ADD, S390_PC, 0);
        lower_masked_indirect(z, false);
        break;
    case 0xa704: lower_masked_jump(z, 2); break; /* brc */
    case 0xc004: lower_masked_jump(z, 4); break; /* brcl */
    case 0xa705: lower_call(z, 2); break;        /* bras */
    case 0xc005: lower_call(z, 4); break;        /* brasl */
    case 0x84: case 0x85: case 0xec44: case 0xec45: /* brxh, brxle, brxhg, brxlg */
    case 0xa706: case 0xa707: case 0xcc06:          /* brct, brctg, brcth */
        emit_clobber(z->out, z->r1);
        lower_jump(z, relative(z, z->opcode == 0xcc06 ? 4 : 2), true);
        break;
    case 0xec64: case 0xec65: /* cgrj, clgrj */
        lower_comparison(z);
        /* fall through */
    case 0xec76: case 0xec77: case 0xec7c: case 0xec7d: case 0xec7e: case 0xec7f: /* crj to clij */
        lower_jump(z, relative(z, 2), true);
        break;
    case 0xece4: case 0xece5: case 0xecf6: case 0xecf7: /* cgrb to clib */
    case 0xecfc: case 0xecfd: case 0xecfe: case 0xecff:
        lower_comparing_indirect(z);
        break;
    case 0x46: case 0x86: case 0x87: case 0xe346: case 0xeb44: case 0xeb45: /* bct, bxh, bxle */
        emit_clobber(z->out, z->r1);
        /* fall through */
    case 0xe347: /* bic */
        z->out->flow = FLOW_INDIRECT;
        z->out->conditional = z->opcode != 0xe347 || z->r1 != MASK_ALWAYS;
        break;
    case 0x82: case 0xb2b2: case 0xeb71: z->out->flow = FLOW_TRAP_RETURN; break; /* lpsw */
    default: return false;
    }
    /* clang-format on */
    return true;
}

/* Data. */

/* stmg and lmg. A load of the base must not disturb those after it. */
static void lower_multiple(const struct lowering *z, enum effect_kind kind)
{
    unsigned count = (z->r2 + 0U - z->r1) % REGISTER_COUNT + 1;
    uint8_t from = base(z);
    if (kind == EFFECT_LOAD && (from + 0U - z->r1) % REGISTER_COUNT < count - 1) {
        emit_add(z->out, SCRATCH_SLOT, from, 0);
        from = SCRATCH_SLOT;
    }
    for (unsigned i = 0; i < count; i++)
        emit(z->out, (struct effect){(uint8_t)kind, (z->r1 + i) % REGISTER_COUNT, from, NO_SLOT,
                                     WORD, displacement(z) + i * WORD});
}

static void clobber_multiple(const struct lowering *z)
{
    for (uint8_t slot = z->r1; slot != z->r2; slot = (slot + 1U) % REGISTER_COUNT)
        emit_clobber(z->out, slot);
    emit_clobber(z->out, z->r2);
}

/* Nearly all of the formats RX and RXY touch memory; so do mvi, cli, mvhi and their kin. */
static void note_operand(const struct lowering *z)
{
    unsigned first = z->bytes[0];
    bool is_indexed = first == 0xe3 ? z->opcode != 0xe371 && z->opcode != 0xe336 /* lay, pfd */
                                    : first >= 0x40 && first < 0x80 && first != 0x41;
    bool is_immediate = first == 0x92 || first == 0x95 || first == 0xe5;
    if (is_indexed || is_immediate)
        emit_operand(z->out, (struct memory_operand){
                                 .stores = first == 0x40 || first == 0x42 || first == 0x92 ||
                                           (first == 0xe5 && z->bytes[1] >> 4 == 4),
                                 .a = base(z),
                                 .b = is_indexed ? address_slot(z->r2) : NO_SLOT,
                                 .size = 1,
                                 .constant = displacement(z) & (first == 0xe3 ? -1 : 0xfff)});
}

static bool lower_access(const struct lowering *z)
{
    /* clang-format off */
    switch (z->opcode) {
    case 0xe302: case 0xe304: emit_indexed(z, EFFECT_LOAD, z->r1, WORD); break; /* ltg, lg */
    case 0xe324: emit_indexed(z, EFFECT_STORE, z->r1, WORD); break;             /* stg */
    case 0x50: case 0xe350: emit_indexed(z, EFFECT_STORE, NO_SLOT, 4); break;   /* st, sty */
    case 0x68: case 0xed65: emit_indexed(z, EFFECT_LOAD, float_slot(z->r1), WORD); break;  /* ld */
    case 0x60: case 0xed67: emit_indexed(z, EFFECT_STORE, float_slot(z->r1), WORD); break; /* std */
    case 0xc408: emit_load(z->out, z->r1, NO_SLOT, (int64_t)relative(z, 4), WORD); break; /* lgrl */
    case 0xeb04: lower_multiple(z, EFFECT_LOAD); break;
    case 0xeb24: lower_multiple(z, EFFECT_STORE); break;
    case 0x98: case 0xef: case 0xeb96: case 0xeb98: clobber_multiple(z); break; /* lm, lmd, lmh */
    case 0xd0: case 0xdd: emit_clobber(z->out, 1); emit_clobber(z->out, 2); break; /* trtr, trt */
    case 0xb2b0: emit_clobber(z->out, 0); break; /* stfle */
    default: note_operand(z); return false;
    }
    /* clang-format on */
    return true;
}

/* `risbg` that neither rotates nor keeps the other bits is an AND, as in aligning a frame. */
static bool lower_bit_selection(const struct lowering *z)
{
    enum { ZEROES_THE_REST = 0x80 };
    unsigned begin = z->bytes[2] & 63, end = z->bytes[3] & 63;
    if (!(z->bytes[3] & ZEROES_THE_REST) || z->bytes[4] || begin > end)
        return false;
    emit_operation(z->out, EFFECT_AND, z->r1, z->r2, NO_SLOT,
                   (int64_t)(UINT64_MAX >> begin & UINT64_MAX << (63 - end)));
    return true;
}

static void operate(const struct lowering *z, enum effect_kind kind, int64_t constant)
{
    emit_operation(z->out, kind, z->r1, z->r1, NO_SLOT, constant);
}

static bool lower_computation(const struct lowering *z)
{
    struct instruction *out = z->out;
    /* clang-format off */
    switch (z->opcode) {
    case 0xb902: case 0xb904: emit_add(out, z->r1, z->r2, 0); break;          /* ltgr, lgr */
    case 0x28: emit_add(out, float_slot(z->r1), float_slot(z->r2), 0); break; /* ldr */
    case 0xb3c1: emit_add(out, float_slot(z->r1), z->r2, 0); break;           /* ldgr */
    case 0xb3cd: emit_add(out, z->r1, float_slot(z->r2), 0); break;           /* lgdr */
    case 0x41: case 0xe371: emit_indexed(z, EFFECT_ADD, z->r1, 0); break;     /* la, lay */
    case 0xc000: emit_constant(out, z->r1, (int64_t)relative(z, 4)); break;   /* larl */
    case 0xa709: emit_constant(out, z->r1, immediate(z, 2)); break;           /* lghi */
    case 0xc001: emit_constant(out, z->r1, immediate(z, 4)); break;           /* lgfi */
    case 0xa50e: emit_constant(out, z->r1, unsigned_immediate(z, 2) << 16); break; /* llilh */
    case 0xa50f: emit_constant(out, z->r1, unsigned_immediate(z, 2)); break;  /* llill */
    case 0xc00f: emit_constant(out, z->r1, unsigned_immediate(z, 4)); break;  /* llilf */
    case 0xa70b: operate(z, EFFECT_ADD, immediate(z, 2)); break;              /* aghi */
    case 0xc208: operate(z, EFFECT_ADD, immediate(z, 4)); break;              /* agfi */
    case 0xc20a: operate(z, EFFECT_ADD, unsigned_immediate(z, 4)); break;     /* algfi */
    case 0xc204: operate(z, EFFECT_ADD, -unsigned_immediate(z, 4)); break;    /* slgfi */
    case 0xa507: operate(z, EFFECT_AND, immediate(z, 2) | -0x10000); break;   /* nill */
    case 0xc00b: operate(z, EFFECT_AND, immediate(z, 4) | -0x100000000); break; /* nilf */
    case 0xecd9: emit_add(out, z->r1, z->r2, immediate(z, 2)); break;         /* aghik */
    case 0xb908: emit_operation(out, EFFECT_ADD, z->r1, z->r1, z->r2, 0); break;      /* agr */
    case 0xb909: emit_operation(out, EFFECT_SUBTRACT, z->r1, z->r1, z->r2, 0); break; /* sgr */
    case 0xb9e8: emit_operation(out, EFFECT_ADD, z->r1, z->r2, z->r3, 0); break;      /* agrk */
    case 0xb9e9: emit_operation(out, EFFECT_SUBTRACT, z->r1, z->r2, z->r3, 0); break; /* sgrk */
    case 0xb920: case 0xb921: lower_comparison(z); break;                     /* cgr, clgr */
    case 0xec55: case 0xec59: return lower_bit_selection(z);                  /* risbg, risbgn */
    default: return false;
    }
    /* clang-format on */
    return true;
}

static void split_fields(struct lowering *z)
{
    unsigned first = z->bytes[0];
    uint8_t registers = z->bytes[1];
    /* clang-format off */
    switch (first) {
    case 0xb2: case 0xb3: case 0xb9:
        z->opcode = first << 8 | z->bytes[1];
        registers = z->bytes[3];
        break;
    case 0xa5: case 0xa7: case 0xc0: case 0xc2: case 0xc4: case 0xc6: case 0xc8: case 0xcc:
        z->opcode = first << 8 | (z->bytes[1] & 15U);
        break;
    case 0xe3: case 0xe6: case 0xe7: case 0xeb: case 0xec: case 0xed:
        z->opcode = first << 8 | z->bytes[5];
        break;
    default:
        z->opcode = first;
    }
    /* clang-format on */
    z->r1 = registers >> 4;
    z->r2 = registers & 15;
    z->r3 = z->bytes[2] >> 4;
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)arch, (void)isa, (void)state;
    static const uint8_t sizes[] = {2, 4, 4, 6};
    uint8_t size = sizes[code.bytes[0] >> 6];
    struct lowering z = {.out = instruction, .address = code.address};
    if (code.size < size) {
        instruction->flow = FLOW_STOP;
        return;
    }
    instruction->size = size;
    memcpy(z.bytes, code.bytes, size);
    split_fields(&z);
    if (!lower_flow(&z) && !lower_access(&z) && !lower_computation(&z))
        clobber_result(&z);
}

const struct decoder s390_decoder = {.decode = decode,
                                     .alignment = 2,
                                     .call_sizes = 1 << 2 | 1 << 4 | 1 << 6,
                                     .frame_pointers = SLOT_BIT(S390_FP)};
