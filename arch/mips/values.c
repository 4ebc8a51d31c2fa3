#include "arch/mips/mips.h"
#include "unwind/value_abi.h"

/* What a floating-point column means depends on a mode that stubs do not tell. */
static const struct register_bank banks[] = {{0}};

const struct value_abi mips_values = {
    .result = 2,
    .banks = banks,
    .arguments = {.general = {4, 5, 6, 7}, .general_count = 4, .have_homes_in_caller = true},
};
