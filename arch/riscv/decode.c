/* RISC-V's standard instructions, by their major opcodes. */
#include "arch/riscv/decode.h"

enum { RISCV_T0 = 5 };

/* Tells a `jr` that its register was just made from a jump table's entry. */
enum { STATE_AFTER_TABLE_SUM = 1 };

static uint8_t slot_of(uint8_t number)
{
    return number ? number : NO_SLOT;
}

static uint8_t slot_of_float(uint8_t number)
{
    if (number == 8 || number == 9)
        return RISCV_FS0 + number - 8;
    return number >= 18 && number <= 27 ? RISCV_FS0 + number - 16 : NO_SLOT;
}

static int64_t immediate_of(uint32_t word)
{
    switch (word & 0x7f) {
    case RISCV_LUI:
    case RISCV_AUIPC:
        return sign_extend(word & 0xfffff000, 32);
    case RISCV_STORE:
    case RISCV_STORE_FP:
        return sign_extend(word >> 25 << 5 | bit_field(word, 11, 7), 12);
    case RISCV_BRANCH:
        return sign_extend(word >> 31 << 12 | bit_field(word, 7, 7) << 11 |
                               bit_field(word, 30, 25) << 5 | bit_field(word, 11, 8) << 1,
                           13);
    case RISCV_JAL:
        return sign_extend(word >> 31 << 20 | (word & 0xff000) | bit_field(word, 20, 20) << 11 |
                               bit_field(word, 30, 21) << 1,
                           21);
    default:
        return sign_extend(word >> 20, 12);
    }
}

static uint8_t size_at(struct span code, size_t offset)
{
    return offset < code.size && (code.bytes[offset] & 3) == 3 ? 4 : 2;
}

static struct riscv_fields fields_at(const struct arch *arch, struct span code, size_t offset)
{
    uint8_t size = size_at(code, offset);
    if (offset + size > code.size)
        return (struct riscv_fields){.opcode = RISCV_INVALID};
    uint32_t word = (uint32_t)bytes_to_uint(code.bytes + offset, size, false);
    if (size == 2)
        return riscv_expand(word, arch->word_size == 8);
    return (struct riscv_fields){word & 0x7f,          word >> 12 & 7,  word >> 7 & 31,
                                 word >> 15 & 31,      word >> 20 & 31, immediate_of(word),
                                 (uint8_t)(word >> 25)};
}

/* The functions below return false for an encoding that is reserved. */

static bool decode_transfer(struct instruction *out, struct riscv_fields in, uint8_t word_size)
{
    bool is_float = in.opcode == RISCV_LOAD_FP || in.opcode == RISCV_STORE_FP;
    bool loads = in.opcode == RISCV_LOAD || in.opcode == RISCV_LOAD_FP;
    if (is_float && (in.funct3 == 0 || in.funct3 > 4)) /* of a vector */
        return true;
    uint8_t slot = (is_float ? slot_of_float : slot_of)(loads ? in.rd : in.rs2);
    uint8_t size = (uint8_t)(1 << (is_float ? in.funct3 : in.funct3 & 3));
    bool is_whole = size == (is_float ? 8 : word_size);
    (loads ? emit_load : emit_store)(out, is_whole ? slot : NO_SLOT, slot_of(in.rs1), in.immediate,
                                     size);
    if (loads && !is_whole)
        emit_clobber(out, slot);
    if (loads && !is_float) {
        emit_detail(out, in.funct3 < 4 ? DETAIL_LOAD_SIGNED : DETAIL_LOAD, slot, slot_of(in.rs1),
                    NO_SLOT, in.immediate);
        out->detail.size = size;
    }
    return is_float || (in.funct3 < 4 ? size <= word_size : loads && size < word_size);
}

