/* Exceptions of the A and R profiles. Each enters a mode, and leaves the pc in that mode's lr. */
#include "arch/arm/modes.h"
#include "arch/handler/recover.h"
#include "arch/table.h"
#include "arch/trap.h"
#include "unwind/faults.h"

enum { STATUS_THUMB = 1 << 5, STATUS_F = 1 << 6, STATUS_I = 1 << 7 };
enum { TRANSLATES = 1, HIGH_VECTORS = 1 << 13 }; /* in SCTLR */

static const struct kind {
    const char *name;
    uint8_t mode, place;
    uint8_t link_offset[2]; /* by which lr is past the pc, for each instruction set */
    uint8_t mask;           /* the bit of the status that keeps it out */
    const char *fault_status, *fault_address;
} kinds[] = {
    {"undefined instruction", MODE_UNDEFINED, 0x04, {4, 2}, 0, NULL, NULL},
    {"supervisor call", MODE_SVC, 0x08, {0, 0}, 0, NULL, NULL},
    {"prefetch abort", MODE_ABORT, 0x0c, {4, 4}, 0, "ifsr", "ifar"},
    {"data abort", MODE_ABORT, 0x10, {8, 8}, 0, "dfsr", "dfar"},
    {"IRQ", MODE_IRQ, 0x18, {4, 4}, STATUS_I, NULL, NULL},
    {"FIQ", MODE_FIQ, 0x1c, {4, 4}, STATUS_F, NULL, NULL},
};

/* 0 if it is not known. */
static uint64_t mode_of(struct attempt *attempt, const struct registers *registers)
{
    uint64_t status = 0;
    if (is_still_live(registers, ARM_MODE))
        attempt_read_register(attempt, "cpsr", 4, &status);
    else
        registers_get(attempt, registers, ARM_MODE, &status);
    return arm_bank_name(status) ? status & MODE_MASK : 0;
}

uint64_t arm_vector_table(struct attempt *attempt)
{
    uint64_t control = 0, base = 0;
    attempt_read_register(attempt, "sctlr", 4, &control);
    if (!attempt_read_register(attempt, "vbar", 4, &base) || base == 0)
        attempt_read_register(attempt, "vbar_s", 4, &base);
    return control & HIGH_VECTORS ? 0xffff0000 : base & ~UINT64_C(0x1f);
}

static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    if (mode_of(attempt, &handler->registers) == MODE_USER)
        return 0;
    uint64_t table = arm_vector_table(attempt);
    /* There need be no memory where a table could be. */
    if (!attempt_module(attempt, table))
        return 0;
    for (unsigned i = 0; i < COUNT_OF(kinds); i++)
        vectors[i] = (struct vector){.at.address = table + kinds[i].place, .number = i};
    return COUNT_OF(kinds);
}

static void begin(const struct position *handler, const struct vector *vector, struct state *state)
{
    uint64_t mode = vector ? kinds[vector->number].mode
                           : mode_of(state->ledger->code.attempt, &handler->registers);
    arm_enter_mode(state, mode ? mode : MODE_SVC);
}

static bool read_system(struct attempt *attempt, const struct position *handler, uint8_t slot,
                        uint64_t *value)
{
    (void)handler;
    return arm_read_banked(attempt, slot, value);
}

/* A stub that hides the saved status hides the banks too, so one that has an sp is the user's. */
static uint64_t mode_with_stack(struct attempt *attempt)
{
    uint64_t sp;
    if (read_word_register(attempt, "sp_svc", &sp))
        return MODE_SVC;
    return read_word_register(attempt, "sp_usr", &sp) ? MODE_SYSTEM : 0;
}

/* `own` is the mode at the route's far end, and `earlier` the interrupted one, or 0. */
static void switch_banks(struct recovery *recovery, uint64_t own, uint64_t earlier,
                         struct boundary *boundary)
{
    struct registers *interrupted = &boundary->interrupted;
    registers_keep(interrupted, ~(SLOT_BIT(ARM_SP) | SLOT_BIT(ARM_LR)));
    if (earlier) {
        registers_set(interrupted, ARM_MODE, earlier);
        recover_into(recovery, arm_banked_slot(own, earlier, BANKED_SP), interrupted, ARM_SP);
        uint8_t link = arm_banked_slot(own, earlier, BANKED_LR);
        const struct sum *last = recovery->state->registers;
        /* An exception that stays in its mode has overwritten lr. */
        if (link != ARM_LR || (!recovery->vector && last[ARM_LR].term != last[ARM_PC].term))
            recover_into(recovery, link, interrupted, ARM_LR);
    }
    if ((own == MODE_FIQ) != (earlier == MODE_FIQ))
        registers_keep(interrupted, ~SLOT_RANGE(8, 12));
    const char *bank = arm_bank_name(earlier ? earlier : MODE_SVC);
    if (!(interrupted->known & SLOT_BIT(ARM_SP)))
        cause_add(
            &boundary->cause,
            "the stub hides the interrupted mode's registers; use --reg with sp_%s and lr_%s%s",
            bank, bank, earlier ? "" : ", or sp_usr and lr_usr");
}

