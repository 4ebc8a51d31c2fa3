/* RISC-V, 64-bit and 32-bit. The slots of x0 to x31 are their numbers. */
#ifndef ARCH_RISCV_H
#define ARCH_RISCV_H

#include "unwind/arch.h"

enum { RISCV_RA = 1, RISCV_SP, RISCV_FP = 8, RISCV_A0 = 10, RISCV_PC = 32, RISCV_FS0 };
/* Of the privilege level that the hart is in: mepc and mscratch, or sepc and sscratch. */
enum { RISCV_EPC = RISCV_FS0 + 12, RISCV_SCRATCH };

extern const struct arch arch_riscv64, arch_riscv32;
extern const struct decoder riscv_decoder;
extern const struct switch_model riscv_switches;
extern const struct elf_abi riscv_elf;
extern const struct value_abi riscv_values;
extern const struct signal_abi riscv64_signals, riscv32_signals;

extern const struct fault_model riscv_faults;

bool riscv_find_trap(struct attempt *attempt, const struct position *position,
                     struct boundary *boundary);

#endif
