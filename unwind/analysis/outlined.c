#include "unwind/analysis/outlined.h"

#include "unwind/analysis/derive.h"
#include "unwind/tables/tables.h"

enum { LONGEST_INSTRUCTION = 4, LONGEST_PROLOGUE = 16 };

/* Whether it does nothing but save the link, or else restore it, and perhaps move SP. */
static bool only_moves_link(const struct arch *arch, const struct instruction *instruction,
                            bool saves)
{
    size_t moves = 0;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        bool is_copy = effect->kind == EFFECT_ADD && effect->b == NO_SLOT && effect->constant == 0;
        if (effect->slot == arch->sp || effect->slot == SCRATCH_SLOT)
            continue;
        uint8_t moved = is_copy && saves ? effect->a : effect->slot;
        if (moved != arch->link ||
            !(is_copy || effect->kind == (saves ? EFFECT_STORE : EFFECT_LOAD)))
            return false;
        moves++;
    }
    return moves == 1 && instruction->flow == FLOW_NEXT;
}

/* A function that has not saved its link keeps it elsewhere for just the call of a piece. */
static bool keeps_link_around(struct code *code, struct code_address back,
                              const struct operation *call)
{
    const struct arch *arch = code->attempt->arch;
    struct operation other;
    code_decode(code, back, 0, &other);
    if (call->main.flow != FLOW_CALL || !only_moves_link(arch, &other.main, false))
        return false;
    for (uint8_t size = LONGEST_INSTRUCTION; size >= arch->decoder->alignment; size /= 2) {
        code_decode(code, (struct code_address){back.address - call->size - size, back.isa}, 0,
                    &other);
        if (other.size == size && only_moves_link(arch, &other.main, true))
            return true;
    }
    return false;
}

/* Reading the target for this would cost every frame a packet. */
static bool call_in_file(struct code *code, struct code_address back, struct operation *call)
{
    return code->attempt->arch->link != NO_SLOT && code_is_in_file(code, back.address - 1) &&
           code_call_before(code, back, call);
}

/* clang 14 drops the directives that lie in what it outlines. */
static bool has_outlined_prologue(struct code *code, const struct frame *frame)
{
    const struct arch *arch = code->attempt->arch;
    struct code_address at = {.isa = frame->isa};
    struct operation operation;
    if (arch->link == NO_SLOT || !tables_function_start(code->attempt, frame, &at.address))
        return false;
    for (unsigned count = 0; count < LONGEST_PROLOGUE && code_is_in_file(code, at.address);
         count++) {
        code_decode(code, at, 0, &operation);
        if (operation.main.flow != FLOW_NEXT)
            return operation.main.link != arch->link &&
                   straight_classify(code, &operation.main) == PIECE_BUILDING;
        at.address += operation.size;
    }
    return false;
}

bool outlined_is_awaited(struct attempt *attempt, const struct frame *frame)
{
    struct code code = code_around(attempt, frame);
    struct code_address back = {frame->pc, frame->isa};
    struct operation call;
    if (has_outlined_prologue(&code, frame))
        return true;
    return !frame->exact && call_in_file(&code, back, &call) &&
           (straight_classify(&code, &call.main) > PIECE_ORDINARY ||
            keeps_link_around(&code, back, &call));
}

/* The caller counts on every register that the piece leaves alone. */
static void pass_on_untouched(const struct machine *machine, struct row *row)
{
    const struct arch *arch = machine_arch(machine);
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        if (slot != arch->pc && slot != arch->sp && !(arch->preserved & SLOT_BIT(slot)) &&
            slot != row->return_slot &&
            value_equal(machine->registers[slot], value_of_register(slot)))
            row_set(row, (struct rule){.kind = RULE_SAME, .slot = slot});
    }
}

bool outlined_find_row(struct attempt *attempt, const struct position *position, struct row *row)
{
    const struct arch *arch = attempt->arch;
    const struct frame *frame = &position->frame;
    if (!frame->exact || arch->link == NO_SLOT)
        return false;
    struct code code = code_around(attempt, frame);
    struct machine machine;
    machine_init(&machine, &code);
    machine.live = code.registers = &position->registers;
    if (!straight_run_out(&machine, (struct code_address){frame->pc, frame->isa}))
        return false;
    struct value destination = machine.registers[arch->pc];
    uint64_t link;
    if (destination.base >= arch->register_count ||
        !value_equal(destination, value_of_register(destination.base)) ||
        !registers_get(attempt, &position->registers, destination.base, &link))
        return false;
    struct code_address back = arch_code_address(arch, link);
    struct operation call;
    if (!call_in_file(&code, back, &call) || call.main.link != destination.base)
        return false;
    enum piece piece = straight_classify(&code, &call.main);
    if (piece == PIECE_NONE || (piece == PIECE_ORDINARY && !keeps_link_around(&code, back, &call)))
        return false;
    if (piece == PIECE_RELEASING && !derive_at_return_through(&machine, call.main.link, row))
        return false;
    machine_init(&machine, &code);
    if (!straight_run_to(&machine, &call.main, frame->pc))
        return false;
    if (piece == PIECE_RELEASING)
        return true;
    if (!derive_at_pc(&machine, call.main.link, 0, row))
        return false;
    pass_on_untouched(&machine, row);
    return true;
}