/* Ordinary code runs in Supervisor mode too, and handlers of all kinds move to it. */
static void name_by_mode(uint64_t mode, struct cause *cause)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->mode == mode && mode != MODE_SVC)
            cause_name(cause, mode == MODE_ABORT ? "abort" : kind->name);
    }
}

/* Where vectors share their code, one is unlikely whose fault has never come, or whose lr that code
 * would correct wrongly. */
static void take_vector(struct recovery *recovery, const struct kind *kind, bool is_thumb,
                        struct proposal *proposal)
{
    struct boundary *boundary = &proposal->boundary;
    struct attempt *attempt = recovery->attempt;
    uint8_t offset = kind->link_offset[is_thumb];
    uint64_t status, *pc = &boundary->interrupted.values[ARM_PC];
    boundary->crossed = recover_pc(recovery, ARM_LR, &boundary->interrupted);
    *pc = (uint32_t)(*pc - offset);
    proposal->likeness = (uint32_t)(recovery->correction + offset) == 0;
    if (kind->fault_status && read_word_register(attempt, kind->fault_status, &status) &&
        status == 0)
        proposal->likeness -= 2;
    cause_name(&boundary->cause, kind->name);
    boundary->cause.has_address =
        kind->fault_address && is_still_live(&recovery->handler->registers, ARM_MODE) &&
        read_word_register(attempt, kind->fault_address, &boundary->cause.address);
}

static bool follows_supervisor_call(struct attempt *attempt, uint64_t pc)
{
    uint8_t bytes[4];
    if (!attempt_has_code_at(attempt, pc - 4) || !attempt_read_code(attempt, pc - 4, bytes, 4))
        return true;
    bool big_endian = arch_code_is_big_endian(attempt->arch);
    return (bytes[big_endian ? 0 : 3] & 0xf) == 0xf || bytes[big_endian ? 2 : 3] == 0xdf;
}

/* A status that is also the link lies in a frame that has been filled with one word. */
static bool go_together(uint64_t pc, uint64_t status)
{
    enum { LARGEST_OFFSET = 8, CONDITIONS = 0x0600fc00 };
    return status - pc + LARGEST_OFFSET > 2 * (uint64_t)LARGEST_OFFSET &&
           (status & STATUS_THUMB || (pc % 4 == 0 && !(status & CONDITIONS)));
}

static bool propose(struct recovery *recovery, struct proposal *proposal)
{
    struct boundary *boundary = &proposal->boundary;
    struct registers *interrupted = &boundary->interrupted;
    const struct kind *kind = recovery->vector ? &kinds[recovery->vector->number] : NULL;
    uint64_t last = recovery->state->registers[ARM_MODE].addend, own = kind ? kind->mode : last;
    uint64_t now = mode_of(recovery->attempt, &recovery->handler->registers);
    if (kind && now && now != last)
        return false;
    bool has_status = recover_into(
        recovery, kind ? arm_banked_slot(own, own, BANKED_SPSR) : ARM_CPSR, interrupted, ARM_CPSR);
    uint64_t status = has_status ? interrupted->values[ARM_CPSR] : 0;
    if (has_status && (!arm_bank_name(status) || (kind && status & kind->mask)))
        return false;
    if (kind) {
        take_vector(recovery, kind, status & STATUS_THUMB, proposal);
    } else {
        name_by_mode(own, &boundary->cause);
        boundary->crossed = recover_pc(recovery, ARM_LR, interrupted);
    }
    /* Ordinary code runs in that mode too, with a link that some call has left. */
    if (kind && own == MODE_SVC && boundary->crossed &&
        !follows_supervisor_call(recovery->attempt, interrupted->values[ARM_PC]))
        return false;
    if (boundary->crossed)
        switch_banks(recovery, own,
                     has_status ? status & MODE_MASK : mode_with_stack(recovery->attempt),
                     boundary);
    return !has_status || !boundary->crossed || go_together(interrupted->values[ARM_PC], status);
}

