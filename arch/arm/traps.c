/* Exceptions of the A and R profiles. Each mode has its own sp, lr and saved status, which only
 * some stubs give. */
#include "arch/arm/arm.h"
#include "arch/handler.h"
#include "arch/table.h"
#include "arch/trap.h"

#include <stdio.h>

enum {
    MODE_USER = 0x10,
    MODE_FIQ,
    MODE_IRQ,
    MODE_SVC,
    MODE_ABORT = 0x17,
    MODE_UNDEFINED = 0x1b,
    MODE_SYSTEM = 0x1f,
    MODE_MASK = 0x1f,
};

static const char undefined[] = "undefined instruction", prefetch_abort[] = "prefetch abort",
                  data_abort[] = "data abort";

static const struct kind {
    const char *name;
    uint8_t mode, place, link_offset;
} kinds[] = {
    {undefined, MODE_UNDEFINED, 0x04, 4},
    {"supervisor call", MODE_SVC, 0x08, 0},
    {prefetch_abort, MODE_ABORT, 0x0c, 4},
    {data_abort, MODE_ABORT, 0x10, 8},
    {"IRQ", MODE_IRQ, 0x18, 4},
    {"FIQ", MODE_FIQ, 0x1c, 4},
};

/* The suffix of the mode's registers; NULL for what is no mode. */
static const char *bank_of(uint64_t status)
{
    static const char *const banks[MODE_MASK + 1] = {
        [MODE_USER] = "usr",  [MODE_FIQ] = "fiq",       [MODE_IRQ] = "irq",   [MODE_SVC] = "svc",
        [MODE_ABORT] = "abt", [MODE_UNDEFINED] = "und", [MODE_SYSTEM] = "usr"};
    return banks[status & MODE_MASK];
}

static bool read_banked(struct attempt *attempt, const char *name, const char *bank,
                        uint64_t *value)
{
    char full[16];
    snprintf(full, sizeof full, "%s_%s", name, bank);
    return attempt_read_register(attempt, full, 4, value);
}

/* 0 if it is not known. */
static uint64_t mode_of(struct attempt *attempt, const struct registers *registers)
{
    uint64_t status = 0;
    if (is_still_live(registers, ARM_MODE))
        attempt_read_register(attempt, "cpsr", 4, &status);
    else
        registers_get(attempt, registers, ARM_MODE, &status);
    return status & MODE_MASK;
}

static uint64_t table_address(struct attempt *attempt)
{
    enum { HIGH_VECTORS = 1 << 13 };
    uint64_t control = 0, base = 0;
    attempt_read_register(attempt, "sctlr", 4, &control);
    if (!attempt_read_register(attempt, "vbar", 4, &base) || base == 0)
        attempt_read_register(attempt, "vbar_s", 4, &base);
    return control & HIGH_VECTORS ? 0xffff0000 : base & ~UINT64_C(0x1f);
}

/* Only from the images: there need be no memory where a table could be. */
static bool read_word(struct attempt *attempt, uint64_t address, bool is_code, uint32_t *word)
{
    const struct arch *arch = attempt->arch;
    uint8_t bytes[4];
    if (!attempt_module(attempt, address) || !attempt_read_code(attempt, address, bytes, 4))
        return false;
    *word = (uint32_t)bytes_to_uint(bytes, 4,
                                    is_code ? arch_code_is_big_endian(arch) : arch->big_endian);
    return true;
}

/* Steps over what leads from a vector to its handler, and over the handler's correction of lr,
 * after which analysis would no longer know that value for the return address. */
static void follow_vector(struct attempt *attempt, const struct frame *frame, struct vector *vector)
{
    uint32_t word;
    for (unsigned steps = 0; steps < 3 && vector->at.isa == ARM_ISA_ARM; steps++) {
        uint64_t address = vector->at.address;
        if ((frame->exact && frame->pc == address) || !read_word(attempt, address, true, &word))
            return;
        if ((word & 0xfffff000) == 0xe59ff000 && /* ldr pc, [pc, #offset] */
            read_word(attempt, address + 8 + (word & 0xfff), false, &word)) {
            vector->at = arch_code_address(attempt->arch, word);
        } else if (word >> 24 == 0xea) { /* b */
            vector->at.address = (uint32_t)(address + 8 + 4 * (uint64_t)sign_extend(word, 24));
        } else if (word >> 8 == 0xe24ee0 && (word & 0xff) <= vector->link_offset) {
            vector->at.address += 4; /* sub lr, lr, #offset */
            vector->link_offset = (uint8_t)(vector->link_offset - (word & 0xff));
        }
    }
}

