#include "unwind/analysis/straight.h"

enum { LENGTH_LIMIT = 512 };

enum halt { HALT_AT_BRANCH, HALT_AT_GOAL, HALT_AT_RETURN, HALT_AT_JUMP };

/* The registers that hold a value after an instruction, given those that held it before. */
static uint64_t follow_copies(const struct instruction *instruction, uint64_t holders)
{
    uint64_t copies = 0;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_ADD && effect->a < SLOT_LIMIT && holders & SLOT_BIT(effect->a) &&
            effect->b == NO_SLOT && effect->constant == 0)
            copies |= SLOT_BIT(effect->slot);
    }
    return (holders & ~instruction_writes(instruction)) | copies;
}

/* Runs on `machine` unless that is NULL. `links` hold the return address. `goal` may be NULL. */
static enum halt follow(struct code *code, struct code_address at, uint64_t links,
                        const uint64_t *goal, struct machine *machine)
{
    const struct arch *arch = code->attempt->arch;
    struct operation operation;
    const struct instruction *found = &operation.main;
    uint8_t state = 0;
    for (unsigned count = 0; count < LENGTH_LIMIT && code_is_in_file(code, at.address); count++) {
        if (goal && at.address == *goal)
            return HALT_AT_GOAL;
        code->traced++;
        code_decode(code, at, state, &operation);
        enum flow flow = found->flow;
        bool leaves = flow == FLOW_RETURN || flow == FLOW_INDIRECT || flow == FLOW_TAIL_CALL;
        if (found->conditional ? flow != FLOW_NEXT || instruction_writes(found) & SLOT_BIT(arch->sp)
                               : !leaves && flow != FLOW_NEXT && flow != FLOW_JUMP)
            break;
        if (machine && found->conditional)
            machine_forget(machine, instruction_writes(found));
        else if (machine)
            machine_apply_operation(machine, &operation);
        /* A profiling hook puts its caller's link back, and returns through another register. */
        links = follow_copies(found, links);
        if (leaves)
            return flow == FLOW_RETURN || links & SLOT_BIT(arch->pc) ? HALT_AT_RETURN
                                                                     : HALT_AT_JUMP;
        state = flow == FLOW_JUMP ? 0 : found->next_state;
        at = flow == FLOW_JUMP ? (struct code_address){found->target, found->target_isa}
                               : (struct code_address){at.address + operation.size, at.isa};
    }
    return HALT_AT_BRANCH;
}

static enum halt follow_call(struct code *code, const struct instruction *call,
                             const uint64_t *goal, struct machine *machine)
{
    return follow(code, (struct code_address){call->target, call->target_isa},
                  slot_bit_if_any(call->link), goal, machine);
}

static bool is_loaded(const struct machine *machine, uint64_t slots)
{
    for (; slots; slots &= slots - 1) {
        if (machine->registers[__builtin_ctzll(slots)].depth > 0)
            return true;
    }
    return false;
}

static bool is_unchanged(const struct machine *machine, uint64_t slots)
{
    for (; slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        if (!value_equal(machine->registers[slot], value_of_register(slot)))
            return false;
    }
    return true;
}

enum piece straight_classify(struct code *code, const struct instruction *call)
{
    const struct arch *arch = code->attempt->arch;
    if (call->flow != FLOW_CALL || call->conditional ||
        follow_call(code, call, NULL, NULL) != HALT_AT_RETURN)
        return PIECE_NONE;
    /* Where a call pushes, no piece can touch its caller's frame. */
    if (call->link == NO_SLOT)
        return PIECE_ORDINARY;
    struct machine machine;
    machine_init(&machine, code);
    follow_call(code, call, NULL, &machine);
    struct value sp = machine.registers[arch->sp], back = machine.registers[arch->pc];
    bool returns = value_equal(back, value_of_register(call->link));
    if (!returns ||
        (call->link == arch->link && is_unchanged(&machine, arch->preserved | SLOT_BIT(arch->sp))))
        return PIECE_ORDINARY;
    bool releases = sp.base == arch->sp || sp.base == BASE_NEW_STACK
                        ? sp.addend > 0
                        : sp.base < SLOT_LIMIT && code->frame_pointers & SLOT_BIT(sp.base);
    return releases || (is_unchanged(&machine, SLOT_BIT(arch->sp)) &&
                        is_loaded(&machine, code->frame_pointers | SLOT_BIT(arch->link)))
               ? PIECE_RELEASING
               : PIECE_BUILDING;
}

static void push(struct machine *machine, struct value value)
{
    const struct arch *arch = machine_arch(machine);
    machine->registers[SCRATCH_SLOT] = value;
    machine_apply_effect(
        machine, &(struct effect){EFFECT_ADD, arch->sp, arch->sp, NO_SLOT, 0, -arch->word_size});
    machine_apply_effect(machine, &(struct effect){EFFECT_STORE, SCRATCH_SLOT, arch->sp, NO_SLOT,
                                                   arch->word_size, 0});
}

void straight_run(struct machine *machine, const struct instruction *call)
{
    struct value mark = {.base = BASE_RETURN};
    if (call->link == NO_SLOT)
        push(machine, mark);
    else
        machine->registers[call->link] = mark;
    follow_call(machine->code, call, NULL, machine);
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (machine->registers[slot].base == BASE_RETURN)
            machine_forget(machine, SLOT_BIT(slot));
    }
}

bool straight_run_to(struct machine *machine, const struct instruction *call, uint64_t pc)
{
    return follow_call(machine->code, call, &pc, machine) == HALT_AT_GOAL;
}

bool straight_run_out(struct machine *machine, struct code_address at)
{
    return follow(machine->code, at, 0, NULL, machine) >= HALT_AT_RETURN;
}
