/* Exceptions that leave their pc in SRR0. */
#include "arch/handler/recover.h"
#include "arch/powerpc/linux.h"
#include "arch/powerpc/powerpc.h"
#include "arch/table.h"
#include "arch/trap.h"

enum { MSR_PREFIX = 1 << 6, MSR_EXTERNAL = 1 << 15 };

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
    enum { PLAIN, HAS_ADDRESS, MASKABLE } form;
} kinds[] = {
    {"data storage", "ivor2", 0x300, HAS_ADDRESS},
    {"instruction storage", "ivor3", 0x400, PLAIN},
    {"external interrupt", "ivor4", 0x500, MASKABLE},
    {"alignment", "ivor5", 0x600, HAS_ADDRESS},
    {"program", "ivor6", 0x700, PLAIN},
    {"floating-point unavailable", "ivor7", 0x800, PLAIN},
    {"system call", "ivor8", 0xc00, PLAIN},
    {"decrementer", "ivor10", 0x900, MASKABLE},
    {"fixed-interval timer", "ivor11", 0, MASKABLE},
    {"data TLB error", "ivor13", 0, HAS_ADDRESS},
    {"instruction TLB error", "ivor14", 0, PLAIN},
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
