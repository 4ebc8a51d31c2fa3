/* Machine and supervisor traps. */
#include "arch/handler/recover.h"
#include "arch/riscv/riscv.h"
#include "arch/table.h"
#include "arch/trap.h"
#include "unwind/faults.h"

#include <inttypes.h>

struct level {
    const char *epc, *scratch, *cause, *value, *vector;
};

static const struct level machine = {"mepc", "mscratch", "mcause", "mtval mbadaddr", "mtvec"},
                          supervisor = {"sepc", "sscratch", "scause", "stval", "stvec"};

static const struct level *level_of(struct attempt *attempt)
{
    enum { SUPERVISOR = 1 };
    uint64_t privilege;
    return attempt_read_register(attempt, "priv", 1, &privilege) && (privilege & 3) == SUPERVISOR
               ? &supervisor
               : &machine;
}

static uint64_t interrupt_bit(const struct attempt *attempt)
{
    return UINT64_C(1) << (8 * attempt->arch->word_size - 1);
}

/* A CLIC keeps other state above the code. */
static uint64_t code_of(uint64_t cause)
{
    return cause & 0xfff;
}

static bool read_system(struct attempt *attempt, const struct position *handler, uint8_t slot,
                        uint64_t *value)
{
    const struct level *level = level_of(attempt);
    return (slot == RISCV_EPC || slot == RISCV_SCRATCH) &&
           is_still_live(&handler->registers, slot) &&
           read_word_register(attempt, slot == RISCV_EPC ? level->epc : level->scratch, value);
}

/* A vector's number is that of its interrupt, or 0 for the one that takes all else. */
static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    enum { VECTORED = 1, STANDARD_INTERRUPTS = 16 };
    const struct level *level = level_of(attempt);
    uint64_t base = 0, cause = 0, epc = 0;
    (void)handler;
    bool known = read_word_register(attempt, level->vector, &base);
    read_word_register(attempt, level->cause, &cause);
    read_word_register(attempt, level->epc, &epc);
    if (!known || (cause | epc) == 0) /* no trap has come yet */
        return 0;
    size_t count = (base & 3) == VECTORED ? STANDARD_INTERRUPTS : 1;
    if (count > 1 && cause & interrupt_bit(attempt) && code_of(cause) >= count)
        count = code_of(cause) < VECTOR_LIMIT ? code_of(cause) + 1 : VECTOR_LIMIT;
    for (unsigned i = 0; i < count; i++)
        vectors[i] =
            (struct vector){.at.address = (base & ~UINT64_C(3)) + UINT64_C(4) * i, .number = i};
    return count;
}

static void name_interrupt(uint64_t code, struct cause *cause)
{
    static const char *const names[] = {
        [1] = "supervisor software interrupt", [3] = "machine software interrupt",
        [5] = "supervisor timer interrupt",    [7] = "machine timer interrupt",
        [9] = "supervisor external interrupt", [11] = "machine external interrupt",
    };
    bool is_named = code < COUNT_OF(names) && names[code];
    cause_name(cause, is_named ? names[code] : "interrupt");
    if (!is_named)
        cause_add(cause, "number %" PRIu64, code);
}

/* Gives whether the trap's value is an address. */
static bool name_exception(uint64_t code, struct cause *cause)
{
    static const struct {
        const char *name;
        bool has_address;
    } kinds[] = {
        {"instruction address misaligned", true}, {"instruction access fault", true},
        {"illegal instruction", false},           {"breakpoint", false},
        {"load address misaligned", true},        {"load access fault", true},
        {"store address misaligned", true},       {"store access fault", true},
        {"environment call from U-mode", false},  {"environment call from S-mode", false},
        {"environment call from VS-mode", false}, {"environment call from M-mode", false},
        {"instruction page fault", true},         {"load page fault", true},
        [15] = {"store page fault", true},
    };
    if (code >= COUNT_OF(kinds) || !kinds[code].name) {
        cause_add(cause, "number %" PRIu64, code);
        return false;
    }
    cause_name(cause, kinds[code].name);
    return kinds[code].has_address;
}

