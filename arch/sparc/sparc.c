#include "arch/sparc/sparc.h"

#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `bank` is joined to a string literal */
#define R(bank, first, number) {bank #number, (first) + (number), 0, NULL}
#define SIX(bank, first) \
    R(bank, first, 0), R(bank, first, 1), R(bank, first, 2), R(bank, first, 3), R(bank, first, 4), \
    R(bank, first, 5)

static const struct register_info registers[] = {
    NUMBERED_0_TO_7("g"),
    SIX("o", 8), {"sp", 14, 0, "sp o6"}, R("o", 8, 7),
    SIX("l", 16), R("l", 16, 6), R("l", 16, 7),
    SIX("i", 24), {"fp", 30, 0, "fp i6"}, R("i", 24, 7),
    {"pc", NO_DWARF_NUMBER, 0, NULL}, {"npc", NO_DWARF_NUMBER, 0, NULL},
};
/* clang-format on */

static const struct register_layout layouts[] = {
    {560, "g0-g7:8 o0-o7:8 l0-l7:8 i0-i7:8 -:256 pc:8 npc:8 state:8 fsr:8 fprs:8 y:8"},
    {0},
};

static const struct saved_run core_runs[] = {{0, 32, 0, 1}, {SPARC_PC, 2, 33, 1}, {0}};
static const struct core_layout core = {.status_size = 408, .status = core_runs};

static const struct register_windows windows = {.count = 8,
                                                .first = SPARC_L0,
                                                .frame_pointer = SPARC_FP,
                                                .selector = "state",
                                                .selector_mask = 0x1f};

/* A function that calls has a window of its own, which is all that there is to its frame. */
static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    (void)attempt, (void)frame, (void)frame_registers;
    row_init(row, SPARC_FP, SPARC_STACK_BIAS, SPARC_O7);
    for (uint8_t i = 0; i < 8; i++)
        row_set(row, (struct rule){
                         .kind = RULE_REGISTER_PLUS, .slot = SPARC_O0 + i, .base = SPARC_I0 + i});
    for (unsigned i = 0; i < WINDOW_REGISTERS; i++)
        row_set(row, (struct rule){.kind = RULE_AT_CFA,
                                   .slot = (uint8_t)(SPARC_L0 + i),
                                   .offset = (int64_t)8 * i});
    return true;
}

const struct arch arch_sparc64 = {
    .name = "sparc64",
    .triplet = "sparc64-linux-gnu",
    .described_as = "sparc:v9 sparc:v9a sparc:v9b",
    .elf_machine = EM_SPARCV9,
    .word_size = 8,
    .big_endian = true,
    .layouts = layouts,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .pc = SPARC_PC,
    .sp = SPARC_SP,
    .link = SPARC_O7,
    .preserved = SLOT_RANGE(SPARC_L0, SPARC_I7),
    .cfa_bias = SPARC_STACK_BIAS,
    .return_offset = 8,
    .delay_slot = 4,
    .cfa_vendor_op = CFA_VENDOR_SAVE_WINDOW,
    .breakpoint_kind = 4,
    .chain_is_mandatory = true,
    .chain_row = chain_row,
    .windows = &windows,
    .elf = &sparc64_elf,
    .values = &sparc64_values,
    .signals = &sparc64_signals,
    .core = &core,
    .decoder = &sparc_decoder,
};
