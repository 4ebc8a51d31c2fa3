/* The encodings of RISC-V's base set, into which compressed instructions are expanded. */
#ifndef ARCH_RISCV_DECODE_H
#define ARCH_RISCV_DECODE_H

#include "arch/riscv/riscv.h"
#include "unwind/analysis/instruction.h"

enum riscv_opcode {
    RISCV_INVALID = 0x00,
    RISCV_LOAD = 0x03,
    RISCV_LOAD_FP = 0x07,
    RISCV_MISC_MEM = 0x0f,
    RISCV_OP_IMM = 0x13,
    RISCV_AUIPC = 0x17,
    RISCV_OP_IMM_32 = 0x1b,
    RISCV_STORE = 0x23,
    RISCV_STORE_FP = 0x27,
    RISCV_AMO = 0x2f,
    RISCV_OP = 0x33,
    RISCV_LUI = 0x37,
    RISCV_OP_32 = 0x3b,
    RISCV_MADD = 0x43,
    RISCV_MSUB = 0x47,
    RISCV_NMSUB = 0x4b,
    RISCV_NMADD = 0x4f,
    RISCV_OP_FP = 0x53,
    RISCV_OP_V = 0x57,
    RISCV_BRANCH = 0x63,
    RISCV_JALR = 0x67,
    RISCV_JAL = 0x6f,
    RISCV_SYSTEM = 0x73,
    RISCV_OP_VE = 0x77,
};

/* Values of funct3: in arithmetic, and in loads and stores. */
enum { RISCV_ADD, RISCV_SLL, RISCV_XOR = 4, RISCV_SRL, RISCV_OR, RISCV_AND };
enum { RISCV_BYTE, RISCV_HALF, RISCV_WORD, RISCV_DOUBLE };

/* Values of funct7, the bit of an immediate that makes a shift signed, and two of SYSTEM. */
enum { RISCV_MULTIPLY = 1, RISCV_SUB = 0x20 };
enum { RISCV_SIGNED = 0x400 };
enum { RISCV_ECALL, RISCV_EBREAK };

/* An instruction taken apart. Fields that its format lacks mean nothing. */
struct riscv_fields {
    uint8_t opcode, funct3, rd, rs1, rs2;
    int64_t immediate;
    uint8_t funct7;
};

/* The opcode is RISCV_INVALID for a reserved encoding. */
struct riscv_fields riscv_expand(uint32_t half, bool is_64_bit);

#endif