/* A handler that lets other traps in may have had its cause overwritten by one that is over. */
static bool read_cause(struct recovery *recovery, uint64_t *cause)
{
    return is_still_live(&recovery->handler->registers, RISCV_EPC) && !recovery->is_pc_disputed &&
           read_word_register(recovery->attempt, level_of(recovery->attempt)->cause, cause);
}

static bool propose(struct recovery *recovery, struct proposal *proposal)
{
    struct attempt *attempt = recovery->attempt;
    struct boundary *boundary = &proposal->boundary;
    uint64_t cause, number = recovery->vector ? recovery->vector->number : 0;
    boundary->crossed = recover_pc(recovery, RISCV_EPC, &boundary->interrupted);
    if (!read_cause(recovery, &cause)) {
        if (number)
            name_interrupt(number, &boundary->cause);
    } else if (cause & interrupt_bit(attempt)) {
        name_interrupt(code_of(cause), &boundary->cause);
        proposal->likeness = number == code_of(cause);
    } else {
        boundary->cause.has_address =
            name_exception(code_of(cause), &boundary->cause) &&
            read_word_register(attempt, level_of(attempt)->value, &boundary->cause.address);
        proposal->likeness = number == 0;
    }
    return boundary->interrupted.values[RISCV_PC] % 2 == 0;
}

bool riscv_find_trap(struct attempt *attempt, const struct position *position,
                     struct boundary *boundary)
{
    static const struct trap_model model = {.general = SLOT_RANGE(RISCV_RA, RISCV_PC - 1),
                                            .list_vectors = list_vectors,
                                            .read_system = read_system,
                                            .propose = propose};
    return handler_find_trap(&model, attempt, position, boundary);
}

/* All exceptions come to the base. 0 if it is not known. */
static uint64_t base_of(struct attempt *attempt, const struct level *level)
{
    uint64_t base = 0;
    read_word_register(attempt, level->vector, &base);
    return base & ~UINT64_C(3);
}

static void list_faults(struct attempt *attempt, struct fault_entries *entries)
{
    uint64_t lower = base_of(attempt, &supervisor), value;
    if (!read_word_register(attempt, machine.vector, &value))
        return;
    entries->shows_vectors = true;
    entries->is_paged |=
        lower & interrupt_bit(attempt) && read_word_register(attempt, "satp", &value) && value;
    if (lower)
        fault_entries_add(entries, ENTRY_HANDLER, (struct code_address){.address = lower});
    fault_entries_add(entries, ENTRY_HANDLER,
                      (struct code_address){.address = base_of(attempt, &machine)});
}

/* csrrw of mtvec or stvec */
static bool moves_vectors(uint32_t word, struct code_address *next)
{
    (void)next;
    return (word & 0xdff0707f) == 0x10501073;
}

static void foresee_faults(struct attempt *attempt, const struct module *module,
                           struct fault_entries *entries)
{
    fault_entries_add_moves(entries, attempt->arch, module, moves_vectors);
}

/* Firmware emulates some of a supervisor's instructions, and hands its true faults on. */
static bool is_for_supervisor(struct attempt *attempt)
{
    enum { FROM_MACHINE = 3 << 11 };
    uint64_t status;
    return base_of(attempt, &supervisor) && read_word_register(attempt, "mstatus", &status) &&
           (status & FROM_MACHINE) != FROM_MACHINE;
}

static bool is_fault(struct attempt *attempt, uint64_t pc)
{
    enum { FIRST_CALL = 8, LAST_CALL = 11 };
    const struct level *level = level_of(attempt);
    uint64_t cause = 0, epc = 0;
    read_word_register(attempt, level->cause, &cause);
    read_word_register(attempt, level->epc, &epc);
    return pc == base_of(attempt, level) && (cause | epc) != 0 &&
           !(cause & interrupt_bit(attempt)) &&
           (code_of(cause) < FIRST_CALL || code_of(cause) > LAST_CALL) &&
           (level != &machine || !is_for_supervisor(attempt));
}

const struct fault_model riscv_faults = {
    .list = list_faults, .foresee = foresee_faults, .is_fault = is_fault};
