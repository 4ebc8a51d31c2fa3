#include "arch/s390/s390.h"
#include "unwind/value_abi.h"

static const struct register_bank banks[] = {
    {16, 16, 8, NULL, "f0 f2 f4 f6 f1 f3 f5 f7 f8 f10 f12 f14 f9 f11 f13 f15",
     .float_form = FLOAT_HIGH},
    {0},
};

const struct value_abi s390x_values = {
    .result = 2,
    .banks = banks,
    .arguments = {.general = {2, 3, 4, 5, 6},
                  .general_count = 5,
                  .floats = {16, 17, 18, 19},
                  .float_count = 4,
                  .have_homes_in_caller = true},
};
