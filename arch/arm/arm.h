/* 32-bit ARM, in ARM and Thumb state. */
#ifndef ARCH_ARM_ARM_H
#define ARCH_ARM_ARM_H

#include "unwind/paging.h"

enum { ARM_R7 = 7, ARM_R11 = 11, ARM_SP = 13, ARM_LR, ARM_PC, ARM_CPSR, ARM_D8 };
enum { ARM_MODE = ARM_D8 + 8 }; /* of the A and R profiles */
enum { ARM_ISA_ARM, ARM_ISA_THUMB };

extern const struct arch arch_arm, arch_arm_soft_float, arch_armeb, arch_armeb_be32;
extern const struct decoder arm_decoder, thumb_decoder;
extern const struct elf_abi arm_elf;
extern const struct value_abi arm_values;
extern const struct fault_model arm_faults;
extern const struct kernel_abi arm_kernel;
extern const struct signal_abi arm_signals;
extern const struct switch_model arm_switches;

bool arm_find_map(struct attempt *attempt, struct kernel_map *map);
bool arm_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map);
/* AArch64's entries are alike. */
struct table_entry arm_decode_long_entry(uint64_t entry, unsigned levels_below);

bool arm_find_trap(struct attempt *attempt, const struct position *position,
                   struct boundary *boundary);

#endif
