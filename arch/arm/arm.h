/* 32-bit ARM, in ARM and Thumb state. */
#ifndef ARCH_ARM_ARM_H
#define ARCH_ARM_ARM_H

#include "unwind/arch.h"

enum { ARM_R7 = 7, ARM_R11 = 11, ARM_SP = 13, ARM_LR, ARM_PC, ARM_CPSR, ARM_D8 };
enum { ARM_ISA_ARM, ARM_ISA_THUMB };

extern const struct arch arch_arm;
extern const struct decoder arm_decoder;

#endif
