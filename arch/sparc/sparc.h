/* 64-bit SPARC. The slots of the g, o, l and i registers are their numbers. */
#ifndef ARCH_SPARC_H
#define ARCH_SPARC_H

#include "unwind/arch.h"

enum {
    SPARC_O0 = 8,
    SPARC_SP = 14,
    SPARC_O7,
    SPARC_L0,
    SPARC_I0 = 24,
    SPARC_FP = 30,
    SPARC_I7,
    SPARC_PC
};
enum { SPARC_STACK_BIAS = 2047 };

extern const struct arch arch_sparc64;
extern const struct decoder sparc_decoder;
extern const struct elf_abi sparc64_elf;
extern const struct value_abi sparc64_values;
extern const struct signal_abi sparc64_signals;

#endif
