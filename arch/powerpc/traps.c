/* Exceptions that leave their pc in SRR0. */
#include "arch/handler/recover.h"
#include "arch/powerpc/linux.h"
#include "arch/powerpc/powerpc.h"
#include "arch/table.h"
#include "arch/trap.h"
#include "unwind/faults.h"

enum { MSR_TRANSLATES = 1 << 5, MSR_PREFIX = 1 << 6, MSR_USER = 1 << 14, MSR_EXTERNAL = 1 << 15 };

/* The slots from PPC_SRR0 on. Entry code frees its first registers by moving them to SPRGs. */
static const struct special {
    uint16_t number;
    const char *name;
} specials[] = {{26, "srr0"},   {27, "srr1"},   {272, "sprg0"},
                {273, "sprg1"}, {274, "sprg2"}, {275, "sprg3"}};
enum { PPC_SRR1 = PPC_SRR0 + 1 };

/* Book E puts each where a register says; the classic cores have fixed places. */
static const struct kind {
    const char *name, *offset_register;
    uint16_t fixed_offset;
    enum { FAULT, HAS_ADDRESS, PLAIN, MASKABLE } form; /* the first two are faults */
} kinds[] = {
    {"data storage", "ivor2", 0x300, HAS_ADDRESS},
    {"instruction storage", "ivor3", 0x400, FAULT},
    {"external interrupt", "ivor4", 0x500, MASKABLE},
    {"alignment", "ivor5", 0x600, HAS_ADDRESS},
    {"program", "ivor6", 0x700, FAULT},
    {"floating-point unavailable", "ivor7", 0x800, PLAIN},
    {"system call", "ivor8", 0xc00, PLAIN},
    {"decrementer", "ivor10", 0x900, MASKABLE},
    {"fixed-interval timer", "ivor11", 0, MASKABLE},
    {"data TLB error", "ivor13", 0, HAS_ADDRESS},
    {"instruction TLB error", "ivor14", 0, FAULT},
};

static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    uint64_t msr, prefix;
    size_t count = 0;
    (void)handler;
    if (!read_word_register(attempt, "msr", &msr))
        return 0;
    bool is_book_e = read_word_register(attempt, "ivpr", &prefix);
    if (!is_book_e)
        prefix = attempt->arch->word_size == 4 && msr & MSR_PREFIX ? 0xfff00000 : 0;
    for (unsigned i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t offset = kinds[i].fixed_offset;
        if ((!is_book_e || read_word_register(attempt, kinds[i].offset_register, &offset)) &&
            offset != 0)
            vectors[count++] = (struct vector){
                .at.address = (prefix & ~UINT64_C(0xffff)) | (offset & 0xfff0), .number = i};
    }
    return count;
}

static void amend(const struct state *state, uint32_t word, uint8_t isa,
                  struct instruction *instruction)
{
    enum { MFSPR = 0x7c0002a6, TO_SPECIAL = 0x100 };
    (void)state, (void)isa;
    uint8_t general = (uint8_t)bit_field(word, 25, 21);
    uint32_t number = bit_field(word, 15, 11) << 5 | bit_field(word, 20, 16);
    for (uint8_t i = 0; (word & 0xfc0006ff) == MFSPR && i < COUNT_OF(specials); i++) {
        if (specials[i].number != number)
            continue;
        uint8_t special = PPC_SRR0 + i;
        instruction->clobbers = instruction->effect_count = 0;
        emit_add(instruction, word & TO_SPECIAL ? special : general,
                 word & TO_SPECIAL ? general : special, 0);
    }
}

static bool read_system(struct attempt *attempt, const struct position *handler, uint8_t slot,
                        uint64_t *value)
{
    unsigned index = (unsigned)slot - PPC_SRR0;
    return index < COUNT_OF(specials) && is_still_live(&handler->registers, PPC_SRR0) &&
           read_word_register(attempt, specials[index].name, value);
}