/* addiw passes for addi: the two agree on the constants that frames are made of. */
static void decode_immediate(struct instruction *out, struct riscv_fields in)
{
    uint8_t rd = slot_of(in.rd), rs1 = slot_of(in.rs1);
    bool is_whole = in.opcode == RISCV_OP_IMM;
    out->is_padding = is_whole && !(in.funct3 || in.rd || in.rs1 || in.immediate);
    if (in.funct3 == RISCV_ADD)
        emit_add(out, rd, rs1, in.immediate);
    else if (is_whole && in.funct3 == RISCV_AND)
        emit_operation(out, EFFECT_AND, rd, rs1, NO_SLOT, in.immediate);
    else if (is_whole && in.funct3 == RISCV_OR)
        emit_operation(out, EFFECT_OR, rd, rs1, NO_SLOT, in.immediate);
    else if (is_whole && in.funct3 == RISCV_SLL && in.immediate >= 0 && in.immediate < 64)
        emit_operation(out, EFFECT_SHIFT, rd, rs1, NO_SLOT, in.immediate);
    else
        emit_clobber(out, rd);
    if (is_whole && in.funct3 == RISCV_XOR) {
        emit_detail(out, DETAIL_XOR, rd, rs1, NO_SLOT, in.immediate);
    } else if (is_whole && in.funct3 == RISCV_SRL && !(in.immediate & ~(RISCV_SIGNED | 63))) {
        emit_detail(out, DETAIL_OR, rd, NO_SLOT, rs1, 0);
        out->detail.shift = in.immediate & RISCV_SIGNED ? SHIFT_RIGHT_SIGNED : SHIFT_RIGHT;
        out->detail.shift_count = in.immediate & 63;
    }
}

static void decode_arithmetic(struct instruction *out, struct riscv_fields in)
{
    enum { SHIFT_AND_ADD = 0x10 };
    uint8_t rd = slot_of(in.rd), rs1 = slot_of(in.rs1), rs2 = slot_of(in.rs2);
    if (in.funct3 == RISCV_ADD && (in.funct7 == 0 || in.funct7 == RISCV_SUB)) {
        emit_operation(out, in.funct7 ? EFFECT_SUBTRACT : EFFECT_ADD, rd, rs1, rs2, 0);
    } else if (in.funct7 == SHIFT_AND_ADD && in.funct3 % 2 == 0) { /* sh3add sp, a0, sp */
        emit_operation(out, EFFECT_SHIFT, SCRATCH_SLOT, rs1, NO_SLOT, in.funct3 / 2);
        emit_operation(out, EFFECT_ADD, rd, rs2, SCRATCH_SLOT, 0);
    } else {
        static const uint8_t details[8] = {
            [RISCV_XOR] = DETAIL_XOR, [RISCV_OR] = DETAIL_OR, [RISCV_AND] = DETAIL_AND};
        emit_clobber(out, rd);
        emit_detail(out, in.funct7 ? DETAIL_NONE : details[in.funct3], rd, rs1, rs2, 0);
    }
}

static bool is_link(uint8_t number)
{
    return number == RISCV_RA || number == RISCV_T0; /* millicode uses t0 */
}

static void jump(struct instruction *out, uint8_t rd, uint64_t address, enum flow as_call,
                 enum flow otherwise)
{
    out->flow = (uint8_t)(is_link(rd) ? as_call : otherwise);
    if (is_link(rd))
        out->link = rd;
    else /* such as a PLT entry's `jalr t1, t3` */
        emit_constant(out, slot_of(rd), (int64_t)(address + out->size));
}

static void decode_jump_to_register(struct instruction *out, struct riscv_fields in,
                                    uint64_t address, uint8_t state)
{
    enum flow flow = FLOW_INDIRECT;
    if (state == STATE_AFTER_TABLE_SUM)
        flow = FLOW_SWITCH;
    else if (in.rd == 0 && is_link(in.rs1) && in.immediate == 0)
        flow = FLOW_RETURN;
    emit_add(out, RISCV_PC, slot_of(in.rs1), in.immediate);
    jump(out, in.rd, address, FLOW_CALL_INDIRECT, flow);
}

/* With a jalr after it, auipc is a direct `call` or `tail`. */
static void decode_auipc(struct instruction *out, struct riscv_fields in, struct riscv_fields next,
                         uint64_t address, uint8_t next_size)
{
    uint64_t value = address + (uint64_t)in.immediate;
    emit_constant(out, slot_of(in.rd), (int64_t)value);
    if (next.opcode != RISCV_JALR || next.funct3 != 0 || next.rs1 != in.rd || !in.rd ||
        next_size != 4)
        return;
    out->size = 8;
    out->target = value + (uint64_t)next.immediate;
    if (next.rd == in.rd) /* the link overwrites it */
        out->effect_count = 0;
    jump(out, next.rd, address, FLOW_CALL, FLOW_JUMP);
}

