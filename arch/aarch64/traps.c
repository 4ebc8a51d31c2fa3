/* The processor saves nothing on the stack: it sets ELR, SPSR, ESR and FAR, and jumps to one of 16
 * vectors. */
#include "arch/aarch64/traps.h"

#include "arch/aarch64/decode.h"
#include "arch/handler/recover.h"
#include "arch/table.h"
#include "unwind/faults.h"

#include <string.h>

enum { PSTATE_OWN_SP = 1, PSTATE_RESERVED = 2, PSTATE_AARCH32 = 1 << 4 };
enum { PSTATE_F = 1 << 6, PSTATE_I = 1 << 7, PSTATE_A = 1 << 8 };

/* A table has a vector for each kind in each of these groups, by where the exception came from. */
enum group { FROM_SP_EL0, FROM_OWN_SP, FROM_BELOW, FROM_AARCH32, GROUP_COUNT };
enum { VECTOR_COUNT = GROUP_COUNT * KIND_COUNT, VECTOR_SIZE = 128 };
enum { TABLE_SIZE = VECTOR_COUNT * VECTOR_SIZE };

/* How many tables' lengths the entry code may lie behind a table that is known by its name. */
enum { NEARBY_TABLES = 4 };

/* Systems keep the address of each processor's variables in a thread register. */
enum { OWN_THREAD = A64_SPSEL + 1, USER_THREAD, READ_ONLY_THREAD };

static const struct level {
    const char *vbar, *elr, *spsr, *esr, *far, *sp, *tpidr;
} levels[] = {
    {.sp = "sp_el0", .tpidr = "tpidr_el0"},
    {"vbar_el1 vbar", "elr_el1", "spsr_el1", "esr_el1", "far_el1", "sp_el1", "tpidr_el1"},
    {"vbar_el2", "elr_el2", "spsr_el2", "esr_el2", "far_el2", "sp_el2", "tpidr_el2"},
    {"vbar_el3", "elr_el3", "spsr_el3", "esr_el3", "far_el3", "sp_el3", "tpidr_el3"},
};

static const struct level *level_of(uint64_t pstate)
{
    return pstate & PSTATE_AARCH32 ? levels : &levels[pstate >> 2 & 3];
}

/* Of the processor as it stands. */
static uint64_t read_pstate(struct attempt *attempt)
{
    uint64_t pstate = 0;
    attempt_read_register(attempt, "cpsr", 4, &pstate);
    return pstate;
}

static bool is_innermost(const struct position *handler)
{
    return is_still_live(&handler->registers, A64_ELR);
}

static bool is_named_as_table(struct code *code, uint64_t address)
{
    uint64_t start;
    const struct symbol *symbol =
        code_contains(code, address) ? code_symbol(code, address, &start) : NULL;
    return symbol && start == address && strstr(symbol->name, "vector");
}

static size_t list_table(uint64_t table, struct vector *vectors)
{
    for (unsigned i = 0; i < VECTOR_COUNT; i++)
        vectors[i] = (struct vector){.at.address = table + (uint64_t)i * VECTOR_SIZE, .number = i};
    return VECTOR_COUNT;
}

/* Few stubs show VBAR, and Linux may point it at a trampoline. It is 0 until it is first set. */
static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    const struct level *level = level_of(read_pstate(attempt));
    struct code code = code_around(attempt, &handler->frame);
    uint64_t base = 0;
    size_t count = 0;
    if (level == levels)
        return 0;
    if (read_word_register(attempt, level->vbar, &base) && base != 0)
        count = list_table(base, vectors);
    for (uint64_t i = 0; i < NEARBY_TABLES; i++) {
        uint64_t table = (handler->frame.pc / TABLE_SIZE - i) * TABLE_SIZE;
        if ((table != base || base == 0) && is_named_as_table(&code, table))
            count += list_table(table, vectors + count);
    }
    return count;
}

static uint8_t hidden_sp(bool uses_own)
{
    return uses_own ? A64_SP_EL0 : A64_SP_OWN;
}

static void begin(const struct position *handler, const struct vector *vector, struct state *state)
{
    bool uses_own = vector || !is_innermost(handler) ||
                    read_pstate(state->ledger->code.attempt) & PSTATE_OWN_SP;
    state->registers[A64_SPSEL] = sum_of_number(uses_own);
}

static uint8_t thread_register(uint32_t word)
{
    switch (word & 0xffdfffe0) { /* of mrs and msr */
    case 0xd518d080:
    case 0xd51cd040:
    case 0xd51ed040:
        return OWN_THREAD;
    case 0xd51bd040:
        return USER_THREAD;
    case 0xd51bd060:
        return READ_ONLY_THREAD;
    default:
        return NO_SLOT;
    }
}

