/* Linux's frames. That of an interrupt holds a marker, and two words later a struct pt_regs. */
#include "arch/powerpc/linux.h"

#include "arch/powerpc/powerpc.h"
#include "arch/table.h"
#include "unwind/judge.h"
#include "unwind/kernel.h"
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

/* Where a processor since POWER8 enters the kernel with translation left on. */
#define RELOCATED_VECTORS UINT64_C(0xc000000000004000)

enum { EXTERNAL = 0x500, VECTORED_CALL = 0x3000 };
enum { VECTOR_MASK = 0xffe0 }; /* the low bits of a saved one are the kernel's flags */

static const struct vector {
    uint16_t offset;
    bool has_address;
    const char *name;
} vectors[] = {
    {0x100, false, "system reset"},          {0x200, false, "machine check"},
    {0x300, true, "data storage"},           {0x380, true, "data segment"},
    {0x400, false, "instruction storage"},   {0x480, false, "instruction segment"},
    {EXTERNAL, false, "external interrupt"}, {0x600, true, "alignment"},
    {0x700, false, "program check"},         {0x800, false, "floating-point unavailable"},
    {0x900, false, "decrementer"},           {0xa00, false, "doorbell"},
    {0xc00, false, "system call"},           {0xd00, false, "trace"},
    {0xe80, false, "hypervisor doorbell"},   {0xea0, false, "hypervisor virtualization"},
    {0xf00, false, "performance monitor"},   {VECTORED_CALL, false, "system call"},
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
           !caller.frame.guess && caller.frame.sp == position->frame.sp;
}

static const struct vector *find_vector(uint64_t offset)
{
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        if (vectors[i].offset == offset)
            return &vectors[i];
    }
    return NULL;
}

/* `address` is that of the last data fault, or NULL. */
static void describe(uint64_t offset, const uint64_t *address, struct cause *cause)
{
    const struct vector *vector = find_vector(offset);
    snprintf(cause->name, sizeof cause->name, "%s", vector ? vector->name : "interrupt");
    cause->has_address = vector && vector->has_address && address;
    if (cause->has_address) {
        cause->address = *address;
        snprintf(cause->message, sizeof cause->message, "at 0x%" PRIx64 "; vector 0x%" PRIx64,
                 *address, offset);
    } else {
        snprintf(cause->message, sizeof cause->message, "vector 0x%" PRIx64, offset);
    }
}

/* QEMU often halts a processor just as it has taken an interrupt, when nothing is saved yet. */
static bool cross_at_vector(struct attempt *attempt, const struct position *position,
                            struct boundary *boundary)
{
    enum { HYPERVISOR_VECTORS = 0xe, MSR_HV_BIT = 60 }; /* these use other registers than SRR0 */
    uint64_t offset = position->frame.pc - RELOCATED_VECTORS, msr, pc, status, address;
    if (!position->frame.exact || !find_vector(offset) || offset >> 8 == HYPERVISOR_VECTORS ||
        offset >= VECTORED_CALL || !registers_get(attempt, &position->registers, PPC_MSR, &msr) ||
        (msr >> MSR_HV_BIT & 1 && offset == EXTERNAL))
        return false;
    if (position->frame.method != METHOD_REGISTERS) {
        describe(offset, NULL, &boundary->cause);
        ending_set(&boundary->end, END_MISSING_REGISTER, "a later interrupt has overwritten srr0");
        return true;
    }
    describe(offset, attempt_read_register(attempt, "dar", 8, &address) ? &address : NULL,
             &boundary->cause);
    /* QEMU 7.2 shows these only for the first processor. */
    if (!attempt_read_register(attempt, "srr0", 8, &pc) ||
        !attempt_read_register(attempt, "srr1", 8, &status)) {
        ending_set(&boundary->end, END_MISSING_REGISTER,
                   "the interrupt has only just come, and the stub does not show this CPU's srr0");
        return true;
    }
    boundary->interrupted = position->registers;
    registers_set(&boundary->interrupted, PPC_PC, pc);
    registers_set(&boundary->interrupted, PPC_MSR, status);
    registers_keep(&boundary->interrupted, ~SLOT_BIT(PPC_SRR0));
    boundary->basis = BASIS_SURE;
    return boundary->crossed = true;
}

