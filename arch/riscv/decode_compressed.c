/* RISC-V's 16-bit instructions: C and Zcb. Zcmp reuses the encodings of c.fsdsp, and nothing in the
 * code tells the two apart. */
#include "arch/riscv/decode.h"

static const struct riscv_fields invalid = {.opcode = RISCV_INVALID};

/* Bits `high` to `low`, moved to where an immediate has them. */
static uint32_t piece(uint32_t half, unsigned high, unsigned low, unsigned position)
{
    return bit_field(half, high, low) << position;
}

static uint8_t register_at(uint32_t half, unsigned low)
{
    return half >> low & 31;
}

static uint8_t short_register_at(uint32_t half, unsigned low)
{
    return (half >> low & 7) + 8;
}

static int64_t small_immediate(uint32_t half)
{
    return sign_extend(piece(half, 12, 12, 5) | piece(half, 6, 2, 0), 6);
}

static struct riscv_fields with_immediate(uint8_t opcode, uint8_t funct3, uint8_t rd, uint8_t rs1,
                                          int64_t immediate)
{
    return (struct riscv_fields){opcode, funct3, rd, rs1, 0, immediate, 0};
}

/* Loads and stores through sp and through other registers differ in their operands alone. */
static struct riscv_fields transfer(uint32_t half, bool is_64_bit, uint8_t data, uint8_t base,
                                    uint32_t word_offset, uint32_t double_offset)
{
    enum { FLD = 1, LW, LD_OR_FLW };
    unsigned kind = bit_field(half, 14, 13);
    bool is_float = kind == FLD || (kind == LD_OR_FLW && !is_64_bit);
    bool is_double = kind == FLD || (kind == LD_OR_FLW && is_64_bit);
    uint8_t opcode = half >> 15 ? (is_float ? RISCV_STORE_FP : RISCV_STORE)
                                : (is_float ? RISCV_LOAD_FP : RISCV_LOAD);
    return (struct riscv_fields){opcode, is_double ? RISCV_DOUBLE : RISCV_WORD,   data, base,
                                 data,   is_double ? double_offset : word_offset, 0};
}

static struct riscv_fields expand_quadrant_0(uint32_t half, bool is_64_bit)
{
    uint8_t data = short_register_at(half, 2), base = short_register_at(half, 7);
    if (half >> 13 == 0) { /* c.addi4spn */
        uint32_t offset = piece(half, 12, 11, 4) | piece(half, 10, 7, 6) | piece(half, 6, 6, 2) |
                          piece(half, 5, 5, 3);
        return offset ? with_immediate(RISCV_OP_IMM, RISCV_ADD, data, RISCV_SP, offset) : invalid;
    }
    if (half >> 13 == 4) { /* c.lbu, c.lhu, c.lh, c.sb, c.sh */
        uint8_t width = half >> 10 & 1, opcode = half >> 11 & 1 ? RISCV_STORE : RISCV_LOAD;
        uint32_t offset = piece(half, 5, 5, 1) | (width == RISCV_BYTE ? piece(half, 6, 6, 0) : 0);
        return half >> 12 & 1 ? invalid
                              : (struct riscv_fields){opcode, width, data, base, data, offset, 0};
    }
    return transfer(half, is_64_bit, data, base,
                    piece(half, 12, 10, 3) | piece(half, 6, 6, 2) | piece(half, 5, 5, 6),
                    piece(half, 12, 10, 3) | piece(half, 6, 5, 6));
}

static struct riscv_fields expand_arithmetic(uint32_t half)
{
    static const uint8_t operations[] = {RISCV_ADD, RISCV_XOR, RISCV_OR, RISCV_AND};
    uint8_t rd = short_register_at(half, 7), rs2 = short_register_at(half, 2);
    uint8_t operation = operations[bit_field(half, 6, 5)];
    if (!bit_at(half, 11)) /* c.srli, c.srai */
        return with_immediate(RISCV_OP_IMM, RISCV_SRL, rd, rd,
                              (small_immediate(half) & 63) | (bit_at(half, 10) ? RISCV_SIGNED : 0));
    if (!bit_at(half, 10)) /* c.andi */
        return with_immediate(RISCV_OP_IMM, RISCV_AND, rd, rd, small_immediate(half));
    if (bit_at(half, 12)) /* the rest pass for the c.mul that is among them */
        return (struct riscv_fields){RISCV_OP, RISCV_ADD, rd, rd, rs2, 0, RISCV_MULTIPLY};
    return (struct riscv_fields){
        RISCV_OP, operation, rd, rd, rs2, 0, operation == RISCV_ADD ? RISCV_SUB : 0};
}

