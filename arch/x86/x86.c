#include "arch/x86/x86.h"

#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
static const struct register_info registers_64[] = {
    {"rax", 0, 0, NULL}, {"rdx", 1, 0, NULL}, {"rcx", 2, 0, NULL}, {"rbx", 3, 0, NULL},
    {"rsi", 4, 0, NULL}, {"rdi", 5, 0, NULL}, {"rbp", 6, 0, NULL}, {"rsp", 7, 0, NULL},
    NUMBERED_8_TO_15("r"),
    {"rip", 16, 0, NULL}, {"eflags", 49, 4, "eflags rflags"}, {"cs", 51, 4, NULL},
};

/* QEMU for x86-64 describes the wide registers, whatever mode the processor is in. */
#define NARROW(name, number) {"e" name, number, 0, "e" name " r" name}

static const struct register_info registers_32[] = {
    NARROW("ax", 0), NARROW("cx", 1), NARROW("dx", 2), NARROW("bx", 3), NARROW("sp", 4),
    NARROW("bp", 5), NARROW("si", 6), NARROW("di", 7), NARROW("ip", 8),
    {"eflags", 9, 0, NULL}, {"cs", 41, 0, NULL},
};
/* clang-format on */

static const char trap_registers[] = "idtbase idtlimit cr2";

#define GENERAL_64 "rax:8 rbx:8 rcx:8 rdx:8 rsi:8 rdi:8 rbp:8 rsp:8 r8-r15:8 rip:8 eflags:4"

static const struct register_layout layouts_64[] = {{140, GENERAL_64}, {0}};
static const struct register_layout layouts_32[] = {
    {40, "eax:4 ecx:4 edx:4 ebx:4 esp:4 ebp:4 esi:4 edi:4 eip:4 eflags:4"}, {0}};

/* clang-format off */
/* The cells of Linux's user_regs_struct, in the order of the slots. */
#define AT(slot, cell) {slot, 1, cell, 1}
static const struct saved_run core_runs_64[] = {
    AT(0, 10), AT(1, 12), AT(2, 11), AT(3, 5), AT(4, 13), AT(5, 14), AT(6, 4), AT(7, 19),
    AT(8, 9), AT(9, 8), AT(10, 7), AT(11, 6), AT(12, 3), AT(13, 2), AT(14, 1), AT(15, 0),
    AT(X64_RIP, 16), AT(X64_RIP + 1, 18), AT(X64_CS, 17), {0},
};
static const struct saved_run core_runs_32[] = {
    AT(0, 6), AT(1, 1), AT(2, 2), AT(3, 0), AT(4, 15), AT(5, 5), AT(6, 3), AT(7, 4),
    AT(X86_EIP, 12), AT(X86_EIP + 1, 14), AT(X86_CS, 13), {0},
};
/* clang-format on */
static const struct core_layout core_64 = {.status_size = 336, .status = core_runs_64},
                                core_32 = {.status_size = 144, .status = core_runs_32};

static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    const struct frame_record record = {.pointer =
                                            attempt->arch->word_size == 8 ? X64_RBP : X86_EBP,
                                        .previous = 0,
                                        .return_address = 1,
                                        .cfa = 2};
    return chain_record_row(attempt, frame, frame_registers, &record, row);
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .triplet = "x86_64-linux-gnu",
    .described_as = "i386:x86-64 x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .layouts = layouts_64,
    .elf = &x86_64_elf,
    .values = &x86_64_values,
    .signals = &x86_64_signals,
    .core = &core_64,
    .kernel = &x86_64_kernel,
    .user_mode = {"cs", 3, 3},
    .registers = registers_64,
    .register_count = COUNT_OF(registers_64),
    .pc = X64_RIP,
    .sp = X64_RSP,
    .link = NO_SLOT,
    .preserved = SLOT_BIT(X64_RBX) | SLOT_BIT(X64_RBP) | SLOT_RANGE(12, 15) | SLOT_BIT(X64_CS),
    .ambient = SLOT_BIT(X64_CS),
    .trap_advance = 1,
    .breakpoint_kind = 1,
    .chain_row = chain_row,
    .find_trap = x86_find_trap,
    .trap_registers = trap_registers,
    .decoder = &x86_64_decoder,
};

enum { EFER_LONG_MODE_ACTIVE = 1 << 10 };

const struct arch arch_i386 = {
    .name = "i386",
    .triplet = "i686-linux-gnu",
    .described_as = "i386",
    .wider = &arch_x86_64,
    .narrow_mode = {"efer", EFER_LONG_MODE_ACTIVE, 0},
    .elf_machine = EM_386,
    .word_size = 4,
    .layouts = layouts_32,
    .elf = &i386_elf,
    .values = &i386_values,
    .signals = &i386_signals,
    .core = &core_32,
    .user_mode = {"cs", 3, 3},
    .registers = registers_32,
    .register_count = COUNT_OF(registers_32),
    .pc = X86_EIP,
    .sp = X86_ESP,
    .link = NO_SLOT,
    .preserved = SLOT_BIT(X86_EBX) | SLOT_RANGE(X86_EBP, X86_EDI) | SLOT_BIT(X86_CS),
    .ambient = SLOT_BIT(X86_CS),
    .trap_advance = 1,
    .breakpoint_kind = 1,
    .chain_row = chain_row,
    .find_trap = x86_find_trap,
    .trap_registers = trap_registers,
    .decoder = &i386_decoder,
};