/* `scv` leaves its return address in lr and the status in ctr, and its vector is never moved. */
static bool cross_at_call(struct attempt *attempt, const struct position *position,
                          struct boundary *boundary)
{
    const uint64_t vector = (UINT64_C(0xc) << 60) + VECTORED_CALL;
    struct registers *interrupted = &boundary->interrupted;
    if (!attempt->view->kernel || !position->frame.exact || position->frame.pc != vector)
        return false;
    describe(VECTORED_CALL, NULL, &boundary->cause);
    *interrupted = position->registers;
    registers_copy(interrupted, PPC_PC, &position->registers, PPC_LR);
    registers_copy(interrupted, PPC_MSR, &position->registers, PPC_CTR);
    registers_keep(interrupted, ~(SLOT_BIT(PPC_LR) | SLOT_BIT(PPC_CTR)));
    boundary->basis = BASIS_SURE;
    return boundary->crossed = true;
}

static bool cross_frame(struct attempt *attempt, const struct position *position,
                        struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    uint64_t word = attempt->arch->word_size, saved, trap = 0, address;
    if (!frame->has_sp || !find_saved(attempt, frame->sp, &saved) ||
        is_frameless_callee(attempt, position))
        return false;
    struct registers *interrupted = &boundary->interrupted;
    for (unsigned slot = 0; slot < SAVED_NIP; slot++)
        registers_set_saved(interrupted, (uint8_t)slot, saved + slot * word);
    registers_set_saved(interrupted, PPC_PC, saved + SAVED_NIP * word);
    registers_set_saved(interrupted, PPC_MSR, saved + SAVED_MSR * word);
    registers_set_saved(interrupted, PPC_CTR, saved + SAVED_CTR * word);
    registers_set_saved(interrupted, PPC_LR, saved + SAVED_LINK * word);
    /* The entry code may not yet have overwritten an earlier frame in the same place. */
    boundary->basis = kernel_has_saved(attempt, frame) ? BASIS_SURE : BASIS_WEAK;
    load_word(attempt, saved, SAVED_TRAP, &trap);
    describe(trap & VECTOR_MASK, load_word(attempt, saved, SAVED_DAR, &address) ? &address : NULL,
             &boundary->cause);
    return boundary->crossed = true;
}

bool linux_find_trap(struct attempt *attempt, const struct position *position,
                     struct boundary *boundary)
{
    if (!cross_at_call(attempt, position, boundary) &&
        !cross_at_vector(attempt, position, boundary) && !cross_frame(attempt, position, boundary))
        return false;
    return boundary->follows_frame = true;
}

static enum trap_finding find_trap(struct attempt *attempt, const struct position *position,
                                   struct boundary *boundary)
{
    if (linux_find_trap(attempt, position, boundary))
        return TRAP_FOUND;
    return position->frame.exact ? TRAP_UNKNOWN : TRAP_NONE;
}

/* The switch builds a frame with a pt_regs in it, where an interrupt's would be. */
static bool read_context(struct attempt *attempt, uint64_t place, struct registers *registers)
{
    enum { FIRST_SAVED = 14 };
    uint64_t word = attempt->arch->word_size, frame, sp, pc;
    if (!load_word(attempt, place, 0, &frame) || !load_word(attempt, frame, 0, &sp))
        return false;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        uint64_t saved = frame + markers[i].offset + 2 * word;
        if (markers[i].word_size != word || !load_word(attempt, saved, SAVED_NIP, &pc))
            continue;
        struct frame waiting = {.pc = pc, .module = attempt_module(attempt, pc)};
        if (!word_list_has("__switch_to __schedule", kernel_function_of(attempt, &waiting)))
            continue;
        for (unsigned slot = FIRST_SAVED; slot < SAVED_NIP; slot++)
            registers_set_saved(registers, (uint8_t)slot, saved + slot * word);
        registers_set(registers, PPC_PC, pc);
        registers_set(registers, PPC_SP, sp);
        return true;
    }
    return false;
}

const struct kernel_abi powerpc_kernel = {
    .find_map = powerpc_find_map,
    .find_trap = find_trap,
    .exits = "ret_from_syscall",
    .read_context = read_context,
    .argument_slots = {3, 4, 5, 6},
    .entry_slot = 12,
};
