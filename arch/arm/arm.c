#include "arch/arm/arm.h"

#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/table.h"
#include "unwind/chain.h"
#include "unwind/core_layout.h"

#include <elf.h>

/* clang-format off */
#define DOUBLE(number) {"d" #number, 256 + (number), 8, NULL}

#define REGISTERS(status) \
    NUMBERED_0_TO_7("r"), \
    NUMBERED("r", 8), NUMBERED("r", 9), NUMBERED("r", 10), NUMBERED("r", 11), NUMBERED("r", 12), \
    {"sp", 13, 0, "sp r13"}, {"lr", 14, 0, "lr r14"}, {"pc", 15, 0, "pc r15"}, \
    {status, NO_DWARF_NUMBER, 0, "cpsr xpsr"}, \
    DOUBLE(8), DOUBLE(9), DOUBLE(10), DOUBLE(11), DOUBLE(12), DOUBLE(13), DOUBLE(14), DOUBLE(15)

static const struct register_info registers[] = {REGISTERS("cpsr"), LEARNT("mode")};

static const struct register_info cortex_m_registers[] = {
    REGISTERS("xpsr"),
    LEARNT("ipsr"), LEARNT("hfsr"),
    LEARNT("msp_ns"), LEARNT("psp_ns"), LEARNT("msp_s"), LEARNT("psp_s"),
};
/* clang-format on */

static const char trap_registers[] =
    "sp_usr lr_usr sp_fiq lr_fiq spsr_fiq sp_irq lr_irq spsr_irq sp_svc lr_svc spsr_svc sp_abt "
    "lr_abt spsr_abt sp_und lr_und spsr_und sctlr vbar vbar_s dfar ifar dfsr ifsr";
static const char cortex_m_trap_registers[] = "msp psp control control_s control_ns";

static const struct register_layout layouts[] = {
    {68, "r0-r15:4 cpsr:4"},
    {168, "r0-r15:4 -:96 fps:4 cpsr:4"}, /* with room for the FPA's registers */
    {0},
};

static const struct saved_run core_runs[] = {{0, ARM_CPSR + 1, 0, 1}, {0}};
static const struct core_layout core = {.status_size = 148, .status = core_runs};

static uint8_t isa_of_function(struct attempt *attempt, const struct registers *frame_registers)
{
    uint64_t pc;
    if (!registers_get(attempt, frame_registers, ARM_PC, &pc))
        return ARM_ISA_THUMB;
    const struct symbol *symbol = attempt_symbol(attempt, attempt_module(attempt, pc), pc);
    return symbol ? symbol->isa : ARM_ISA_THUMB;
}

static uint8_t stopped_isa(struct attempt *attempt, const struct registers *frame_registers)
{
    /* The M profile keeps its T bit where the others have J, which is never set in practice. */
    enum { CPSR_THUMB = 1 << 5, XPSR_THUMB = 1 << 24 };
    uint64_t status;
    if (!registers_get(attempt, frame_registers, ARM_CPSR, &status))
        return isa_of_function(attempt, frame_registers);
    return status & (CPSR_THUMB | XPSR_THUMB) ? ARM_ISA_THUMB : ARM_ISA_ARM;
}

/* Also where a bad jump has cleared the T bit. */
static uint8_t always_thumb(struct attempt *attempt, const struct registers *frame_registers)
{
    (void)attempt, (void)frame_registers;
    return ARM_ISA_THUMB;
}

static unsigned choose_breakpoint_kind(uint8_t isa, const uint8_t *code)
{
    if (isa == ARM_ISA_ARM)
        return 4;
    return code && code[1] >= 0xe8 ? 3 : 2; /* 3 is a 32-bit Thumb instruction */
}

static bool word_is_code_address(struct attempt *attempt, uint64_t record, int8_t index)
{
    uint64_t address;
    return attempt_load(attempt, record + (uint64_t)(4 * index), 4, &address) &&
           attempt_has_code_at(attempt, address);
}

/* The compilers differ, but r11 points at an address of code in gcc's records and at the caller's
 * r11 in clang's. Only words inside the record are asked: its neighbours may hold anything. */
static const struct frame_record *record_at_r11(struct attempt *attempt, uint64_t r11)
{
    static const struct frame_record apcs = {
        .pointer = ARM_R11, .previous = -3, .return_address = -1, .cfa = 1};
    static const struct frame_record gcc = {
        .pointer = ARM_R11, .previous = -1, .return_address = 0, .cfa = 1};
    static const struct frame_record clang = {
        .pointer = ARM_R11, .previous = 0, .return_address = 1, .cfa = 2};
    if (!word_is_code_address(attempt, r11, 0))
        return &clang;
    return word_is_code_address(attempt, r11, -1) ? &apcs : &gcc;
}