static struct riscv_fields jump(uint32_t half, uint8_t link)
{
    uint32_t offset = piece(half, 12, 12, 11) | piece(half, 11, 11, 4) | piece(half, 10, 9, 8) |
                      piece(half, 8, 8, 10) | piece(half, 7, 7, 6) | piece(half, 6, 6, 7) |
                      piece(half, 5, 3, 1) | piece(half, 2, 2, 5);
    return with_immediate(RISCV_JAL, 0, link, 0, sign_extend(offset, 12));
}

/* c.beqz, c.bnez */
static struct riscv_fields branch(uint32_t half)
{
    uint32_t offset = piece(half, 12, 12, 8) | piece(half, 11, 10, 3) | piece(half, 6, 5, 6) |
                      piece(half, 4, 3, 1) | piece(half, 2, 2, 5);
    return with_immediate(RISCV_BRANCH, half >> 13 & 1, 0, short_register_at(half, 7),
                          sign_extend(offset, 9));
}

/* c.lui, c.addi16sp */
static struct riscv_fields expand_upper(uint32_t half, uint8_t rd)
{
    if (small_immediate(half) == 0) /* c.mop, in which c.sspush lives, does nothing */
        return rd % 2 && rd < 16 ? with_immediate(RISCV_MISC_MEM, 0, 0, 0, 0) : invalid;
    if (rd != RISCV_SP)
        return with_immediate(RISCV_LUI, 0, rd, 0, small_immediate(half) * 4096);
    uint32_t size = piece(half, 12, 12, 9) | piece(half, 6, 6, 4) | piece(half, 5, 5, 6) |
                    piece(half, 4, 3, 7) | piece(half, 2, 2, 5);
    return with_immediate(RISCV_OP_IMM, RISCV_ADD, rd, rd, sign_extend(size, 10));
}

static struct riscv_fields expand_quadrant_1(uint32_t half, bool is_64_bit)
{
    uint8_t rd = register_at(half, 7);
    switch (half >> 13) {
    case 0: /* c.addi */
        return with_immediate(RISCV_OP_IMM, RISCV_ADD, rd, rd, small_immediate(half));
    case 1: /* c.jal, or c.addiw */
        if (!is_64_bit)
            return jump(half, RISCV_RA);
        return rd ? with_immediate(RISCV_OP_IMM_32, RISCV_ADD, rd, rd, small_immediate(half))
                  : invalid;
    case 2: /* c.li */
        return with_immediate(RISCV_OP_IMM, RISCV_ADD, rd, 0, small_immediate(half));
    case 3:
        return expand_upper(half, rd);
    case 4:
        return expand_arithmetic(half);
    case 5: /* c.j */
        return jump(half, 0);
    default:
        return branch(half);
    }
}

static struct riscv_fields expand_quadrant_2(uint32_t half, bool is_64_bit)
{
    uint8_t rd = register_at(half, 7), rs2 = register_at(half, 2);
    bool bit_12 = half >> 12 & 1;
    if (half >> 13 == 0) /* c.slli */
        return with_immediate(RISCV_OP_IMM, RISCV_SLL, rd, rd, small_immediate(half) & 63);
    if (half >> 13 < 4) { /* c.ldsp and the like */
        struct riscv_fields load =
            transfer(half, is_64_bit, rd, RISCV_SP,
                     piece(half, 12, 12, 5) | piece(half, 6, 4, 2) | piece(half, 3, 2, 6),
                     piece(half, 12, 12, 5) | piece(half, 6, 5, 3) | piece(half, 4, 2, 6));
        return load.opcode == RISCV_LOAD && rd == 0 ? invalid : load;
    }
    if (half >> 13 > 4) /* c.sdsp and the like */
        return transfer(half, is_64_bit, rs2, RISCV_SP,
                        piece(half, 12, 9, 2) | piece(half, 8, 7, 6),
                        piece(half, 12, 10, 3) | piece(half, 9, 7, 6));
    if (rs2 != 0 && bit_12) /* c.add */
        return (struct riscv_fields){RISCV_OP, RISCV_ADD, rd, rd, rs2, 0, 0};
    if (rs2 != 0) /* c.mv */
        return (struct riscv_fields){RISCV_OP, RISCV_ADD, rd, rs2, 0, 0, 0};
    if (rd != 0) /* c.jalr, c.jr */
        return with_immediate(RISCV_JALR, 0, bit_12 ? RISCV_RA : 0, rd, 0);
    return bit_12 ? with_immediate(RISCV_SYSTEM, 0, 0, 0, RISCV_EBREAK) : invalid;
}

struct riscv_fields riscv_expand(uint32_t half, bool is_64_bit)
{
    if ((half & 3) == 0)
        return expand_quadrant_0(half, is_64_bit);
    return half & 1 ? expand_quadrant_1(half, is_64_bit) : expand_quadrant_2(half, is_64_bit);
}
