#include "arch/riscv/riscv.h"
#include "unwind/value_abi.h"

#include <elf.h>

static const char float_names[] =
    "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 "
    "fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

static const struct register_bank banks[] = {
    {32, 32, 8, "f", float_names, .note = NT_FPREGSET},
    {0},
};

const struct value_abi riscv_values = {
    .result = 10,
    .banks = banks,
    .arguments = {.general = {10, 11, 12, 13, 14, 15, 16, 17},
                  .general_count = 8,
                  .floats = {42, 43, 44, 45, 46, 47, 48, 49},
                  .float_count = 8,
                  .hard_float_flags = EF_RISCV_FLOAT_ABI_DOUBLE},
    .thread_block = {.pointer = "tp x4"},
};
