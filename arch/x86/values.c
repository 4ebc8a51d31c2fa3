#include "arch/x86/x86.h"
#include "unwind/value_abi.h"

#include <elf.h>

enum { XMM_IN_FXSAVE = 160, FS_BASE_IN_STATUS = 280 };

/* Compilers do not follow the x87's stack, so its registers are left out. */
static const struct register_bank banks_64[] = {
    {17, 16, 16, "xmm", .note = NT_FPREGSET, .note_offset = XMM_IN_FXSAVE},
    {67, 16, 16, "xmm", .first_number = 16},
    {NO_DWARF_NUMBER, 1, 8, NULL, "fs_base", .note = NT_PRSTATUS, .note_offset = FS_BASE_IN_STATUS},
    {0},
};

static const struct register_bank banks_32[] = {
    {21, 8, 16, "xmm", .note = NT_PRXFPREG, .note_offset = XMM_IN_FXSAVE},
    {NO_DWARF_NUMBER, 1, 4, .names = "gs_base"},
    {0},
};

const struct value_abi x86_64_values = {
    .banks = banks_64,
    .arguments = {.general = {5, 4, 1, 2, 8, 9},
                  .general_count = 6,
                  .floats = {17, 18, 19, 20, 21, 22, 23, 24},
                  .float_count = 8},
    .thread_block = {"fs_base", .is_below = true},
    .red_zone = 128,
    .long_double = LONG_DOUBLE_X87,
};

const struct value_abi i386_values = {
    .banks = banks_32,
    .thread_block = {"gs_base", .is_below = true},
    .long_double = LONG_DOUBLE_X87,
};
