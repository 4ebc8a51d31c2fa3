#include "unwind/analysis/routine.h"

#include "unwind/analysis/callers.h"
#include "unwind/analysis/exits.h"
#include "unwind/analysis/starts.h"
#include "unwind/analysis/trace.h"
#include "unwind/row_cache.h"
#include "unwind/tables/tables.h"

enum { LONGEST_HOOK = 256 };
/* Bytes that calls from the same module may skip. */
enum { LOCAL_ENTRY = 8 };

/* Tables first, since they are at hand already, and symbols cost time to index. */
bool routine_start(struct attempt *attempt, const struct frame *frame, uint64_t *start)
{
    struct code code = code_around(attempt, frame);
    return tables_function_start(attempt, frame, start) ||
           (!attempt->missed && code_symbol(&code, frame_lookup_address(frame), start));
}

/* Code close behind a function may be its landing pad, and code behind its last call may be its
 * continuation. But it is another function if it has a prologue of its own. */
static bool has_own_prologue(struct code *code, const struct frame *frame,
                             const struct entry *called, enum reach reach)
{
    /* Where calls push, so do arguments. */
    if (reach == REACH_DIRECTLY || (reach != REACH_ASSUMED && called->link == NO_SLOT))
        return false;
    struct prologue_search search = prologues_before(code, frame);
    struct entry entry;
    struct row row;
    while (prologues_next(&search, &entry) && entry.at.address > called->at.address) {
        struct frame there = frame_stopped_at(frame, entry.at.address);
        if (entry_analyse(code, frame, &entry, &row) >= REACH_BY_CALLS &&
            !row_leaves_link_in_place(&row) &&
            entry_analyse(code, &there, called, &row) != REACH_DIRECTLY)
            return true;
    }
    return false;
}

bool routine_is_called(struct attempt *attempt, const struct frame *frame)
{
    struct code code = code_around(attempt, frame);
    struct callers callers;
    struct row row;
    uint64_t start;
    if (attempt->missed || !callers_find(&code, frame, &callers))
        return false;
    if (routine_start(attempt, frame, &start))
        return callers.entry.at.address >= start;
    enum reach reach = entry_analyse(&code, frame, &callers.entry, &row);
    return reach >= REACH_LOST && reach != REACH_DOUBTFUL &&
           !has_own_prologue(&code, frame, &callers.entry, reach);
}

bool routine_is_called_at(struct attempt *attempt, const struct frame *start)
{
    struct code code = code_around(attempt, start);
    struct frame inside = frame_stopped_at(start, start->pc + LOCAL_ENTRY);
    struct callers callers;
    return !attempt->missed && callers_find(&code, &inside, &callers) &&
           callers.entry.at.address >= start->pc;
}

bool row_is_at_entry(const struct arch *arch, const struct row *row)
{
    struct row entry;
    arch_entry_row(arch, &entry);
    const struct rule *back = row_find(row, row->return_slot);
    return row->cfa.kind == entry.cfa.kind && row->cfa.base == entry.cfa.base &&
           row->cfa.offset == entry.cfa.offset &&
           (arch->link == NO_SLOT || !back || back->kind == RULE_SAME);
}

static bool is_exit(const struct node *node)
{
    return node->flow == FLOW_RETURN || node->flow == FLOW_TAIL_CALL || node->flow == FLOW_INDIRECT;
}

static bool jumps_to_register(struct code *code, const struct node *node)
{
    struct operation jump;
    code_decode(code, (struct code_address){node->address, node->isa}, node->state, &jump);
    for (size_t i = 0; i < jump.main.effect_count; i++) {
        const struct effect *effect = &jump.main.effects[i];
        if (effect->kind == EFFECT_ADD && effect->slot == code->attempt->arch->pc)
            return true;
    }
    return false;
}

static bool is_scratch(const struct arch *arch, struct value value)
{
    uint64_t usual = arch->preserved | SLOT_BIT(arch->sp) | slot_bit_if_any(arch->link);
    return value.base < arch->register_count && !(usual & SLOT_BIT(value.base)) &&
           value_equal(value, value_of_register(value.base));
}

/* A prologue saves only the link and what the ABI preserves. */
static bool keeps_result(const struct trace *trace)
{
    const struct machine *machine = &trace->machine;
    const struct arch *arch = machine_arch(machine);
    bool keeps = false;
    for (size_t i = 0; i < machine->store_count; i++)
        keeps |= is_scratch(arch, machine->stores[i].value);
    for (uint8_t slot = 0; trace->made_call && slot < arch->register_count; slot++)
        keeps |=
            is_scratch(arch, machine->registers[slot]) && machine->registers[slot].base == slot;
    return keeps;
}

/* It saves a result, makes a call, and goes to a computed address with the stack as it found it. A
 * function's tail call would hand on its return address, or take its target from a table. */
