#include "unwind/analysis/trace.h"

#include "unwind/analysis/straight.h"

#include <stdlib.h>
#include <string.h>

enum { RETURN_SEARCH_LIMIT = 1024 };
/* For one frame. The limits on paths, on their length and on each call would multiply. */
enum { TRACED_LIMIT = 1 << 19 };

static void decode(struct code *code, struct code_address at, uint8_t state,
                   struct operation *operation)
{
    code->traced++;
    code_decode(code, at, state, operation);
}

void trace_init(struct trace *trace, struct code *code)
{
    machine_init(&trace->machine, code);
    trace->made_call = false;
}

/* Where a function may take arguments off the stack as it returns, any of its returns tells. */
static void pop_arguments(struct machine *machine, const struct instruction *call)
{
    const struct arch *arch = machine_arch(machine);
    struct code_address at = {call->target, call->target_isa};
    struct operation operation;
    const struct instruction *found = &operation.main;
    if (!arch->decoder->callee_may_pop || call->flow != FLOW_CALL)
        return;
    for (unsigned count = 0; count < RETURN_SEARCH_LIMIT; count++) {
        if (!code_is_in_file(machine->code, at.address))
            return;
        decode(machine->code, at, 0, &operation);
        if (found->flow == FLOW_RETURN)
            break;
        if (found->flow == FLOW_STOP || found->flow == FLOW_TAIL_CALL)
            return;
        /* A jump back may be a loop, and then the way out lies behind it. */
        bool jumps = found->flow == FLOW_JUMP && !found->conditional &&
                     (found->target > at.address || found->target < call->target);
        at.address = jumps ? found->target : at.address + operation.size;
    }
    for (size_t i = 0; found->flow == FLOW_RETURN && i < found->effect_count; i++) {
        struct effect release = found->effects[i];
        release.constant -= arch->word_size;
        if (release.kind == EFFECT_ADD && release.slot == arch->sp)
            machine_apply_effect(machine, &release);
    }
}

static void note_call(struct trace *trace)
{
    struct value sp = trace->machine.registers[machine_arch(&trace->machine)->sp];
    if (!trace->made_call || !value_is_akin(sp, trace->highest_call) ||
        sp.addend > trace->highest_call.addend)
        trace->highest_call = sp;
    trace->made_call = true;
}

void trace_return_from(struct trace *trace, const struct operation *call)
{
    struct machine *machine = &trace->machine;
    enum piece piece = straight_classify(machine->code, &call->main);
    if (piece == PIECE_NONE) {
        note_call(trace);
    } else if (piece == PIECE_BUILDING) {
        straight_run(machine, &call->main);
    } else if (piece == PIECE_ORDINARY && call->main.link != NO_SLOT) {
        /* An out-of-line prologue may not have stored yet what the path is going to load. */
        struct value registers[SLOT_LIMIT];
        memcpy(registers, machine->registers, sizeof registers);
        straight_run(machine, &call->main);
        memcpy(machine->registers, registers, sizeof registers);
    }
    machine_forget(&trace->machine, slot_bit_if_any(call->main.link));
    pop_arguments(&trace->machine, &call->main);
}

static void run_call(struct trace *trace, const struct operation *operation, bool returns)
{
    struct machine *machine = &trace->machine;
    const struct arch *arch = machine_arch(machine);
    const struct instruction *call = &operation->main;
    machine_apply(machine, call);
    machine_forget(machine, slot_bit_if_any(call->link));
    if (call->delay != DELAY_NONE)
        machine_apply(machine, &operation->slot);
    enum piece piece = straight_classify(machine->code, call);
    if (piece != PIECE_NONE) {
        if (returns || piece == PIECE_RELEASING)
            straight_run(machine, call);
        return;
    }
    note_call(trace);
    machine_forget(machine, ~(arch->preserved | SLOT_BIT(arch->sp)));
    if (returns)
        pop_arguments(machine, call);
}

/* An instruction that releases the frame on a condition belongs to a jump on the same condition,
 * and we follow the way on which neither happens. Gives true for such an instruction. */
static bool run_conditional(struct machine *machine, const struct instruction *instruction)
{
    const struct arch *arch = machine_arch(machine);
    uint64_t written = instruction_writes(instruction);
    if (written & SLOT_BIT(arch->sp))
        return true;
    machine_forget(machine, written);
    return false;
}

static void run_untaken(struct machine *machine, const struct operation *operation)
{
    const struct instruction *branch = &operation->main;
    for (size_t i = 0; i < branch->effect_count; i++) {
        if (branch->effects[i].kind == EFFECT_COMPARE)
            machine_apply_effect(machine, &branch->effects[i]);
    }
    machine_forget(machine, branch->clobbers);
    if (operation->main.delay == DELAY_ALWAYS)
        machine_apply(machine, &operation->slot);
}

bool trace_run(struct trace *trace, struct graph *graph, uint32_t last, enum trace_end end)
{
    struct machine *machine = &trace->machine;
    size_t length;
    uint32_t *path = graph_path(graph, last, &length);
    bool exists = path != NULL, skipped_release = false;
    for (size_t i = 0; exists && i + (end == TRACE_BEFORE) < length; i++) {
        const struct node *node = &graph->nodes[path[i]];
        struct operation operation;
        decode(graph->code, (struct code_address){node->address, node->isa}, node->state,
               &operation);
        bool is_last = i + 1 == length;
        machine->address = node->address;
        if (flow_is_call(node->flow)) {
            run_call(trace, &operation, !is_last || end != TRACE_IN_CALL);
        } else if (node->flow == FLOW_NEXT && node->conditional) {
            skipped_release |= run_conditional(machine, &operation.main);
            continue;
        } else if (node->conditional && !is_last && path[i + 1] == node->next) {
            run_untaken(machine, &operation);
            if (node->flow == FLOW_JUMP && node->address - operation.main.target <= PROBE_LOOP_SIZE)
                machine_leave_loop(machine, operation.main.target);
        } else {
            exists = !(node->conditional && skipped_release);
            machine_forget(machine, SLOT_BIT(machine_arch(machine)->pc));
            machine_apply_operation(machine, &operation);
        }
        skipped_release = false;
        exists &= graph->code->traced < TRACED_LIMIT;
    }
    free(path);
    return exists;
}
