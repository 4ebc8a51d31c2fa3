#include "arch/arm/arm.h"
#include "unwind/value_abi.h"

#include <elf.h>

static const struct register_bank banks[] = {
    {256, 32, 8, "d", .note = NT_ARM_VFP},
    {64, 16, 8, "d", .are_halves = true}, /* s0 to s31 */
    {NO_DWARF_NUMBER, 1, 4, "tpidrro_el", "tpidruro", .note = NT_ARM_TLS},
    {0},
};

const struct value_abi arm_values = {
    .banks = banks,
    .arguments = {.general = {0, 1, 2, 3}, .general_count = 4},
    .thread_block = {"tpidruro tpidrro_el0", .gap = 8},
    .pushes_arguments = true,
};
