/* Linux's signal frames. The handler's `ret` has taken the return address off their start. */
#include "arch/x86/x86.h"
#include "unwind/array.h"
#include "unwind/signal.h"

#include <Zydis/Zydis.h>

enum { X64_RAX, X64_RDX, X64_RSI = 4 };
enum { FLAGS_CELL = 17, TRAP_CELL = 20, CR2_CELL = 22 };

/* clang-format off */
static const struct saved_run runs_64[] = {
    {8, 8, 0, 1}, /* r8 to r15, then rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp */
    {5, 1, 8, 1}, {4, 1, 9, 1}, {6, 1, 10, 1}, {3, 1, 11, 1}, {1, 1, 12, 1}, {0, 1, 13, 1},
    {2, 1, 14, 1}, {7, 1, 15, 1},
    {X64_RIP, 1, 16, 1}, {X64_EFLAGS, 1, FLAGS_CELL, 1},
    {0},
};

static const struct saved_run runs_32[] = {
    /* After four segment registers: edi, esi, ebp, esp, ebx, edx, ecx, eax */
    {7, 1, 4, 1}, {6, 1, 5, 1}, {5, 1, 6, 1}, {4, 1, 7, 1}, {3, 1, 8, 1}, {2, 1, 9, 1},
    {1, 1, 10, 1}, {0, 1, 11, 1},
    {X86_EIP, 1, 14, 1}, {X86_EFLAGS, 1, 16, 1},
    {0},
};

static const struct signal_frame frames_64[] = {
    /* mov $15, %rax; syscall */
    {{0, 1, 9, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, {{7, 0}}},
     .context_at = 40, .info = SIGINFO_MAYBE, .info_at = 304},
    /* mov $15, %eax; syscall */
    {{0, 1, 7, {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, {{5, 0}}},
     .context_at = 40, .info = SIGINFO_MAYBE, .info_at = 304},
    {.context_at = 0},
};

static const struct signal_frame frames_32[] = {
    /* pop %eax; mov $119, %eax; int $0x80. The number is an argument, which a handler may change */
    {{0, 1, 8, {0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, {{1, 4}, {6, 4}}}, .context_at = 4},
    /* mov $173, %eax; int $0x80 */
    {{0, 1, 7, {0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, {{5, 0}}},
     .context_at = 160, .info = SIGINFO_ALWAYS, .info_at = 12},
    {.context_at = 0},
};
/* clang-format on */

static bool may_reach(struct attempt *attempt, const struct registers *registers, uint64_t next,
                      const ZydisDecodedOperandMem *memory, uint64_t address)
{
    enum { LARGEST_OPERAND = 64 };
    static const uint8_t slots[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister parts[] = {memory->base, memory->index};
    uint64_t start = (uint64_t)memory->disp.value + (memory->base == ZYDIS_REGISTER_RIP ? next : 0);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t number = (size_t)parts[i] - ZYDIS_REGISTER_RAX;
        uint64_t value;
        if (number < COUNT_OF(slots) && registers_get(attempt, registers, slots[number], &value))
            start += value * (i == 0 ? 1 : memory->scale);
    }
    return address - start + LARGEST_OPERAND < 2 * (uint64_t)LARGEST_OPERAND;
}

static bool touches(struct attempt *attempt, const struct registers *registers, uint64_t address)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    uint64_t pc;
    if (!registers_get(attempt, registers, X64_RIP, &pc) || pc == address)
        return true;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!attempt_read_code(attempt, pc, bytes, sizeof bytes) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, sizeof bytes, &instruction, operands)))
        return false;
    for (size_t i = 0; i < instruction.operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            may_reach(attempt, registers, pc + instruction.length, &operands[i].mem, address))
            return true;
    }
    return false;
}

/* A processor sets the resume flag when it faults. QEMU does not, and gives no trap number, so
 * there the instruction has to tell. */
static bool may_be_fault(struct attempt *attempt, uint64_t context,
                         const struct registers *interrupted, uint64_t address)
{
    enum { RESUME_FLAG = 1 << 16 };
    uint64_t flags, trap;
    return attempt_load(attempt, context + sizeof flags * FLAGS_CELL, sizeof flags, &flags) &&
           attempt_load(attempt, context + sizeof trap * TRAP_CELL, sizeof trap, &trap) &&
           (flags & RESUME_FLAG || (trap == UINT64_MAX && touches(attempt, interrupted, address)));
}

const struct signal_abi x86_64_signals = {
    .frames = frames_64,
    .context = {8, runs_64},
    .landing_pad = 0xfa1e0ff3, /* endbr64 */
    .kill_slot = X64_RSI,
    .tgkill_slot = X64_RDX,
    .result_slot = X64_RAX,
    .fault_cell = CR2_CELL,
    .may_be_fault = may_be_fault,
};

const struct signal_abi i386_signals = {.frames = frames_32, .context = {4, runs_32}};
