/* Such a frame holds a marker, and two words later a struct pt_regs. */
#include "arch/powerpc/linux.h"

#include "arch/powerpc/powerpc.h"
#include "arch/table.h"
#include "unwind/analysis/analysis.h"
#include "unwind/outermost.h"
#include "unwind/step.h"

#include <inttypes.h>
#include <stdio.h>

/* Words of struct pt_regs, after r0 to r31. */
enum { SAVED_NIP = 32, SAVED_MSR, SAVED_CTR = 35, SAVED_LINK, SAVED_TRAP = 40, SAVED_DAR };

enum { REGS = 0x52454753, REGS_LITTLE_ENDIAN = 0x53474552 }; /* since Linux 6.1 */

static const struct {
    uint8_t word_size, offset;
    uint64_t value;
} markers[] = {
    {8, 96, 0x7265677368657265}, /* "regshere" */
    {8, 96, REGS},
    {8, 96, REGS_LITTLE_ENDIAN},
    {8, 32, REGS}, /* later kernels have the smaller frame of ELFv2 */
    {8, 32, REGS_LITTLE_ENDIAN},
    {4, 8, 0x72656773}, /* "regs" */
    {4, 8, REGS},
};

static const struct {
    uint16_t vector;
    bool has_address;
    const char *name;
} vectors[] = {
    {0x100, false, "system reset"},        {0x200, false, "machine check"},
    {0x300, true, "data storage"},         {0x380, true, "data segment"},
    {0x400, false, "instruction storage"}, {0x480, false, "instruction segment"},
    {0x500, false, "external interrupt"},  {0x600, true, "alignment"},
    {0x700, false, "program check"},       {0x800, false, "floating-point unavailable"},
    {0x900, false, "decrementer"},         {0xa00, false, "doorbell"},
    {0xc00, false, "system call"},         {0xd00, false, "trace"},
    {0xe80, false, "hypervisor doorbell"}, {0xea0, false, "hypervisor virtualization"},
    {0xf00, false, "performance monitor"}, {0x3000, false, "system call"},
};

static bool load_word(struct attempt *attempt, uint64_t base, uint64_t index, uint64_t *value)
{
    uint8_t word = attempt->arch->word_size;
    return attempt_load(attempt, base + index * word, word, value);
}

/* A later frame may hold a stale marker. In a true one the chain leads to the saved r1. */
static bool find_saved(struct attempt *attempt, uint64_t sp, uint64_t *saved)
{
    uint64_t word = attempt->arch->word_size, back, marker, r1;
    if (!load_word(attempt, sp, 0, &back) || back == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        *saved = sp + markers[i].offset + 2 * word;
        if (markers[i].word_size == word && back - sp > *saved - sp + SAVED_DAR * word &&
            load_word(attempt, sp + markers[i].offset, 0, &marker) && marker == markers[i].value &&
            load_word(attempt, *saved, PPC_SP, &r1) && r1 == back)
            return true;
    }
    return false;
}

/* A function that the entry code has called stands on that frame until it makes its own. */
static bool is_frameless_callee(struct attempt *attempt, const struct position *position)
{
    struct position caller;
    struct ending ignored;
    return position->frame.exact && step_to_caller(attempt, position, &caller, &ignored) &&
           !caller.frame.guess && caller.frame.sp == position->frame.sp &&
           analysis_judge_call(attempt, &position->frame, &caller.frame) >= CALL_ONWARD;
}

static void describe(struct attempt *attempt, uint64_t saved, struct cause *cause)
{
    enum { VECTOR_MASK = 0xffe0 }; /* the low bits are the kernel's flags */
    uint64_t trap = 0;
    load_word(attempt, saved, SAVED_TRAP, &trap);
    trap &= VECTOR_MASK;
    const char *name = "interrupt";
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        if (vectors[i].vector != trap)
            continue;
        name = vectors[i].name;
        cause->has_address =
            vectors[i].has_address && load_word(attempt, saved, SAVED_DAR, &cause->address);
    }
    snprintf(cause->name, sizeof cause->name, "%s", name);
    if (cause->has_address)
        snprintf(cause->message, sizeof cause->message, "at 0x%" PRIx64 "; vector 0x%" PRIx64,
                 cause->address, trap);
    else
        snprintf(cause->message, sizeof cause->message, "vector 0x%" PRIx64, trap);
}

bool linux_find_trap(struct attempt *attempt, const struct position *position,
                     struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    uint64_t word = attempt->arch->word_size, saved;
    if (!frame->has_sp || !find_saved(attempt, frame->sp, &saved) ||
        frame_starts_thread(attempt, frame) || is_frameless_callee(attempt, position))
        return false;
    struct registers *interrupted = &boundary->interrupted;
    for (unsigned slot = 0; slot < SAVED_NIP; slot++)
        registers_set_saved(interrupted, (uint8_t)slot, saved + slot * word);
    registers_set_saved(interrupted, PPC_PC, saved + SAVED_NIP * word);
    registers_set_saved(interrupted, PPC_MSR, saved + SAVED_MSR * word);
    registers_set_saved(interrupted, PPC_CTR, saved + SAVED_CTR * word);
    registers_set_saved(interrupted, PPC_LR, saved + SAVED_LINK * word);
    /* The entry code may not yet have overwritten an earlier frame in the same place. */
    boundary->guess = frame->exact;
    describe(attempt, saved, &boundary->cause);
    return boundary->follows_frame = boundary->crossed = true;
}