static void amend(const struct state *state, uint32_t word, uint8_t isa,
                  struct instruction *instruction)
{
    (void)isa;
    bool uses_own = state->registers[A64_SPSEL].addend;
    if (instruction->flow == FLOW_TRAP_RETURN) {
        emit_add(instruction, A64_PC, A64_ELR, 0);
    } else if ((word & 0xfffffeff) == 0xd50040bf) { /* msr spsel, #bit */
        instruction->clobbers = 0;
        emit_add(instruction, hidden_sp(!uses_own), A64_SP, 0);
        emit_add(instruction, A64_SP, hidden_sp(!bit_at(word, 8)), 0);
        emit_constant(instruction, A64_SPSEL, bit_at(word, 8));
    } else if (thread_register(word) != NO_SLOT) {
        uint8_t general = a64_register(word, 0), system = thread_register(word);
        instruction->clobbers = 0;
        emit_add(instruction, bit_at(word, 21) ? general : system,
                 bit_at(word, 21) ? system : general, 0);
    }
}

static bool read_system(struct attempt *attempt, const struct position *handler, uint8_t slot,
                        uint64_t *value)
{
    const struct level *level = level_of(read_pstate(attempt));
    const char *const names[] = {level->elr,    level->spsr,  level->esr, level->far,
                                 levels->sp,    level->sp,    NULL,       level->tpidr,
                                 levels->tpidr, "tpidrro_el0"};
    size_t index = (size_t)slot - A64_ELR;
    return index < COUNT_OF(names) && names[index] && level != levels &&
           (is_innermost(handler) || slot == A64_SP_EL0 || slot >= OWN_THREAD) &&
           read_word_register(attempt, names[index], value);
}

static bool fits_group(enum group group, uint64_t pstate, const struct level *level)
{
    if (group == FROM_AARCH32 || pstate & PSTATE_AARCH32)
        return group == FROM_AARCH32 && pstate & PSTATE_AARCH32;
    if (group == FROM_BELOW)
        return level_of(pstate) < level;
    return level_of(pstate) != levels && (group == FROM_OWN_SP) == (pstate & PSTATE_OWN_SP);
}

static bool is_possible(const struct vector *vector, uint64_t pstate, const struct level *level)
{
    if (vector && !fits_group(vector->number / KIND_COUNT, pstate, level))
        return false;
    return pstate & PSTATE_AARCH32 ||
           (!(pstate & PSTATE_RESERVED) && level_of(pstate) <= level && pstate >> 40 == 0 &&
            (level_of(pstate) != levels || !(pstate & PSTATE_OWN_SP)));
}

/* Masks do not hold against a higher level. */
static unsigned masked_kinds(uint64_t pstate, const struct level *level)
{
    if (level_of(pstate) != level && level != &levels[1])
        return 0;
    return (pstate & PSTATE_I ? 1u << KIND_IRQ : 0) | (pstate & PSTATE_F ? 1u << KIND_FIQ : 0) |
           (pstate & PSTATE_A ? 1u << KIND_SERROR : 0);
}

/* False if no such exception has come yet. */
static bool describe(struct recovery *recovery, const struct level *level,
                     struct proposal *proposal)
{
    const struct registers *interrupted = &proposal->boundary.interrupted;
    const struct vector *vector = recovery->vector;
    unsigned kinds = vector ? 1u << vector->number % KIND_COUNT : (1u << KIND_COUNT) - 1;
    unsigned masked =
        a64_knows(interrupted, A64_CPSR) ? masked_kinds(interrupted->values[A64_CPSR], level) : 0;
    /* Any later exception, even one that has returned, has left another address in ELR. */
    bool was_last = a64_knows(interrupted, A64_PC) && !recovery->is_pc_disputed;
    struct registers entry = {0};
    for (uint8_t slot = A64_ESR; kinds & 1u << KIND_SYNCHRONOUS && slot <= A64_FAR; slot++) {
        if (recover_into(recovery, slot, &entry, slot) && recovery->was_live && !was_last)
            registers_keep(&entry, ~SLOT_BIT(slot));
    }
    /* No synchronous exception leaves a syndrome of 0. */
    bool has_come = !a64_knows(&entry, A64_ESR) || entry.values[A64_ESR] != 0;
    proposal->likeness = kinds & ~masked && has_come;
    a64_describe_trap(kinds & ~masked ? kinds & ~masked : kinds, &entry, &proposal->boundary.cause);
    return !a64_knows(interrupted, A64_PC) || interrupted->values[A64_PC] != 0 ||
           (kinds & 1u << KIND_SYNCHRONOUS && has_come);
}

/* The handler's stack is that of the interrupted code only if both use this level's own. */
static void choose_stack(struct recovery *recovery, uint64_t pstate, const struct level *level,
                         struct registers *interrupted)
{
    bool uses_own = recovery->vector || recovery->state->registers[A64_SPSEL].addend;
    bool used_own = pstate & PSTATE_OWN_SP;
    uint64_t sp;
    if (used_own && is_innermost(recovery->handler) && level_of(pstate) != level) {
        registers_keep(interrupted, ~SLOT_BIT(A64_SP));
        if (read_word_register(recovery->attempt, level_of(pstate)->sp, &sp))
            registers_set(interrupted, A64_SP, sp);
    } else if (used_own != uses_own) {
        recover_into(recovery, hidden_sp(uses_own), interrupted, A64_SP);
    }
}