static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    uint64_t mode = mode_of(attempt, &handler->registers);
    size_t count = 0;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->mode != mode)
            continue;
        vectors[count] = (struct vector){.at.address = table_address(attempt) + kind->place,
                                         .name = kind->name,
                                         .link_offset = kind->link_offset};
        follow_vector(attempt, &handler->frame, &vectors[count++]);
    }
    return count;
}

static void describe(struct attempt *attempt, const struct position *handler, uint64_t mode,
                     const struct vector *vector, struct cause *cause)
{
    /* Ordinary code runs in Supervisor mode too, and handlers of all kinds move to it. */
    if (vector)
        cause_name(cause, vector->name);
    else if (mode == MODE_ABORT)
        cause_name(cause, "abort");
    for (const struct kind *kind = kinds; !vector && kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->mode == mode && mode != MODE_SVC && mode != MODE_ABORT)
            cause_name(cause, kind->name);
    }
    if (vector && mode == MODE_ABORT && is_still_live(&handler->registers, ARM_MODE))
        cause->has_address = attempt_read_register(
            attempt, vector->name == data_abort ? "dfar" : "ifar", 4, &cause->address);
}

static void take_banked(struct attempt *attempt, const char *bank, struct registers *registers,
                        uint8_t slot)
{
    uint64_t value;
    registers_keep(registers, ~SLOT_BIT(slot));
    if (bank && read_banked(attempt, attempt->arch->registers[slot].name, bank, &value))
        registers_set(registers, slot, value);
}

/* An undefined Thumb instruction leaves lr only 2 past it. */
static void mend_pc(struct attempt *attempt, const struct vector *vector,
                    struct registers *interrupted)
{
    uint64_t pc = interrupted->values[ARM_PC];
    if (vector && vector->name == undefined && vector->link_offset == 4 &&
        attempt->arch->stopped_isa(attempt, interrupted) == ARM_ISA_THUMB)
        registers_set(interrupted, ARM_PC, pc + 2);
}

/* A stub that hides the saved status hides the banks too, so one that has an sp is the user's. */
static uint64_t mode_with_stack(struct attempt *attempt)
{
    uint64_t sp;
    if (read_banked(attempt, "sp", bank_of(MODE_SVC), &sp))
        return MODE_SVC;
    return read_banked(attempt, "sp", bank_of(MODE_USER), &sp) ? MODE_SYSTEM : 0;
}

static void switch_banks(struct attempt *attempt, uint64_t from, uint64_t to,
                         struct boundary *boundary)
{
    struct registers *interrupted = &boundary->interrupted;
    take_banked(attempt, bank_of(to), interrupted, ARM_SP);
    take_banked(attempt, bank_of(to), interrupted, ARM_LR);
    if (from == MODE_FIQ)
        registers_keep(interrupted, ~SLOT_RANGE(8, 12));
    const char *bank = bank_of(to ? to : MODE_SVC);
    if (!(interrupted->known & SLOT_BIT(ARM_SP)))
        cause_add(
            &boundary->cause,
            "the stub hides the interrupted mode's registers; use --reg with sp_%s and lr_%s%s",
            bank, bank, to ? "" : ", or sp_usr and lr_usr");
}

static void finish(struct attempt *attempt, const struct position *handler,
                   const struct vector *vector, struct boundary *boundary)
{
    struct registers *interrupted = &boundary->interrupted;
    uint64_t mode = mode_of(attempt, &handler->registers), status = 0;
    describe(attempt, handler, mode, vector, &boundary->cause);
    if (!boundary->crossed)
        return;
    /* `rfe` loads the status. Otherwise it is still in the mode's own register. */
    const char *own = bank_of(mode);
    bool by_rfe = interrupted->in_memory & SLOT_BIT(ARM_CPSR) &&
                  registers_get(attempt, interrupted, ARM_CPSR, &status);
    if (!by_rfe && own)
        read_banked(attempt, "spsr", own, &status);
    registers_keep(interrupted, ~(SLOT_BIT(ARM_CPSR) | SLOT_BIT(ARM_MODE)));
    if (bank_of(status))
        registers_set(interrupted, ARM_CPSR, status);
    uint64_t earlier = bank_of(status) ? status & MODE_MASK : mode_with_stack(attempt);
    if (earlier)
        registers_set(interrupted, ARM_MODE, earlier);
    mend_pc(attempt, vector, interrupted);
    if (!own || bank_of(earlier) != own)
        switch_banks(attempt, mode, earlier, boundary);
    else if (!by_rfe) /* the exception overwrote it */
        registers_keep(interrupted, ~SLOT_BIT(ARM_LR));
}

bool arm_find_trap(struct attempt *attempt, const struct position *position,
                   struct boundary *boundary)
{
    static const struct trap_model model = {
        .resume = ARM_LR, .list_vectors = list_vectors, .finish = finish};
    return handler_find_trap(&model, attempt, position, boundary);
}
