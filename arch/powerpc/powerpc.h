/* PowerPC, 32-bit and 64-bit. The two 64-bit ABIs differ only in what unwind/elf handles. */
#ifndef ARCH_POWERPC_POWERPC_H
#define ARCH_POWERPC_POWERPC_H

#include "unwind/paging.h"

enum {
    PPC_SP = 1,
    PPC_PC = 32,
    PPC_LR,
    PPC_CTR,
    PPC_CR,
    PPC_MSR,
    PPC_F14,
    PPC_SRR0 = PPC_F14 + 18
};

extern const struct arch arch_ppc, arch_ppc64, arch_ppc64le;
extern const struct decoder powerpc_decoder;
extern const struct elf_abi ppc32_elf, ppc64_elf;
extern const struct value_abi ppc32_values, ppc64_values;
extern const struct signal_abi ppc32_signals, ppc64_signals;

extern const struct fault_model powerpc_faults;

extern const struct kernel_abi powerpc_kernel;

bool powerpc_find_map(struct attempt *attempt, struct kernel_map *map);
bool powerpc_find_trap(struct attempt *attempt, const struct position *position,
                       struct boundary *boundary);

#endif