static bool exits_as_told(struct graph *graph, uint32_t last)
{
    const struct arch *arch = graph->code->attempt->arch;
    const struct node *exit = &graph->nodes[last];
    struct trace trace;
    trace_init(&trace, graph->code);
    if (exit->cost < COST_OF_CALL ||
        !(exit->flow == FLOW_RETURN || jumps_to_register(graph->code, exit)) ||
        !trace_run(&trace, graph, last, TRACE_THROUGH))
        return false;
    const struct value *registers = trace.machine.registers;
    struct value goal = registers[arch->pc];
    /* MIPS finds its variables through the register that holds a function's address. */
    bool is_told = goal.base >= SLOT_LIMIT ||
                   (arch->link != NO_SLOT && goal.base != arch->sp && goal.depth > 0);
    return trace.machine.store_count > 0 && (exit->flow == FLOW_RETURN || keeps_result(&trace)) &&
           value_equal(registers[arch->sp], value_of_register(arch->sp)) && is_told &&
           (arch->link == NO_SLOT || registers[arch->link].base != arch->link);
}

static bool leaves_as_told(struct graph *graph)
{
    bool has_exit = false;
    for (uint32_t i = 0; graph->count <= LONGEST_HOOK && i < graph->count; i++) {
        if (graph->nodes[i].cost >= COST_OF_PADDING || !is_exit(&graph->nodes[i]))
            continue;
        if (!exits_as_told(graph, i))
            return false;
        has_exit = true;
    }
    return has_exit;
}

/* Where no way back was found. Data that is read as code soon comes to no valid instruction. */
static enum leaving without_return(const struct exits *exits)
{
    const struct graph *graph = &exits->graph;
    bool makes_call = false, stops = false, jumps = false;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->cost >= COST_OF_PADDING)
            continue;
        if (node->flow == FLOW_TRAP_RETURN)
            return LEAVES_HANDLER;
        makes_call |= flow_is_call(node->flow);
        stops |= node->flow == FLOW_STOP;
        jumps |= is_exit(node);
    }
    if (!exits->complete || (stops && !makes_call))
        return LEAVES_UNCLEARLY;
    return jumps ? LEAVES_ELSEWHERE : LEAVES_NEVER;
}

static enum leaving find_leaving(struct exits *exits)
{
    const struct arch *arch = exits->graph.code->attempt->arch;
    enum leaving leaving = LEAVES_UNCLEARLY;
    enum exit_kind kind;
    struct row row;
    while (leaving != LEAVES_AS_FUNCTION &&
           (kind = exits_next(exits, EXIT_JUMP, &row)) != EXIT_NONE) {
        bool is_on_stack = row.cfa.kind == RULE_REGISTER_PLUS &&
                           (row.cfa.base == arch->sp
                                ? row.cfa.offset >= arch->cfa_bias
                                : arch->decoder->frame_pointers & slot_bit_if_any(row.cfa.base));
        if (row_is_at_entry(arch, &row) && kind != EXIT_JUMP)
            leaving = LEAVES_AS_FUNCTION;
        else if (row_is_at_entry(arch, &row) && leaving != LEAVES_FRAME)
            leaving = LEAVES_BY_JUMP;
        else if (is_on_stack && kind <= EXIT_BY_CALLS)
            leaving = LEAVES_FRAME;
    }
    if (leaves_as_told(&exits->graph))
        return LEAVES_AS_TOLD;
    return leaving == LEAVES_UNCLEARLY ? without_return(exits) : leaving;
}

enum leaving routine_leaving(struct attempt *attempt, const struct frame *frame)
{
    const enum leaving *known = row_cache_recall(attempt, frame, ASKED_LEAVING, 0);
    if (known)
        return *known;
    struct code code = code_around(attempt, frame);
    struct exits exits;
    exits_init(&exits, &code, frame);
    exits.complete = exits.graph.count > 0 && graph_explore(&exits.graph, NODE_LIMIT);
    exits.limit = NODE_LIMIT;
    enum leaving leaving = attempt->missed ? LEAVES_UNCLEARLY : find_leaving(&exits);
    exits_free(&exits);
    row_cache_remember(attempt, frame, ASKED_LEAVING, 0, &leaving, sizeof leaving);
    return leaving;
}

enum leaving routine_leaving_from_start(struct attempt *attempt, const struct frame *frame)
{
    uint64_t start;
    struct frame from =
        routine_start(attempt, frame, &start) ? frame_stopped_at(frame, start) : *frame;
    return routine_leaving(attempt, &from);
}

bool routine_takes_context(struct attempt *attempt, const struct frame *start)
{
    const struct arch *arch = attempt->arch;
    struct code code = code_around(attempt, start);
    struct operation first;
    code_decode(&code, (struct code_address){start->pc, start->isa}, 0, &first);
    /* A landing mark for indirect branches, or the no-op that stands for it. */
    if (first.main.flow == FLOW_NEXT && first.main.effect_count == 0 && !first.main.clobbers)
        code_decode(&code, (struct code_address){start->pc + first.size, start->isa}, 0, &first);
    for (size_t i = 0; i < first.main.effect_count; i++) {
        const struct effect *move = &first.main.effects[i];
        if (move->kind == EFFECT_ADD && move->b == NO_SLOT && move->constant == 0 &&
            move->a != arch->sp && arch->preserved & slot_bit_if_any(move->a) &&
            move->slot < arch->register_count && arch->registers[move->slot].size == 0)
            return routine_leaving(attempt, start) != LEAVES_FRAME;
    }
    return false;
}
