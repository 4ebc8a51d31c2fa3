#include "arch/riscv/riscv.h"

#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
#define X(number, name) {name, number, 0, name " x" #number}
#define F(number, name) {name, 32 + (number), 8, name " f" #number}

static const struct register_info registers[] = {
    X(0, "zero"), X(1, "ra"), X(2, "sp"), X(3, "gp"), X(4, "tp"), X(5, "t0"), X(6, "t1"),
    X(7, "t2"), {"fp", 8, 0, "fp s0 x8"}, X(9, "s1"), X(10, "a0"), X(11, "a1"), X(12, "a2"),
    X(13, "a3"), X(14, "a4"), X(15, "a5"), X(16, "a6"), X(17, "a7"), X(18, "s2"), X(19, "s3"),
    X(20, "s4"), X(21, "s5"), X(22, "s6"), X(23, "s7"), X(24, "s8"), X(25, "s9"), X(26, "s10"),
    X(27, "s11"), X(28, "t3"), X(29, "t4"), X(30, "t5"), X(31, "t6"),
    {"pc", 64, 0, NULL},
    F(8, "fs0"), F(9, "fs1"), F(18, "fs2"), F(19, "fs3"), F(20, "fs4"), F(21, "fs5"), F(22, "fs6"),
    F(23, "fs7"), F(24, "fs8"), F(25, "fs9"), F(26, "fs10"), F(27, "fs11"),
    LEARNT("epc"), LEARNT("scratch"),
};
/* clang-format on */

static const char trap_registers[] =
    "priv mepc mscratch mcause mtval mtvec sepc sscratch scause stval stvec";

static const struct register_layout layouts_64[] = {{264, "x0-x31:8 pc:8"}, {0}};
static const struct register_layout layouts_32[] = {{132, "x0-x31:4 pc:4"}, {0}};

static const struct saved_run core_runs[] = {{RISCV_PC, 1, 0, 1}, {1, 31, 1, 1}, {0}};
static const struct core_layout core_32 = {.status_size = 204, .status = core_runs},
                                core_64 = {.status_size = 376, .status = core_runs};

static unsigned choose_breakpoint_kind(uint8_t isa, const uint8_t *code)
{
    (void)isa;
    return code && (code[0] & 3) == 3 ? 4 : 2;
}

static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    static const struct frame_record record = {
        .pointer = RISCV_FP, .previous = -2, .return_address = -1, .cfa = 0};
    return chain_record_row(attempt, frame, frame_registers, &record, row);
}

#define RISCV                                                                               \
    .elf_machine = EM_RISCV, .registers = registers, .register_count = COUNT_OF(registers), \
    .pc = RISCV_PC, .sp = RISCV_SP, .link = RISCV_RA,                                       \
    .preserved = SLOT_RANGE(3, 4) | SLOT_RANGE(8, 9) | SLOT_RANGE(18, 27) |                 \
                 SLOT_RANGE(RISCV_FS0, RISCV_SCRATCH),                                      \
    .ambient = SLOT_RANGE(RISCV_EPC, RISCV_SCRATCH), .find_trap = riscv_find_trap,          \
    .faults = &riscv_faults, .switches = &riscv_switches, .trap_registers = trap_registers, \
    .choose_breakpoint_kind = choose_breakpoint_kind, .chain_row = chain_row,               \
    .decoder = &riscv_decoder

const struct arch arch_riscv64 = {
    RISCV,
    .name = "riscv64",
    .triplet = "riscv64-linux-gnu",
    .described_as = "riscv:rv64",
    .word_size = 8,
    .layouts = layouts_64,
    .elf = &riscv_elf,
    .values = &riscv_values,
    .signals = &riscv64_signals,
    .core = &core_64,
};

const struct arch arch_riscv32 = {
    RISCV,
    .name = "riscv32",
    .described_as = "riscv:rv32",
    .word_size = 4,
    .layouts = layouts_32,
    .elf = &riscv_elf,
    .values = &riscv_values,
    .signals = &riscv32_signals,
    .core = &core_32,
};
