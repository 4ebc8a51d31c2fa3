/* x86. Slots are the DWARF numbers. */
#ifndef ARCH_X86_X86_H
#define ARCH_X86_X86_H

#include "unwind/paging.h"

enum { X64_RBX = 3, X64_RBP = 6, X64_RSP = 7, X64_RIP = 16, X64_EFLAGS, X64_CS };
enum { X86_EBX = 3, X86_ESP, X86_EBP, X86_ESI, X86_EDI, X86_EIP, X86_EFLAGS, X86_CS };

extern const struct arch arch_x86_64, arch_i386;
extern const struct decoder x86_64_decoder, i386_decoder;
extern const struct elf_abi x86_64_elf, i386_elf;
extern const struct value_abi x86_64_values, i386_values;
extern const struct kernel_abi x86_64_kernel;
extern const struct signal_abi x86_64_signals, i386_signals;

bool x86_64_find_map(struct attempt *attempt, struct kernel_map *map);
bool x86_64_map_from_notes(const char *notes, uint64_t ram_start, struct kernel_map *map);
bool x86_find_trap(struct attempt *attempt, const struct position *position,
                   struct boundary *boundary);

#endif
