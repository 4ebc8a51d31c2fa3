#include "unwind/tables/dwarf/program.h"

#include "unwind/value_abi.h"

#include <dwarf.h>
#include <string.h>

enum {
    PRIMARY_OPCODE_MASK = 0xc0, /* if these bits are set, the others hold an operand */
    CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
};

struct state {
    /* Hand-written code goes back from an expression to a register without restating the offset,
     * which libgcc allows. So the offset outlives the rule that it was part of. */
    int64_t cfa_offset;
    struct row row;
};

struct machine {
    const struct fde *fde;
    const struct arch *arch;
    struct cursor code;
    uint64_t location, target;
    bool passed_target;
    const char *problem;

    struct state now;
    struct state initial; /* as the CIE left it */
    /* A ring, since some functions remember states that they never restore. */
    struct state remembered[REMEMBERED_STATE_LIMIT];
    size_t next_remembered, remembered_count;
};

static void copy_state(struct state *to, const struct state *from)
{
    to->cfa_offset = from->cfa_offset;
    memcpy(&to->row, &from->row, row_size(&from->row));
}

static uint8_t slot_of(const struct machine *machine, uint64_t column)
{
    if (column == machine->fde->cie.return_column)
        return machine->now.row.return_slot;
    /* gcc tells of a register that has halves by those, and saves the even one first. */
    uint8_t slot = arch_slot_of_dwarf(machine->arch, column);
    return slot != NO_SLOT || column % 2 ? slot : bank_slot_of_column(machine->arch, column);
}

static uint8_t read_slot(struct machine *machine)
{
    return slot_of(machine, cursor_uleb(&machine->code));
}

static int64_t factored(const struct machine *machine, uint64_t value)
{
    return (int64_t)(value * (uint64_t)machine->fde->cie.data_factor);
}

static int64_t read_factored(struct machine *machine)
{
    return factored(machine, cursor_uleb(&machine->code));
}

static int64_t read_signed_factored(struct machine *machine)
{
    return factored(machine, (uint64_t)cursor_sleb(&machine->code));
}

static struct rule read_expression(struct machine *machine, enum rule_kind kind)
{
    uint64_t size = cursor_uleb(&machine->code);
    struct rule rule = {.kind = (uint8_t)kind,
                        .expression_size = (uint32_t)size,
                        .expression = machine->code.bytes + machine->code.offset};
    cursor_skip(&machine->code, size);
    return rule;
}

static void advance(struct machine *machine, uint64_t delta)
{
    uint64_t distance;
    if (__builtin_mul_overflow(delta, machine->fde->cie.code_factor, &distance) ||
        distance > machine->target - machine->location)
        machine->passed_target = true;
    else
        machine->location += distance;
}

static void set_location(struct machine *machine)
{
    const struct fde *fde = machine->fde;
    cursor_skip(&machine->code, fde->cie.segment_size);
    machine->location = pointer_read(&machine->code, fde->cie.address_encoding, &fde->bases);
    machine->passed_target = machine->location > machine->target;
}

static void set_rule(struct machine *machine, uint8_t slot, struct rule rule)
{
    rule.slot = slot;
    row_set(&machine->now.row, rule);
}

static struct rule offset_rule(enum rule_kind kind, int64_t offset)
{
    return (struct rule){.kind = (uint8_t)kind, .offset = offset};
}

static struct rule register_rule(uint8_t base, int64_t offset)
{
    return (struct rule){.kind = RULE_REGISTER_PLUS, .base = base, .offset = offset};
}

static void restore_rule(struct machine *machine, uint8_t slot)
{
    const struct rule *initial = row_find(&machine->initial.row, slot);
    if (initial)
        row_set(&machine->now.row, *initial);
    else
        row_unset(&machine->now.row, slot);
}

static void set_cfa_register(struct machine *machine)
{
    machine->now.row.cfa = register_rule(read_slot(machine), machine->now.cfa_offset);
}

static void set_cfa_offset(struct machine *machine, int64_t offset)
{
    machine->now.cfa_offset = offset;
    if (machine->now.row.cfa.kind == RULE_REGISTER_PLUS)
        machine->now.row.cfa.offset = offset;
}

