/* 32-bit MIPS with the o32 ABI. The slots of the general registers are their numbers. */
#ifndef ARCH_MIPS_H
#define ARCH_MIPS_H

#include "unwind/arch.h"

enum { MIPS_T9 = 25, MIPS_GP = 28, MIPS_SP, MIPS_FP, MIPS_RA, MIPS_PC };

extern const struct arch arch_mips, arch_mipsel;
extern const struct decoder mips_decoder;
extern const struct signal_abi mips_signals;

#endif
