#include "unwind/analysis/origin.h"

#include "unwind/analysis/machine.h"

enum { WORD = 4, LONGEST_RUN = 4 };

static bool writes_sp(const struct code *code, const struct operation *operation)
{
    return instruction_writes(&operation->main) & SLOT_BIT(code->attempt->arch->sp);
}

static bool decode_before(struct code *code, struct code_address at, unsigned distance,
                          struct operation *operation)
{
    if (!code_is_in_file(code, at.address - distance))
        return false;
    code_decode(code, (struct code_address){at.address - distance, at.isa}, 0, operation);
    return true;
}

/* Two instructions may make one call. */
static bool find_split_call(struct code *code, struct code_address *at)
{
    struct operation pair;
    if (code->attempt->arch->link == NO_SLOT || !decode_before(code, *at, WORD, &pair) ||
        !flow_is_call(pair.main.flow) || pair.main.size != 2 * WORD)
        return false;
    at->address -= WORD;
    return true;
}

/* At the jump of a loop that probes the stack, only another turn shows where it ends. */
static bool find_probing_loop(struct code *code, struct code_address *at)
{
    struct operation operation;
    code_decode(code, *at, 0, &operation);
    struct code_address head = {operation.main.target, at->isa};
    if (operation.main.flow != FLOW_JUMP || !operation.main.conditional ||
        at->address - head.address > PROBE_LOOP_SIZE)
        return false;
    bool moves_sp = false;
    for (struct code_address next = head; next.address < at->address;
         next.address += operation.size) {
        code_decode(code, next, 0, &operation);
        if (operation.main.flow != FLOW_NEXT)
            return false;
        moves_sp |= writes_sp(code, &operation);
    }
    if (moves_sp)
        *at = head;
    return moves_sp;
}

static bool follows_change_of_sp(struct code *code, struct code_address at)
{
    struct operation before;
    for (unsigned size = code->attempt->arch->decoder->alignment; size <= WORD; size *= 2) {
        if (decode_before(code, at, size, &before) && before.size == size &&
            writes_sp(code, &before))
            return true;
    }
    return false;
}

/* Part of an epilogue has run if its condition holds, and none of it otherwise. */
static void settle_conditional_epilogue(struct code *code, const struct registers *registers,
                                        struct code_address *at)
{
    const struct arch *arch = code->attempt->arch;
    const struct conditions *conditions = arch->decoder->conditions;
    uint64_t status;
    if (!conditions || !registers || !follows_change_of_sp(code, *at) ||
        !registers_get(code->attempt, registers, conditions->slot, &status))
        return;
    struct operation operation;
    const struct instruction *found = &operation.main;
    struct code_address next = *at;
    uint8_t state = conditions->state(status), condition = NO_CONDITION;
    for (unsigned count = 0; count < LONGEST_RUN; count++, state = found->next_state) {
        code_decode(code, next, state, &operation);
        if (found->condition == NO_CONDITION || (count > 0 && found->condition != condition))
            return;
        condition = found->condition;
        next.address += operation.size;
        if (found->flow == FLOW_NEXT)
            continue;
        if (conditions->holds(condition, status))
            code->unconditional = (struct range){at->address, next.address - at->address};
        else
            *at = next;
        return;
    }
}

struct code_address origin_of_stopped(struct code *code, const struct frame *frame,
                                      const struct registers *registers)
{
    struct code_address at = {frame->pc, frame->isa};
    if (!find_split_call(code, &at) && !find_probing_loop(code, &at))
        settle_conditional_epilogue(code, registers, &at);
    return at;
}
