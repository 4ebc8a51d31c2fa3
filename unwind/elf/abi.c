#include "unwind/elf/abi.h"

#include "unwind/array.h"

#include <elf.h>
#include <stddef.h>

#define PPC_NOP 0x60000000U
#define PPC_LOAD_TOC 0xe8410000U /* ld r2, 0(r1) */

/* bkpt and udf in Thumb, udf.w in either order of its halves, and bkpt and udf in ARM. */
static const struct breakpoint_form arm[] = {{2, 0xbe00, 0xff},
                                             {2, 0xde00, 0xff},
                                             {4, 0xa000f7f0, 0},
                                             {4, 0xf7f0a000, 0},
                                             {4, 0xe1200070, 0xfff0f},
                                             {4, 0xe7f000f0, 0xfff0f},
                                             {0}};
/* brk and hlt. */
static const struct breakpoint_form aarch64[] = {
    {4, 0xd4200000, 0x1fffe0}, {4, 0xd4400000, 0x1fffe0}, {0}};
static const struct breakpoint_form riscv[] = {{2, 0x9002, 0}, {4, 0x00100073, 0}, {0}};
/* break and sdbbp. */
static const struct breakpoint_form mips[] = {
    {4, 0x0d, 0x3ffffc0}, {4, 0x7000003f, 0x3ffffc0}, {0}};
static const struct breakpoint_form sparc[] = {{4, 0x91d02000, 0x7f}, {0}};
/* trap, and twge r2, r2. */
static const struct breakpoint_form powerpc[] = {{4, 0x7fe00008, 0}, {4, 0x7d821008, 0}, {0}};
static const struct breakpoint_form x86[] = {{1, 0xcc, 0}, {0}};
static const struct breakpoint_form s390[] = {{2, 0x0001, 0}, {0}};

static const struct abi abis[] = {
    {.machine = EM_ARM, .isa_mask = 1, .mapping_letters = "at", .exidx = true, .breakpoints = arm},
    {.machine = EM_AARCH64, .mapping_letters = "x", .breakpoints = aarch64},
    {.machine = EM_RISCV, .mapping_letters = "x", .breakpoints = riscv},
    {.machine = EM_MIPS,
     .isa_mask = 1,
     .isa_in_other = 0x80,
     .pdr = true,
     .delay_slot = 4,
     .breakpoints = mips},
    {.machine = EM_SPARCV9, .delay_slot = 4, .breakpoints = sparc},
    {.machine = EM_PPC, .breakpoints = powerpc},
    {.machine = EM_PPC64,
     .flags_mask = EF_PPC64_ABI,
     .flags = 2,
     .local_entries = true,
     .after_call = {PPC_NOP, PPC_LOAD_TOC + 24},
     .breakpoints = powerpc},
    {.machine = EM_PPC64,
     .descriptors = true,
     .after_call = {PPC_NOP, PPC_LOAD_TOC + 40},
     .breakpoints = powerpc},
    {.machine = EM_X86_64, .breakpoints = x86},
    {.machine = EM_386, .packs_int64 = true, .breakpoints = x86},
    {.machine = EM_S390, .breakpoints = s390},
};

const struct abi *abi_find(uint16_t machine, uint32_t flags)
{
    static const struct abi plain;
    for (size_t i = 0; i < COUNT_OF(abis); i++) {
        if (abis[i].machine == machine && (flags & abis[i].flags_mask) == abis[i].flags)
            return &abis[i];
    }
    return &plain;
}
