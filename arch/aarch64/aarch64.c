#include "arch/aarch64/aarch64.h"

#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
/* Only the low half of these vector registers is preserved. */
#define DOUBLE(number) {"d" #number, 64 + (number), 8, "v" #number " z" #number " d" #number}

static const struct register_info registers[] = {
    NUMBERED_0_TO_7("x"), NUMBERED_8_TO_15("x"), NUMBERED_16_TO_23("x"),
    NUMBERED("x", 24), NUMBERED("x", 25), NUMBERED("x", 26), NUMBERED("x", 27), NUMBERED("x", 28),
    {"x29", 29, 0, "x29 fp"}, {"x30", 30, 0, "x30 lr"}, {"sp", 31, 0, NULL}, {"pc", 32, 0, NULL},
    {"cpsr", NO_DWARF_NUMBER, 4, NULL},
    {"vg", 46, 0, NULL}, /* the vector length, from which SVE frames compute their CFA */
    DOUBLE(8), DOUBLE(9), DOUBLE(10), DOUBLE(11), DOUBLE(12), DOUBLE(13), DOUBLE(14), DOUBLE(15),
    LEARNT("elr"),
};
/* clang-format on */

static const char trap_registers[] = "sp_el0 vbar "
                                     "vbar_el1 elr_el1 spsr_el1 esr_el1 far_el1 sp_el1 "
                                     "vbar_el2 elr_el2 spsr_el2 esr_el2 far_el2 sp_el2 "
                                     "vbar_el3 elr_el3 spsr_el3 esr_el3 far_el3 sp_el3";

static const struct register_layout layouts[] = {
    {268, "x0-x30:8 sp:8 pc:8 cpsr:4"},
    {788, "x0-x30:8 sp:8 pc:8 cpsr:4 v0-v31:16 fpsr:4 fpcr:4"},
    {0},
};

static const struct saved_run core_runs[] = {{0, A64_PC + 2, 0, 1}, {0}};
static const struct core_layout core = {.status_size = 392, .status = core_runs};

static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    static const struct frame_record record = {
        .pointer = A64_FP, .previous = 0, .return_address = 1, .cfa = 2, .hides_sp = true};
    return chain_record_row(attempt, frame, frame_registers, &record, row);
}

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .triplet = "aarch64-linux-gnu",
    .described_as = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .layouts = layouts,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .pc = A64_PC,
    .sp = A64_SP,
    .link = A64_LR,
    .preserved = SLOT_RANGE(19, A64_FP) | SLOT_BIT(A64_VG) | SLOT_RANGE(A64_D8, A64_ELR),
    .ambient = SLOT_BIT(A64_ELR),
    .cfa_vendor_op = CFA_VENDOR_TOGGLE_SIGNED,
    .breakpoint_kind = 4,
    .strip_return = aarch64_strip_return,
    .chain_row = chain_row,
    .find_trap = aarch64_find_trap,
    .faults = &aarch64_faults,
    .trap_registers = trap_registers,
    .user_mode = {"cpsr", 0xf, 0}, /* EL0, in either state */
    .elf = &aarch64_elf,
    .values = &aarch64_values,
    .signals = &aarch64_signals,
    .core = &core,
    .kernel = &aarch64_kernel,
    .injected_link_area = 16,
    .decoder = &aarch64_decoder,
};
