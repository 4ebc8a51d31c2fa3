#include "arch/powerpc/powerpc.h"
#include "unwind/value_abi.h"

#include <elf.h>

#define V20_TO_V31 0xfff00000

/* Vectors have one numbering in the ABI, and another in .eh_frame and on Linux. */
static const struct register_bank banks[] = {
    {32, 32, 8, "f", .float_form = FLOAT_AS_DOUBLE, .note = NT_FPREGSET},
    {1124, 32, 16, "vr", .float_form = FLOAT_AS_DOUBLE, .may_be_swapped = true,
     .preserved = V20_TO_V31, .note = NT_PPC_VMX},
    {77, 32, 16, "vr", .float_form = FLOAT_AS_DOUBLE, .may_be_swapped = true,
     .preserved = V20_TO_V31},
    {0},
};

const struct value_abi ppc32_values = {
    .result = 3,
    .banks = banks,
    .arguments = {.general = {3, 4, 5, 6, 7, 8, 9, 10}, .general_count = 8},
    .thread_block = {"r2", .bias = 0x7000},
    .long_double = LONG_DOUBLE_PAIR,
};

const struct value_abi ppc64_values = {
    .result = 3,
    .banks = banks,
    .arguments = {.general = {3, 4, 5, 6, 7, 8, 9, 10},
                  .general_count = 8,
                  .floats = {33, 34, 35, 36, 37, 38, 39, 40},
                  .float_count = 8,
                  .floats_skip_general = true,
                  .have_homes_in_caller = true},
    .thread_block = {"r13", .bias = 0x7000},
    .red_zone = 288,
    .long_double = LONG_DOUBLE_PAIR,
};
