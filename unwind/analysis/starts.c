#include "unwind/analysis/starts.h"

enum { SEARCH_DISTANCE = 16 << 10, UNOWNED_SEARCH_DISTANCE = 2 << 10, CANDIDATE_LIMIT = 12 };

struct entry entry_of_call(const struct instruction *call)
{
    return (struct entry){.at = {call->target, call->target_isa}, .link = call->link};
}

struct prologue_search prologues_before(struct code *code, const struct frame *frame)
{
    /* A stopped frame may be about to begin one. Where calls push, that may be an argument. */
    const struct arch *arch = code->attempt->arch;
    bool includes_pc = frame->exact && arch->link != NO_SLOT;
    return (struct prologue_search){.code = code,
                                    .frame = frame,
                                    .next =
                                        frame->pc - (includes_pc ? 0 : arch->decoder->alignment)};
}

static bool begins_frame(const struct arch *arch, const struct instruction *instruction)
{
    uint64_t kept = arch->preserved | slot_bit_if_any(arch->link);
    bool grows = false, saves = false, stores_other = false;
    if (instruction->flow == FLOW_CALL)
        return instruction->link != arch->link;
    if (instruction->flow != FLOW_NEXT || instruction->conditional)
        return false;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        bool is_kept = effect->slot < SLOT_LIMIT && kept & SLOT_BIT(effect->slot);
        if (effect->kind == EFFECT_STORE && effect->a == arch->sp) {
            saves |= arch->link == NO_SLOT ? is_kept : effect->slot == arch->link;
            stores_other |= !is_kept;
        } else if (effect->kind == EFFECT_STORE && effect->slot == arch->sp) {
            /* The back chain is stored as the frame is made. */
            grows |=
                arch->chain_is_mandatory && instruction_writes(instruction) & SLOT_BIT(arch->sp);
        } else if (effect->kind == EFFECT_ADD && effect->b == NO_SLOT) {
            grows |= effect->slot == arch->sp && effect->a == arch->sp && effect->constant < 0;
            saves |= effect->a == arch->link && effect->a != NO_SLOT && effect->constant == 0;
            /* The pointer to its arguments that a function takes before it realigns its stack. */
            grows |= arch->link == NO_SLOT && effect->a == arch->sp && effect->slot != arch->sp &&
                     effect->constant == arch->word_size;
        }
    }
    /* Where calls push, so do arguments, and only saves tell a prologue. */
    return arch->link == NO_SLOT ? grows && !stores_other : grows || saves;
}

static bool begins_frame_at(struct prologue_search *search, uint64_t address)
{
    struct operation operation;
    code_decode(search->code, (struct code_address){address, search->frame->isa}, 0, &operation);
    return begins_frame(search->code->attempt->arch, &operation.main);
}

static bool runs_straight(struct prologue_search *search, uint64_t from, uint64_t to)
{
    struct operation operation;
    while (from < to) {
        code_decode(search->code, (struct code_address){from, search->frame->isa}, 0, &operation);
        if (operation.main.is_padding ||
            (operation.main.flow != FLOW_NEXT &&
             !begins_frame(search->code->attempt->arch, &operation.main)))
            return false;
        from += operation.size;
    }
    return from == to;
}

/* A prologue has several such instructions, and only from its first is the whole frame seen. */
static void gather_prologue(struct prologue_search *search, uint64_t last)
{
    uint8_t alignment = search->code->attempt->arch->decoder->alignment;
    search->pending[search->pending_count++] = last;
    for (uint64_t back = alignment; back < PROLOGUE_RUN; back += alignment) {
        if (begins_frame_at(search, last - back) && runs_straight(search, last - back, last))
            search->pending[search->pending_count++] = last - back;
    }
    search->next = search->pending[search->pending_count - 1] - alignment;
}

/* Without a link register any push looks like a prologue, unless no code runs into it. */
static bool may_be_entry(struct prologue_search *search, uint64_t address)
{
    enum { LONGEST = 11 };
    if (search->code->attempt->arch->link != NO_SLOT || address % 16 == 0)
        return true;
    for (uint64_t size = 1; size <= LONGEST; size++) {
        struct operation before;
        code_decode(search->code, (struct code_address){address - size, 0}, 0, &before);
        bool ends = before.main.flow != FLOW_NEXT && before.main.flow != FLOW_CALL_INDIRECT;
        if (before.size == size && (before.main.is_padding || (ends && !before.main.conditional)))
            return true;
    }
    return false;
}

bool prologues_next(struct prologue_search *search, struct entry *entry)
{
    const struct arch *arch = search->code->attempt->arch;
    uint64_t distance = code_is_in_file(search->code, search->frame->pc - 1)
                            ? SEARCH_DISTANCE
                            : UNOWNED_SEARCH_DISTANCE;
    while (search->found < CANDIDATE_LIMIT) {
        if (search->pending_count > 0) {
            uint64_t address = search->pending[--search->pending_count];
            if (!may_be_entry(search, address))
                continue;
            *entry = (struct entry){.at = {address, search->frame->isa}, .link = arch->link};
            search->found++;
            return true;
        }
        if (search->frame->pc - search->next > distance ||
            !code_contains(search->code, search->next))
            break;
        if (begins_frame_at(search, search->next))
            gather_prologue(search, search->next);
        else
            search->next -= arch->decoder->alignment;
    }
    return false;
}
