#include "arch/powerpc/powerpc.h"

#include "arch/table.h"
#include "unwind/core_layout.h"
#include "unwind/frame.h"
#include "unwind/registers.h"

#include <elf.h>

/* clang-format off */
#define FLOAT(number) {"f" #number, 32 + (number), 8, NULL}

static const struct register_info registers[] = {
    NUMBERED_0_TO_7("r"), NUMBERED_8_TO_15("r"), NUMBERED_16_TO_23("r"), NUMBERED_24_TO_30("r"),
    NUMBERED("r", 31),
    {"pc", 67, 0, "pc nip"}, /* the column that the vDSO's signal frames return through */
    {"lr", 65, 0, NULL}, {"ctr", 66, 0, NULL},
    {"cr", 70, 4, NULL}, {"msr", NO_DWARF_NUMBER, 0, NULL},
    FLOAT(14), FLOAT(15), FLOAT(16), FLOAT(17), FLOAT(18), FLOAT(19), FLOAT(20), FLOAT(21),
    FLOAT(22), FLOAT(23), FLOAT(24), FLOAT(25), FLOAT(26), FLOAT(27), FLOAT(28), FLOAT(29),
    FLOAT(30), FLOAT(31),
    LEARNT("srr0"),
};
/* clang-format on */

static const char trap_registers[] = "msr srr0 srr1 dar dear ivpr sprg0 sprg1 sprg2 sprg3";

static const struct register_layout layouts_32[] = {
    {152, "r0-r31:4 pc:4 msr:4 cr:4 lr:4 ctr:4 xer:4"},
    {412, "r0-r31:4 f0-f31:8 pc:4 msr:4 cr:4 lr:4 ctr:4 xer:4 fpscr:4"},
    {0},
};

static const struct register_layout layouts_64[] = {
    {296, "r0-r31:8 pc:8 msr:8 cr:4 lr:8 ctr:8 xer:4"},
    {556, "r0-r31:8 f0-f31:8 pc:8 msr:8 cr:4 lr:8 ctr:8 xer:4 fpscr:4"},
    {0},
};

/* r0 to r31 and pc, then msr, ctr, lr and cr. */
static const struct saved_run core_runs[] = {{0, PPC_PC + 1, 0, 1},  {PPC_PC + 4, 1, 33, 1},
                                             {PPC_PC + 2, 1, 35, 1}, {PPC_LR, 1, 36, 1},
                                             {PPC_PC + 3, 1, 38, 1}, {0}};
static const struct core_layout core_32 = {268, core_runs, NULL, 328},
                                core_64 = {504, core_runs, NULL, 0};

/* The word at SP is the caller's SP, and a function saves its return address in its caller's frame.
 */
static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    (void)frame_registers;
    uint8_t word = attempt->arch->word_size;
    uint64_t back;
    if (!frame->has_sp || !attempt_load(attempt, frame->sp, word, &back) || back <= frame->sp)
        return false;
    row_init(row, PPC_SP, 0, PPC_LR);
    row->cfa.kind = RULE_AT_REGISTER;
    row->partial = true;
    row_set(row, (struct rule){.kind = RULE_AT_CFA, .slot = PPC_LR, .offset = word == 4 ? 4 : 16});
    return true;
}

enum { MSR_PR = 1 << 14 };

#define POWERPC                                                                                    \
    .registers = registers, .register_count = COUNT_OF(registers), .pc = PPC_PC, .sp = PPC_SP,     \
    .link = PPC_LR, .preserved = SLOT_BIT(2) | SLOT_RANGE(13, 31) | SLOT_RANGE(PPC_F14, PPC_SRR0), \
    .ambient = SLOT_BIT(PPC_SRR0), .find_trap = powerpc_find_trap, .faults = &powerpc_faults,      \
    .trap_registers = trap_registers, .chain_is_mandatory = true, .breakpoint_kind = 4,            \
    .chain_row = chain_row, .decoder = &powerpc_decoder, .user_mode = {"msr", MSR_PR, MSR_PR},     \
    .kernel = &powerpc_kernel

#define POWERPC_64                                                                        \
    POWERPC, .described_as = "powerpc:common64", .elf_machine = EM_PPC64, .word_size = 8, \
             .layouts = layouts_64, .elf = &ppc64_elf, .values = &ppc64_values,           \
             .signals = &ppc64_signals, .core = &core_64, .order_register = "msr",        \
             .injected_link_area = 32

const struct arch arch_ppc = {
    POWERPC,
    .name = "ppc",
    .triplet = "powerpc-linux-gnu",
    .described_as = "powerpc:common powerpc:e500",
    .elf_machine = EM_PPC,
    .word_size = 4,
    .big_endian = true,
    .layouts = layouts_32,
    .elf = &ppc32_elf,
    .values = &ppc32_values,
    .signals = &ppc32_signals,
    .core = &core_32,
};

const struct arch arch_ppc64 = {
    POWERPC_64,
    .name = "ppc64",
    .triplet = "powerpc64-linux-gnu",
    .big_endian = true,
};

const struct arch arch_ppc64le = {
    POWERPC_64,
    .name = "ppc64le",
    .triplet = "powerpc64le-linux-gnu",
};
