/* 64-bit ARM. */
#ifndef ARCH_AARCH64_AARCH64_H
#define ARCH_AARCH64_AARCH64_H

#include "unwind/paging.h"

enum { A64_FP = 29, A64_LR, A64_SP, A64_PC, A64_CPSR, A64_VG, A64_D8 };
/* System registers that are followed through a handler. A frame has only the first, which tells
 * whether an exception lies between it and the processor. */
enum { A64_ELR = A64_D8 + 8, A64_SPSR, A64_ESR, A64_FAR, A64_SP_EL0, A64_SP_OWN, A64_SPSEL };

extern const struct arch arch_aarch64;
extern const struct decoder aarch64_decoder;
extern const struct elf_abi aarch64_elf;
extern const struct value_abi aarch64_values;
extern const struct kernel_abi aarch64_kernel;
extern const struct signal_abi aarch64_signals;

bool aarch64_find_map(struct attempt *attempt, struct kernel_map *map);
bool aarch64_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map);
uint64_t aarch64_strip_return(struct attempt *attempt, uint64_t address);
extern const struct fault_model aarch64_faults;

bool aarch64_find_trap(struct attempt *attempt, const struct position *position,
                       struct boundary *boundary);

#endif