static bool chain_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *frame_registers, struct row *row)
{
    /* This is clang's. Thumb code from gcc has no chain at all. */
    static const struct frame_record thumb = {
        .pointer = ARM_R7, .previous = 0, .return_address = 1, .cfa = 2, .hides_sp = true};
    bool is_thumb = frame->isa == ARM_ISA_THUMB;
    uint64_t pointer;
    if (!chain_pointer(attempt, frame, frame_registers, is_thumb ? ARM_R7 : ARM_R11, &pointer))
        return false;
    const struct frame_record *record = is_thumb ? &thumb : record_at_r11(attempt, pointer);
    return word_is_code_address(attempt, pointer, record->return_address) &&
           chain_record_row(attempt, frame, frame_registers, record, row);
}

#define PRESERVED (SLOT_RANGE(4, 11) | SLOT_RANGE(ARM_D8, ARM_D8 + 7))

#define ANY_PROFILE                                                                              \
    .described_as = "arm armv4t armv5te armv6 armv7 armv6-m armv7e-m armv8-m.main armv8-m.base " \
                    "armv6s-m armv7-m armv8-a armv8.1-m.main",                                   \
    .elf_machine = EM_ARM, .word_size = 4, .layouts = layouts, .pc = ARM_PC, .sp = ARM_SP,       \
    .link = ARM_LR, .isa_mask = 1, .choose_breakpoint_kind = choose_breakpoint_kind,             \
    .chain_row = chain_row, .core = &core, .elf = &arm_elf, .values = &arm_values,               \
    .signals = &arm_signals

#define ARM                                                                                    \
    ANY_PROFILE, .registers = registers, .register_count = COUNT_OF(registers),                \
                 .preserved = PRESERVED | SLOT_BIT(ARM_MODE), .ambient = SLOT_BIT(ARM_MODE),   \
                 .find_trap = arm_find_trap, .faults = &arm_faults, .switches = &arm_switches, \
                 .decoder = &arm_decoder, .stopped_isa = stopped_isa,                          \
                 .trap_registers = trap_registers, .user_mode = {"cpsr", 0x1f, 0x10},          \
                 .kernel = &arm_kernel

#define CORTEX_M                                                                               \
    ANY_PROFILE, .stub_feature = "org.gnu.gdb.arm.m-profile", .registers = cortex_m_registers, \
                 .register_count = COUNT_OF(cortex_m_registers),                               \
                 .preserved = PRESERVED | SLOT_RANGE(ARM_IPSR, ARM_LAST_STACK),                \
                 .ambient = SLOT_RANGE(ARM_IPSR, ARM_LAST_STACK), .stopped_isa = always_thumb, \
                 .device_ranges = cortex_m_devices, .find_trap = cortex_m_find_trap,           \
                 .faults = &cortex_m_faults, .switches = &cortex_m_switches,                   \
                 .decoder = &thumb_decoder, .trap_registers = cortex_m_trap_registers,         \
                 .fault_registers = cortex_m_fault_registers,                                  \
                 .is_magic_address = cortex_m_is_magic, .strip_return = cortex_m_strip_return

static const struct arch cortex_m = {CORTEX_M, .name = "arm"};

static const struct arch cortex_m_big_endian = {
    CORTEX_M,
    .name = "armeb",
    .big_endian = true,
    .code_is_little_endian = true,
};

const struct arch arch_arm = {
    ARM,
    .name = "arm",
    .triplet = "arm-linux-gnueabihf",
    .microcontroller = &cortex_m,
};

const struct arch arch_arm_soft_float = {
    ARM,
    .name = "arm",
    .triplet = "arm-linux-gnueabi",
    .microcontroller = &cortex_m,
    .elf_flags_mask = EF_ARM_ABI_FLOAT_SOFT,
    .elf_flags = EF_ARM_ABI_FLOAT_SOFT,
};

/* BE8, the form of ARMv6 and later. */
const struct arch arch_armeb = {
    ARM,
    .name = "armeb",
    .microcontroller = &cortex_m_big_endian,
    .big_endian = true,
    .code_is_little_endian = true,
};

const struct arch arch_armeb_be32 = {
    ARM, .name = "armeb", .big_endian = true, .elf_flags_mask = EF_ARM_BE8, .elf_flags = 0,
};