static bool propose(struct recovery *recovery, struct proposal *proposal)
{
    struct boundary *boundary = &proposal->boundary;
    struct registers *interrupted = &boundary->interrupted;
    uint64_t now = read_pstate(recovery->attempt);
    const struct level *level = level_of(now);
    bool has_pc = recover_pc(recovery, A64_ELR, interrupted);
    /* Once interrupts are let in again, nothing shows whether one has come and gone. */
    if (recovery->was_live && !(now & PSTATE_I))
        boundary->basis = BASIS_WEAK;
    bool has_status = recover_into(recovery, A64_SPSR, interrupted, A64_CPSR);
    uint64_t pstate = interrupted->values[A64_CPSR];
    if (level == levels || (has_status && !is_possible(recovery->vector, pstate, level)) ||
        !describe(recovery, level, proposal))
        return false;
    if (!has_pc) {
        ending_set(&boundary->end, END_MISSING_REGISTER,
                   "the handler has not saved ELR where it can be found, and %s",
                   is_innermost(recovery->handler) ? "the stub does not show that register"
                                                   : "a later exception may have overwritten it");
    } else if (has_status && pstate & PSTATE_AARCH32) {
        ending_set(&boundary->end, END_NO_UNWIND_INFO,
                   "the exception came from 32-bit code, in user space or a guest");
    } else {
        boundary->crossed = true;
        if (has_status)
            choose_stack(recovery, pstate, level, interrupted);
        else /* the stack may be another one */
            lower_basis(boundary, BASIS_PLAUSIBLE);
    }
    return true;
}

bool aarch64_find_trap(struct attempt *attempt, const struct position *position,
                       struct boundary *boundary)
{
    static const struct trap_model model = {.general = SLOT_RANGE(0, A64_SP),
                                            .list_vectors = list_vectors,
                                            .begin = begin,
                                            .amend = amend,
                                            .read_system = read_system,
                                            .propose = propose};
    return handler_find_trap(&model, attempt, position, boundary);
}

static void add_fault_vectors(uint64_t table, struct fault_entries *entries)
{
    static const unsigned numbers[] = {FROM_OWN_SP * KIND_COUNT, FROM_SP_EL0 * KIND_COUNT,
                                       FROM_BELOW * KIND_COUNT,
                                       FROM_OWN_SP * KIND_COUNT + KIND_SERROR};
    entries->is_paged |= table >> 63;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        fault_entries_add(
            entries, ENTRY_HANDLER,
            (struct code_address){.address = table + (uint64_t)numbers[i] * VECTOR_SIZE});
}

/* A fault before the vectors are set goes to those at 0. */
static void list_faults(struct attempt *attempt, struct fault_entries *entries)
{
    const struct level *own = level_of(read_pstate(attempt));
    uint64_t table;
    for (const struct level *level = &levels[1]; level < levels + COUNT_OF(levels); level++) {
        if (!read_word_register(attempt, level->vbar, &table))
            continue;
        entries->shows_vectors = true;
        if (table || level == own)
            add_fault_vectors(table, entries);
    }
}

/* msr vbar_elN */
static bool moves_vectors(uint32_t word, struct code_address *next)
{
    (void)next;
    return word >> 5 == 0xd518c000 >> 5 || word >> 5 == 0xd51cc000 >> 5 ||
           word >> 5 == 0xd51ec000 >> 5;
}

static void foresee_faults(struct attempt *attempt, const struct module *module,
                           struct fault_entries *entries)
{
    const struct contents *contents =
        entries->shows_vectors ? NULL : attempt_contents(attempt, module, PART_SYMBOLS);
    for (size_t i = 0; contents && i < contents->symbol_count; i++) {
        uint64_t address = contents->symbols[i].address + module->bias;
        if (address % TABLE_SIZE == 0 && strstr(contents->symbols[i].name, "vector"))
            add_fault_vectors(address, entries);
    }
    fault_entries_add_moves(entries, attempt->arch, module, moves_vectors);
}

static bool is_fault(struct attempt *attempt, uint64_t pc)
{
    const struct level *level = level_of(read_pstate(attempt));
    uint64_t table, syndrome;
    return level != levels &&
           (!read_word_register(attempt, level->vbar, &table) || pc - table < TABLE_SIZE) &&
           read_word_register(attempt, level->esr, &syndrome) && a64_is_fault((uint32_t)syndrome);
}

const struct fault_model aarch64_faults = {
    .list = list_faults, .foresee = foresee_faults, .is_fault = is_fault};