static void remember_state(struct machine *machine)
{
    copy_state(&machine->remembered[machine->next_remembered++ % REMEMBERED_STATE_LIMIT],
               &machine->now);
    if (machine->remembered_count < REMEMBERED_STATE_LIMIT)
        machine->remembered_count++;
}

static void restore_state(struct machine *machine)
{
    if (machine->remembered_count == 0) {
        machine->problem = "DW_CFA_restore_state finds no remembered state";
        return;
    }
    machine->remembered_count--;
    copy_state(&machine->now,
               &machine->remembered[--machine->next_remembered % REMEMBERED_STATE_LIMIT]);
}

/* SPARC's `save`: the caller's out registers are now the in registers, and its local and in
 * registers belong in the save area at the CFA. */
static void save_window(struct machine *machine)
{
    enum { FIRST_OUT = 8, FIRST_LOCAL = 16, FIRST_IN = 24, WINDOW_END = 32 };
    for (unsigned column = FIRST_OUT; column < FIRST_LOCAL; column++)
        set_rule(machine, slot_of(machine, column),
                 register_rule(slot_of(machine, column + FIRST_IN - FIRST_OUT), 0));
    for (unsigned column = FIRST_LOCAL; column < WINDOW_END; column++)
        set_rule(machine, slot_of(machine, column),
                 offset_rule(RULE_AT_CFA, (column - FIRST_LOCAL) * machine->arch->word_size));
}

/* The run_ functions each take one family of instructions, and give false for any other. */

static bool run_primary(struct machine *machine, uint8_t opcode)
{
    uint8_t operand = opcode & (uint8_t)~PRIMARY_OPCODE_MASK;
    switch (opcode & PRIMARY_OPCODE_MASK) {
    case DW_CFA_advance_loc:
        advance(machine, operand);
        return true;
    case DW_CFA_offset:
        set_rule(machine, slot_of(machine, operand),
                 offset_rule(RULE_AT_CFA, read_factored(machine)));
        return true;
    case DW_CFA_restore:
        restore_rule(machine, slot_of(machine, operand));
        return true;
    default:
        return false;
    }
}

static bool run_location(struct machine *machine, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_set_loc:
        set_location(machine);
        return true;
    case DW_CFA_advance_loc1:
        advance(machine, cursor_u8(&machine->code));
        return true;
    case DW_CFA_advance_loc2:
        advance(machine, cursor_u16(&machine->code));
        return true;
    case DW_CFA_advance_loc4:
        advance(machine, cursor_u32(&machine->code));
        return true;
    case DW_CFA_MIPS_advance_loc8:
        advance(machine, cursor_uint(&machine->code, 8));
        return true;
    default:
        return false;
    }
}

static bool run_cfa(struct machine *machine, uint8_t opcode)
{
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf)
        set_cfa_register(machine);
    switch (opcode) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        set_cfa_offset(machine, (int64_t)cursor_uleb(&machine->code));
        return true;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        set_cfa_offset(machine, read_signed_factored(machine));
        return true;
    case DW_CFA_def_cfa_register:
        set_cfa_register(machine);
        return true;
    case DW_CFA_def_cfa_expression:
        machine->now.row.cfa = read_expression(machine, RULE_EXPRESSION);
        return true;
    default:
        return false;
    }
}

/* The operands that follow the register's number. */
static bool read_rule(struct machine *machine, uint8_t opcode, struct rule *rule)
{
    switch (opcode) {
    case DW_CFA_undefined:
        *rule = (struct rule){.kind = RULE_UNDEFINED};
        return true;
    case DW_CFA_same_value:
        *rule = (struct rule){.kind = RULE_SAME};
        return true;
    case DW_CFA_register:
        *rule = register_rule(read_slot(machine), 0);
        return true;
    case DW_CFA_offset_extended:
        *rule = offset_rule(RULE_AT_CFA, read_factored(machine));
        return true;
    case DW_CFA_offset_extended_sf:
        *rule = offset_rule(RULE_AT_CFA, read_signed_factored(machine));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        *rule = offset_rule(RULE_AT_CFA, factored(machine, -cursor_uleb(&machine->code)));
        return true;
    case DW_CFA_val_offset:
        *rule = offset_rule(RULE_CFA_PLUS, read_factored(machine));
        return true;
    case DW_CFA_val_offset_sf:
        *rule = offset_rule(RULE_CFA_PLUS, read_signed_factored(machine));
        return true;
    case DW_CFA_expression:
        *rule = read_expression(machine, RULE_AT_EXPRESSION);
        return true;
    case DW_CFA_val_expression:
        *rule = read_expression(machine, RULE_EXPRESSION);
        return true;
    default:
        return false;
    }
}

