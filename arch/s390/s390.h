/* IBM Z. Slots are the DWARF numbers, so the floating-point ones go f0, f2, f4, f6, f1, f3... */
#ifndef ARCH_S390_H
#define ARCH_S390_H

#include "unwind/arch.h"

enum { S390_FP = 11, S390_LINK = 14, S390_SP, S390_F0, S390_PC = 32 };

extern const struct arch arch_s390x;
extern const struct decoder s390_decoder;
extern const struct elf_abi s390x_elf;
extern const struct value_abi s390x_values;
extern const struct signal_abi s390x_signals;

#endif
