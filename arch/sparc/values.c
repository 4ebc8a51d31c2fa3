#include "arch/sparc/sparc.h"
#include "unwind/value_abi.h"

static const struct register_bank banks[] = {{0}};

const struct value_abi sparc64_values = {
    .result = 8,
    .banks = banks,
    .arguments = {.general = {8, 9, 10, 11, 12, 13},
                  .general_count = 6,
                  .have_homes_in_caller = true},
    .thread_block = {"g7", .is_below = true},
};
