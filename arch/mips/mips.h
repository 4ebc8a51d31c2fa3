/* 32-bit MIPS with the o32 ABI. The slots of the general registers are their numbers. */
#ifndef ARCH_MIPS_H
#define ARCH_MIPS_H

#include "unwind/arch.h"

enum { MIPS_S0 = 16, MIPS_S1, MIPS_T9 = 25, MIPS_GP = 28, MIPS_SP, MIPS_FP, MIPS_RA, MIPS_PC };

/* An odd pointer leads to compressed code, and its file's flags tell which kind that is. */
enum { MIPS_ISA_STANDARD, MIPS_ISA_COMPRESSED };
enum { MIPS_SET_STANDARD, MIPS_SET_MIPS16, MIPS_SET_MICROMIPS, MIPS_SET_NONE };

/* Whether an instruction that begins so has 16 bits. */
static inline bool micromips_is_short(uint32_t half)
{
    return (half >> 10 & 7) - 1 < 3;
}

extern const struct arch arch_mips, arch_mipsel;
extern const struct decoder mips_decoder;
extern const struct elf_abi mips_elf;
extern const struct value_abi mips_values;
extern const struct signal_abi mips_signals;

#endif