static bool decode_branch(struct instruction *out, struct riscv_fields in, uint64_t address)
{
    if (in.rs1 == RISCV_SP || in.rs2 == RISCV_SP)
        emit_operation(out, EFFECT_COMPARE, NO_SLOT, slot_of(in.rs1), slot_of(in.rs2), 0);
    emit_detail(out,
                in.funct3 < 4   ? DETAIL_BRANCH_IF_EQUAL
                : in.funct3 < 6 ? DETAIL_BRANCH_IF_LESS
                                : DETAIL_BRANCH_IF_BELOW,
                NO_SLOT, slot_of(in.rs1), slot_of(in.rs2), 0);
    out->detail.is_negated = in.funct3 & 1;
    out->flow = FLOW_JUMP;
    out->target = address + (uint64_t)in.immediate;
    return out->conditional = in.funct3 != 2 && in.funct3 != 3;
}

enum { CSRRW = 1, CSRRWI = 5 };

/* Handlers move the interrupted pc and sp through these. */
static uint8_t slot_of_csr(int64_t number)
{
    enum { SSCRATCH = 0x140, SEPC, MSCRATCH = 0x340, MEPC };
    if (number == SEPC || number == MEPC)
        return RISCV_EPC;
    return number == SSCRATCH || number == MSCRATCH ? RISCV_SCRATCH : NO_SLOT;
}

static void decode_csr(struct instruction *out, struct riscv_fields in)
{
    uint8_t csr = slot_of_csr(in.immediate);
    if (csr == NO_SLOT) {
        emit_clobber(out, slot_of(in.rd));
    } else if (in.funct3 == CSRRW) {
        emit_add(out, SCRATCH_SLOT, csr, 0);
        emit_add(out, csr, slot_of(in.rs1), 0);
        emit_add(out, slot_of(in.rd), SCRATCH_SLOT, 0);
    } else {
        emit_add(out, slot_of(in.rd), csr, 0);
        if (in.rs1 != 0 || in.funct3 == CSRRWI)
            emit_clobber(out, csr);
    }
}

static bool decode_system(struct instruction *out, struct riscv_fields in, struct riscv_fields next)
{
    enum { SRET = 0x102, MRET = 0x302, MNRET = 0x702, CYCLE = -0x400, SRAI_7 = 0x407 };
    if (in.funct3 != 0) {
        decode_csr(out, in);
        return in.funct3 != CSRRW || in.immediate != CYCLE; /* unimp writes to `cycle` */
    }
    if (in.immediate == SRET || in.immediate == MRET || in.immediate == MNRET)
        out->flow = FLOW_TRAP_RETURN;
    if (in.immediate == SRET || in.immediate == MRET)
        emit_add(out, RISCV_PC, RISCV_EPC, 0);
    if (in.immediate == RISCV_ECALL || in.immediate == RISCV_EBREAK)
        emit_clobber(out, RISCV_A0);
    if (in.immediate == RISCV_EBREAK) /* semihosting marks its own with `srai zero, zero, 7` */
        return next.opcode == RISCV_OP_IMM && next.rd == 0 && next.immediate == SRAI_7;
    return in.rd == 0;
}

static void decode_float(struct instruction *out, struct riscv_fields in)
{
    enum { COMPARE = 0x14, TO_INTEGER = 0x18, MOVE_OR_CLASSIFY = 0x1c };
    unsigned operation = in.funct7 >> 2;
    bool gives_integer =
        operation == COMPARE || operation == TO_INTEGER || operation == MOVE_OR_CLASSIFY;
    emit_clobber(out, gives_integer ? slot_of(in.rd) : slot_of_float(in.rd));
}

