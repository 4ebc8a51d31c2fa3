#include "arch/aarch64/aarch64.h"
#include "unwind/value_abi.h"

#include <elf.h>

static const struct register_bank banks[] = {
    {64, 32, 16, "v z", .note = NT_FPREGSET},
    {NO_DWARF_NUMBER, 1, 8, "tpidr_el", "tpidr", .note = NT_ARM_TLS},
    {0},
};

const struct value_abi aarch64_values = {
    .banks = banks,
    .arguments = {.general = {0, 1, 2, 3, 4, 5, 6, 7},
                  .general_count = 8,
                  .floats = {64, 65, 66, 67, 68, 69, 70, 71},
                  .float_count = 8},
    .thread_block = {"tpidr tpidr_el0", .gap = 16},
};
