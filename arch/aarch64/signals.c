/* Linux's signal frame: a siginfo and a ucontext. */
#include "arch/aarch64/aarch64.h"
#include "unwind/analysis/instruction.h"
#include "unwind/signal.h"

/* The fault address; x0 to x30, sp, pc and pstate; and then the first extension record, which is
 * always that of the vector registers. */
enum { FAULT_CELL, X0_CELL, V0_CELL = 38 };

static const struct saved_run runs[] = {
    {0, A64_CPSR + 1, X0_CELL, 1}, {A64_D8, 8, V0_CELL + 2 * 8, 2}, {0}};

/* clang-format off */
static const struct signal_frame frames[] = {
    /* mov x8, #139; svc 0 */
    {{0, 4, 2, {0xd2801168, 0xd4000001}, {{4, 0}}},
     .context_at = 304, .info = SIGINFO_MAYBE, .info_at = 0},
    {.context_at = 0},
};
/* clang-format on */

/* Of a load or a store: what it adds to its base register, if that is more than a few bytes. */
static uint64_t offset_of(struct attempt *attempt, const struct registers *registers, uint32_t word)
{
    unsigned scale = bit_at(word, 26) && bit_at(word, 23) ? 4 : bit_field(word, 31, 30);
    uint64_t index = 0;
    if ((word & 0x3b000000) == 0x39000000)
        return (uint64_t)bit_field(word, 21, 10) << scale;
    if ((word & 0x3b200c00) != 0x38200800 || bit_field(word, 20, 16) == A64_SP)
        return 0;
    registers_get(attempt, registers, (uint8_t)bit_field(word, 20, 16), &index);
    if (!bit_at(word, 13))
        index = bit_at(word, 15) ? (uint64_t)sign_extend(index, 32) : (uint32_t)index;
    return index << (bit_at(word, 12) ? scale : 0);
}

/* Nothing in the frame tells a fault from a later signal, but the instruction does. */
static bool may_be_fault(struct attempt *attempt, uint64_t context,
                         const struct registers *interrupted, uint64_t address)
{
    enum { REACH = 1024, TAG_BITS = 8 };
    uint64_t pc, base;
    uint8_t bytes[4];
    (void)context;
    if (!registers_get(attempt, interrupted, A64_PC, &pc) || pc == address)
        return true;
    if (!attempt_read_code(attempt, pc, bytes, sizeof bytes))
        return false;
    uint32_t word = (uint32_t)bytes_to_uint(bytes, sizeof bytes, false);
    bool is_cache_operation = (word & 0xfff8f000) == 0xd5087000;
    bool is_access = (word & 0x0a000000) == 0x08000000 || (word & 0x9e000000) == 0x84000000;
    uint8_t slot = (uint8_t)(is_cache_operation ? bit_field(word, 4, 0) : bit_field(word, 9, 5));
    if ((!is_access && !is_cache_operation) || !registers_get(attempt, interrupted, slot, &base))
        return false;
    uint64_t distance = address - base - offset_of(attempt, interrupted, word);
    return (distance + REACH) << TAG_BITS >> TAG_BITS < 2 * (uint64_t)REACH;
}

const struct signal_abi aarch64_signals = {
    .frames = frames,
    .context = {8, runs},
    .landing_pad = 0xd503245f, /* bti c */
    .kill_slot = 1,
    .tgkill_slot = 2,
    .result_slot = 0,
    .fault_cell = FAULT_CELL,
    .may_be_fault = may_be_fault,
};