static bool propose(struct recovery *recovery, struct proposal *proposal)
{
    struct boundary *boundary = &proposal->boundary;
    struct registers *interrupted = &boundary->interrupted;
    const struct kind *kind = recovery->vector ? &kinds[recovery->vector->number] : NULL;
    boundary->crossed = recover_pc(recovery, PPC_SRR0, interrupted);
    bool has_status = boundary->crossed && recover_into(recovery, PPC_SRR1, interrupted, PPC_MSR);
    if (kind) {
        cause_name(&boundary->cause, kind->name);
        boundary->cause.has_address =
            kind->form == HAS_ADDRESS && is_still_live(&recovery->handler->registers, PPC_SRR0) &&
            read_word_register(recovery->attempt, "dear dar", &boundary->cause.address);
        proposal->likeness =
            kind->form != MASKABLE || !has_status || interrupted->values[PPC_MSR] & MSR_EXTERNAL;
    }
    bool has_come = !has_status || interrupted->values[PPC_PC] || interrupted->values[PPC_MSR];
    return has_come && interrupted->values[PPC_PC] % 4 == 0;
}

bool powerpc_find_trap(struct attempt *attempt, const struct position *position,
                       struct boundary *boundary)
{
    static const struct trap_model model = {.general =
                                                SLOT_RANGE(0, 31) | SLOT_RANGE(PPC_LR, PPC_CTR),
                                            .list_vectors = list_vectors,
                                            .amend = amend,
                                            .read_system = read_system,
                                            .propose = propose};
    return linux_find_trap(attempt, position, boundary) ||
           handler_find_trap(&model, attempt, position, boundary);
}

/* Systems that page keep their kernels here. */
static bool is_high(const struct attempt *attempt, uint64_t address)
{
    return attempt->arch->word_size == 8 ? address >> 60 == 0xc : address >> 28 == 0xc;
}

static bool shows_paging(struct attempt *attempt, const char *pc_name, const char *status_name)
{
    uint64_t pc, status;
    return read_word_register(attempt, pc_name, &pc) &&
           read_word_register(attempt, status_name, &status) && status & MSR_TRANSLATES &&
           (status & MSR_USER || is_high(attempt, pc));
}

static void list_faults(struct attempt *attempt, struct fault_entries *entries)
{
    struct vector vectors[VECTOR_LIMIT];
    uint64_t value;
    if (!read_word_register(attempt, "srr0", &value))
        return;
    entries->shows_vectors = true;
    entries->is_paged |=
        read_word_register(attempt, "ivpr", &value)
            ? is_high(attempt, value)
            : shows_paging(attempt, "pc", "msr") || shows_paging(attempt, "srr0", "srr1");
    for (size_t i = list_vectors(attempt, NULL, vectors); i-- > 0;) {
        if (kinds[vectors[i].number].form <= HAS_ADDRESS)
            fault_entries_add(entries, ENTRY_HANDLER, vectors[i].at);
    }
}

/* mtspr to IVPR, or to the IVOR of a fault */
static bool moves_vectors(uint32_t word, struct code_address *next)
{
    enum { MTSPR = 0x7c0003a6, IVPR = 63, IVOR0 = 400, FAULT_IVORS = 0x606c };
    uint32_t number = bit_field(word, 15, 11) << 5 | bit_field(word, 20, 16);
    (void)next;
    return (word & 0xfc0007ff) == MTSPR &&
           (number == IVPR || (number - IVOR0 < 16 && bit_at(FAULT_IVORS, number - IVOR0)));
}

static void foresee_faults(struct attempt *attempt, const struct module *module,
                           struct fault_entries *entries)
{
    fault_entries_add_moves(entries, attempt->arch, module, moves_vectors);
}

/* Firmware may have ordinary code at the classic places. A fault there says why it has come. */
static bool has_reason(struct attempt *attempt, const struct kind *kind)
{
    enum { REASONS = 0x781e0000 }; /* in SRR1 */
    uint64_t value;
    if (read_word_register(attempt, "ivpr", &value))
        return true;
    if (kind->form == HAS_ADDRESS)
        return !attempt_read_register(attempt, "dsisr", 4, &value) || value != 0;
    return read_word_register(attempt, "srr1", &value) && value & REASONS;
}

static bool is_fault(struct attempt *attempt, uint64_t pc)
{
    struct vector vectors[VECTOR_LIMIT];
    for (size_t i = list_vectors(attempt, NULL, vectors); i-- > 0;) {
        const struct kind *kind = &kinds[vectors[i].number];
        if (vectors[i].at.address == pc && kind->form <= HAS_ADDRESS && has_reason(attempt, kind))
            return true;
    }
    return false;
}

const struct fault_model powerpc_faults = {
    .list = list_faults, .foresee = foresee_faults, .is_fault = is_fault};