bool arm_find_trap(struct attempt *attempt, const struct position *position,
                   struct boundary *boundary)
{
    static const struct trap_model model = {.general = SLOT_RANGE(0, ARM_LR),
                                            .list_vectors = list_vectors,
                                            .begin = begin,
                                            .amend = arm_amend,
                                            .read_system = read_system,
                                            .propose = propose};
    return handler_find_trap(&model, attempt, position, boundary);
}

static void add_fault_vectors(uint64_t table, struct fault_entries *entries)
{
    for (size_t i = COUNT_OF(kinds); i-- > 0;) {
        if (kinds[i].mode == MODE_ABORT || kinds[i].mode == MODE_UNDEFINED)
            fault_entries_add(entries, ENTRY_HANDLER,
                              (struct code_address){.address = table + kinds[i].place});
    }
}

static void list_faults(struct attempt *attempt, struct fault_entries *entries)
{
    uint64_t control;
    if (!attempt_read_register(attempt, "sctlr", 4, &control))
        return;
    entries->shows_vectors = true;
    entries->is_paged |= control & TRANSLATES && control & HIGH_VECTORS;
    add_fault_vectors(arm_vector_table(attempt), entries);
}

/* mcr p15, 0, rN, c12, c0, 0 */
static bool moves_vectors(uint32_t word, struct code_address *next)
{
    next->isa = (word & 0x0fffffff) == 0x0f10ee0c ? ARM_ISA_THUMB : ARM_ISA_ARM;
    return next->isa || ((word & 0xffff0fff) == 0xee0c0f10 && next->address % 4 == 0);
}

/* An image often begins with its table: a jump or a load of pc for each vector. */
static void foresee_faults(struct attempt *attempt, const struct module *module,
                           struct fault_entries *entries)
{
    const struct arch *arch = attempt->arch;
    struct span table = contents_bytes_at(module->contents, module->contents->entry);
    bool is_table = table.size >= 32 && module->contents->entry % 32 == 0;
    for (size_t i = 0; is_table && i < COUNT_OF(kinds); i++) {
        uint64_t word =
            bytes_to_uint(table.bytes + kinds[i].place, 4, arch_code_is_big_endian(arch));
        is_table = word >> 24 == 0xea || word >> 12 == 0xe59ff;
    }
    if (is_table)
        add_fault_vectors(arch_wrap(arch, module->contents->entry + module->bias), entries);
    fault_entries_add_moves(entries, arch, module, moves_vectors);
}

static bool is_fault(struct attempt *attempt, uint64_t pc)
{
    uint64_t status = 0;
    (void)pc;
    attempt_read_register(attempt, "cpsr", 4, &status);
    return (status & MODE_MASK) == MODE_ABORT || (status & MODE_MASK) == MODE_UNDEFINED;
}

/* cps, msr of the control bits, or a return to the next instruction */
static bool changes_mode(uint32_t word, uint32_t previous)
{
    return (word & 0xfff3fe20) == 0xf1020000 || (word & 0xfdf1f000) == 0xe121f000 ||
           (word == 0xe1b0f00e && previous == 0xe1a0e00f);
}

/* Many entries go straight to the mode that was interrupted, and so bring its sp and lr in view. */
static bool find_better_stop(struct attempt *attempt, uint64_t pc, struct code_address *better)
{
    enum { ENTRY_LIMIT = 32 };
    const struct arch *arch = attempt->arch;
    uint8_t bytes[4];
    uint32_t word = 0;
    if (mode_with_stack(attempt))
        return false;
    for (unsigned i = 0; i < ENTRY_LIMIT && pc % 4 == 0 && attempt_read_code(attempt, pc, bytes, 4);
         i++) {
        struct instruction instruction;
        uint32_t previous = word;
        word = (uint32_t)bytes_to_uint(bytes, 4, arch_code_is_big_endian(arch));
        instruction_decode(arch, (struct span){bytes, 4, pc}, ARM_ISA_ARM, 0, &instruction);
        *better = (struct code_address){.address = pc + 4};
        if (changes_mode(word, previous))
            return true;
        if (word >> 12 == 0xe59ff &&
            attempt_read(attempt, pc + 8 + (word & 0xfff), bytes, 4, MEMORY_OTHER))
            pc = bytes_to_uint(bytes, 4, arch->big_endian);
        else if (instruction.flow == FLOW_JUMP && !instruction.conditional)
            pc = instruction.target;
        else if (instruction.flow == FLOW_NEXT)
            pc += 4;
        else
            return false;
    }
    return false;
}

const struct fault_model arm_faults = {.list = list_faults,
                                       .foresee = foresee_faults,
                                       .is_fault = is_fault,
                                       .find_better_stop = find_better_stop};
