#include "arch/mips/mips.h"

#include "arch/table.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
#define R(number, name) {name, number, 0, name " r" #number}

static const struct register_info registers[] = {
    R(0, "zero"), R(1, "at"), R(2, "v0"), R(3, "v1"), R(4, "a0"), R(5, "a1"), R(6, "a2"),
    R(7, "a3"), R(8, "t0"), R(9, "t1"), R(10, "t2"), R(11, "t3"), R(12, "t4"), R(13, "t5"),
    R(14, "t6"), R(15, "t7"), R(16, "s0"), R(17, "s1"), R(18, "s2"), R(19, "s3"), R(20, "s4"),
    R(21, "s5"), R(22, "s6"), R(23, "s7"), R(24, "t8"), R(25, "t9"), R(26, "k0"), R(27, "k1"),
    R(28, "gp"), R(29, "sp"), {"s8", 30, 0, "s8 fp r30"}, R(31, "ra"),
    {"pc", NO_DWARF_NUMBER, 0, NULL},
};
/* clang-format on */

#define GENERAL "r0-r31:4 status:4 lo:4 hi:4 badvaddr:4 cause:4 pc:4"

static const struct register_layout layouts[] = {{152, GENERAL}, {292, GENERAL}, {0}};

static const struct saved_run core_runs[] = {{0, 32, 6, 1}, {MIPS_PC, 1, 40, 1}, {0}};
static const struct core_layout core = {.status_size = 256, .status = core_runs};

/* n32, and the values of the ABI field that mean o64 and the EABIs. */
enum { FLAGS_OF_OTHER_ABIS = EF_MIPS_ABI2 | 0xe000 };

static uint8_t isa_in_file(uint8_t isa, uint32_t elf_flags)
{
    enum { HAS_MICROMIPS = 0x02000000, HAS_MIPS16 = 0x04000000 };
    return isa == MIPS_ISA_STANDARD    ? MIPS_SET_STANDARD
           : elf_flags & HAS_MICROMIPS ? MIPS_SET_MICROMIPS
           : elf_flags & HAS_MIPS16    ? MIPS_SET_MIPS16
                                       : MIPS_SET_NONE;
}

/* The kind is the instruction's size, and one more for microMIPS. `top` is its first high byte. */
static unsigned breakpoint_kind(uint8_t set, const uint8_t *top)
{
    if (set == MIPS_SET_MICROMIPS)
        return !top || micromips_is_short((uint32_t)*top << 8) ? 3 : 5;
    return set == MIPS_SET_STANDARD ? 4 : 2;
}

static unsigned little_endian_breakpoint_kind(uint8_t set, const uint8_t *code)
{
    return breakpoint_kind(set, code ? code + 1 : NULL);
}

#define MIPS                                                                                  \
    .described_as = "mips mips:isa32 mips:isa32r2", .elf_machine = EM_MIPS, .word_size = 4,   \
    .layouts = layouts, .registers = registers, .register_count = COUNT_OF(registers),        \
    .pc = MIPS_PC, .sp = MIPS_SP, .link = MIPS_RA,                                            \
    .preserved = SLOT_RANGE(16, 23) | SLOT_BIT(MIPS_GP) | SLOT_BIT(MIPS_FP), .delay_slot = 4, \
    .isa_mask = 1, .isa_in_file = isa_in_file, .decoder = &mips_decoder, .elf = &mips_elf,    \
    .values = &mips_values, .signals = &mips_signals, .core = &core,                          \
    .elf_flags_mask = FLAGS_OF_OTHER_ABIS, .debug_pointer_tag = DT_MIPS_RLD_MAP,              \
    .relative_debug_pointer_tag = DT_MIPS_RLD_MAP_REL

const struct arch arch_mips = {
    MIPS,
    .name = "mips",
    .triplet = "mips-linux-gnu",
    .big_endian = true,
    .choose_breakpoint_kind = breakpoint_kind,
};

const struct arch arch_mipsel = {
    MIPS,
    .name = "mipsel",
    .triplet = "mipsel-linux-gnu",
    .choose_breakpoint_kind = little_endian_breakpoint_kind,
};