/* It reads an operand before it knows the opcode, so it must be tried last. */
static bool run_register(struct machine *machine, uint8_t opcode)
{
    uint8_t slot = read_slot(machine);
    struct rule rule;
    if (opcode == DW_CFA_restore_extended)
        restore_rule(machine, slot);
    else if (read_rule(machine, opcode, &rule))
        set_rule(machine, slot, rule);
    else
        return false;
    return true;
}

/* It needs no rule, since every return address is stripped whether or not it was signed. */
static bool toggles_signing(enum cfa_vendor_op vendor, uint8_t opcode)
{
    return vendor == CFA_VENDOR_TOGGLE_SIGNED && (opcode == DW_CFA_AARCH64_negate_ra_state ||
                                                  opcode == CFA_AARCH64_NEGATE_RA_STATE_WITH_PC);
}

static bool run_state(struct machine *machine, uint8_t opcode)
{
    enum cfa_vendor_op vendor = machine->arch->cfa_vendor_op;
    if (opcode == DW_CFA_remember_state)
        remember_state(machine);
    else if (opcode == DW_CFA_restore_state)
        restore_state(machine);
    else if (opcode == DW_CFA_GNU_args_size)
        cursor_uleb(&machine->code);
    else if (vendor == CFA_VENDOR_SAVE_WINDOW && opcode == DW_CFA_GNU_window_save)
        save_window(machine);
    else
        return opcode == DW_CFA_nop || toggles_signing(vendor, opcode);
    return true;
}

static void run(struct machine *machine, struct cursor code, uint64_t *offset)
{
    machine->code = code;
    while (cursor_left(&machine->code) && !machine->passed_target && !machine->problem) {
        *offset = machine->code.offset;
        uint8_t opcode = cursor_u8(&machine->code);
        if (!run_primary(machine, opcode) && !run_cfa(machine, opcode) &&
            !run_location(machine, opcode) && !run_state(machine, opcode) &&
            !run_register(machine, opcode))
            machine->problem = "unknown CFA instruction";
        else if (machine->code.failed)
            machine->problem = "a CFA instruction is cut short";
    }
}

/* A CIE may name a column that is no register, or an old number for the link register, as 108 is
 * on PowerPC. It then stands for the place where the return address would be anyway. */
static uint8_t return_slot_of(const struct cie *cie, const struct arch *arch)
{
    uint8_t slot = arch_slot_of_dwarf(arch, cie->return_column);
    if (slot != NO_SLOT)
        return slot;
    return cie->is_signal_frame ? arch->pc : arch_return_slot(arch);
}

const char *program_run(const struct fde *fde, const struct arch *arch, uint64_t address,
                        struct row *row, uint64_t *offset)
{
    struct machine machine; /* too large to clear for every look-up */
    machine.fde = fde;
    machine.arch = arch;
    machine.location = fde->start;
    machine.target = address;
    machine.passed_target = false;
    machine.problem = NULL;
    machine.next_remembered = machine.remembered_count = 0;
    machine.now.cfa_offset = 0;
    row_init(&machine.now.row, NO_SLOT, 0, return_slot_of(&fde->cie, arch));
    machine.now.row.cfa.kind = RULE_UNDEFINED;
    machine.now.row.interrupted = fde->cie.is_signal_frame;
    copy_state(&machine.initial, &machine.now);

    run(&machine, fde->cie.instructions, offset);
    copy_state(&machine.initial, &machine.now);
    run(&machine, fde->instructions, offset);
    memcpy(row, &machine.now.row, row_size(&machine.now.row));
    return machine.problem;
}
