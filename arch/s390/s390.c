#include "arch/s390/s390.h"

#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

enum { SAVE_AREA_SIZE = 160 };

/* clang-format off */
/* Leaf functions park general registers in these, so all are tracked. */
#define F(column, number) {"f" #number, column, 8, NULL}

static const struct register_info registers[] = {
    NUMBERED_0_TO_7("r"), NUMBERED_8_TO_15("r"),
    F(16, 0), F(17, 2), F(18, 4), F(19, 6), F(20, 1), F(21, 3), F(22, 5), F(23, 7),
    F(24, 8), F(25, 10), F(26, 12), F(27, 14), F(28, 9), F(29, 11), F(30, 13), F(31, 15),
    {"pc", 65, 0, "pswa pc"},
};
/* clang-format on */

static const struct register_layout layouts[] = {{144, "pswm:8 pswa:8 r0-r15:8"}, {0}};

static const struct saved_run core_runs[] = {{S390_PC, 1, 1, 1}, {0, 16, 2, 1}, {0}};
/* The control register comes first. */
static const struct saved_run core_floats[] = {
    {16, 4, 1, 2}, {20, 4, 2, 2}, {24, 4, 9, 2}, {28, 4, 10, 2}, {0}};
static const struct core_layout core = {
    .status_size = 336, .status = core_runs, .floats = core_floats};

/* With -mbackchain the word at SP is the caller's SP, above which a function saves r14. */
static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    (void)frame_registers;
    uint64_t back;
    if (!frame->has_sp || !attempt_load(attempt, frame->sp, 8, &back) ||
        back - frame->sp < SAVE_AREA_SIZE || back - frame->sp > FRAME_SIZE_LIMIT)
        return false;
    row_init(row, S390_SP, 0, S390_LINK);
    row->cfa.kind = RULE_AT_REGISTER;
    row->cfa_addend = SAVE_AREA_SIZE;
    row->partial = true;
    row_set(row, (struct rule){.kind = RULE_AT_CFA,
                               .slot = S390_LINK,
                               .offset = 8 * S390_LINK - SAVE_AREA_SIZE});
    return true;
}

const struct arch arch_s390x = {
    .name = "s390x",
    .triplet = "s390x-linux-gnu",
    .described_as = "s390:64-bit",
    .elf_machine = EM_S390,
    .word_size = 8,
    .big_endian = true,
    .layouts = layouts,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .pc = S390_PC,
    .sp = S390_SP,
    .link = S390_LINK,
    .preserved = SLOT_RANGE(6, 13) | SLOT_RANGE(24, 31),
    .cfa_bias = SAVE_AREA_SIZE,
    .trap_advance = 2,
    .breakpoint_kind = 2,
    .chain_row = chain_row,
    .elf = &s390x_elf,
    .values = &s390x_values,
    .signals = &s390x_signals,
    .core = &core,
    .decoder = &s390_decoder,
};