static void decode_vector(struct instruction *out, struct riscv_fields in)
{
    enum { FLOATS = 1, INTEGERS = 2, CONFIGURE = 7, TO_SCALAR = 0x10 };
    bool gives_scalar = in.funct7 >> 1 == TO_SCALAR;
    if (in.funct3 == CONFIGURE || (in.funct3 == INTEGERS && gives_scalar)) /* vsetvli; vmv.x.s */
        emit_clobber(out, slot_of(in.rd));
    else if (in.funct3 == FLOATS && gives_scalar) /* vfmv.f.s */
        emit_clobber(out, slot_of_float(in.rd));
}

/* The instructions that only compute. */
static bool decode_computation(struct instruction *out, struct riscv_fields in, bool is_64_bit)
{
    switch (in.opcode) {
    case RISCV_LUI:
        emit_constant(out, slot_of(in.rd), in.immediate);
        return true;
    case RISCV_OP_IMM:
    case RISCV_OP_IMM_32:
        decode_immediate(out, in);
        return in.opcode == RISCV_OP_IMM ||
               (is_64_bit && (in.funct3 <= RISCV_SLL || in.funct3 == RISCV_SRL));
    case RISCV_OP:
        decode_arithmetic(out, in);
        return true;
    case RISCV_OP_32:
    case RISCV_AMO:
        emit_clobber(out, slot_of(in.rd));
        return in.opcode == RISCV_AMO ? in.funct3 <= 4 : is_64_bit;
    case RISCV_MADD:
    case RISCV_MSUB:
    case RISCV_NMSUB:
    case RISCV_NMADD:
        emit_clobber(out, slot_of_float(in.rd));
        return true;
    case RISCV_OP_FP:
        decode_float(out, in);
        return true;
    case RISCV_OP_V:
        decode_vector(out, in);
        return true;
    default: /* the fences and cache operations, and vector cryptography */
        return in.opcode == RISCV_MISC_MEM ? in.funct3 <= 2
                                           : in.opcode == RISCV_OP_VE && in.funct3 == 2;
    }
}

static bool decode_fields(const struct arch *arch, struct span code, uint8_t state,
                          struct riscv_fields in, struct instruction *out)
{
    switch (in.opcode) {
    case RISCV_LOAD:
    case RISCV_LOAD_FP:
    case RISCV_STORE:
    case RISCV_STORE_FP:
        return decode_transfer(out, in, arch->word_size);
    case RISCV_BRANCH:
        return decode_branch(out, in, code.address);
    case RISCV_JAL:
        out->target = code.address + (uint64_t)in.immediate;
        jump(out, in.rd, code.address, FLOW_CALL, FLOW_JUMP);
        return true;
    case RISCV_JALR:
        decode_jump_to_register(out, in, code.address, state);
        return in.funct3 == 0;
    case RISCV_AUIPC:
        decode_auipc(out, in, fields_at(arch, code, 4), code.address, size_at(code, 4));
        return true;
    case RISCV_SYSTEM:
        return decode_system(out, in, fields_at(arch, code, out->size));
    default:
        return decode_computation(out, in, arch->word_size == 8);
    }
}

/* A table's entry is an offset, which is added, or an address too short to be a pointer. */
static bool may_give_case(const struct arch *arch, struct riscv_fields in)
{
    if (in.opcode == RISCV_LOAD)
        return in.funct3 == RISCV_WORD && arch->word_size == 8;
    return in.opcode == RISCV_OP && in.funct3 == RISCV_ADD && !in.funct7 && in.rs1 && in.rs2;
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)isa;
    struct riscv_fields in = fields_at(arch, code, 0);
    instruction->size = size_at(code, 0);
    if (!decode_fields(arch, code, state, in, instruction)) {
        instruction->flow = FLOW_STOP;
    } else if (may_give_case(arch, in)) {
        struct riscv_fields next = fields_at(arch, code, instruction->size);
        if (next.opcode == RISCV_JALR && next.rd == 0 && next.rs1 == in.rd && in.rd != RISCV_RA)
            instruction->next_state = STATE_AFTER_TABLE_SUM;
    }
}

const struct decoder riscv_decoder = {
    .decode = decode,
    .alignment = 2,
    .call_sizes = 1 << 2 | 1 << 4 | 1 << 8,
    .frame_pointers = SLOT_BIT(RISCV_FP),
};
