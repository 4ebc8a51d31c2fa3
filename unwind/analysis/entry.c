#include "unwind/analysis/entry.h"

#include "unwind/analysis/derive.h"
#include "unwind/analysis/trace.h"

#include <string.h>

enum { UNBOUNDED_NODE_LIMIT = 8192, LARGEST_GAP = 4096, LANDING_PAD_SIZE = 256, LARGEST_STUB = 8 };

#define OUTLINED_PREFIX "OUTLINED_FUNCTION_"

/* gcc and clang move unlikely blocks to "name.cold" or "name.cold.1", which only jumps lead to.
 * Static functions may share a name, so `skip` says how many namesakes to pass over. */
static const struct symbol *owner_of_cold_part(const struct contents *contents, const char *name,
                                               size_t length, size_t skip)
{
    for (size_t i = 0; i < contents->symbol_count; i++) {
        const char *other = contents->symbols[i].name;
        if (strncmp(other, name, length) == 0 && other[length] == '\0' && skip-- == 0)
            return &contents->symbols[i];
    }
    return NULL;
}

static size_t earlier_namesakes(const struct contents *contents, const struct symbol *symbol)
{
    size_t count = 0;
    for (const struct symbol *other = contents->symbols; other < symbol; other++)
        count += strcmp(other->name, symbol->name) == 0;
    return count;
}

bool entry_from_symbol(struct code *code, const struct frame *frame, struct entry *entry)
{
    const struct arch *arch = code->attempt->arch;
    uint64_t start;
    const struct symbol *symbol = code_symbol(code, frame_lookup_address(frame), &start);
    /* clang names its outlined pieces so. One that is jumped to begins inside a frame. */
    if (!symbol || strncmp(symbol->name, OUTLINED_PREFIX, strlen(OUTLINED_PREFIX)) == 0)
        return false;
    *entry = (struct entry){.link = arch->link, .ranges = {{start, symbol->size}}};
    const char *cold = strstr(symbol->name, ".cold");
    if (cold) {
        const struct contents *contents = code->module->contents;
        symbol = owner_of_cold_part(contents, symbol->name, (size_t)(cold - symbol->name),
                                    earlier_namesakes(contents, symbol));
        if (!symbol)
            return false;
        start = arch_wrap(arch, symbol->address + code->module->bias);
        entry->ranges[1] = (struct range){start, symbol->size};
    }
    entry->at = (struct code_address){start, symbol->isa};
    return true;
}

/* A frame that was stopped in a delay slot, or between two instructions that are decoded as one,
 * has the state before them. */
static uint32_t find_goal(const struct graph *graph, const struct frame *frame)
{
    const struct decoder *decoder = graph->code->attempt->arch->decoder;
    for (unsigned back = 0; back == 0 || decoder->call_sizes >> back; back++) {
        uint32_t found = graph_find(graph, frame->pc - back);
        const struct node *node = found == NO_NODE ? NULL : &graph->nodes[found];
        if (node && (frame->exact ? back == 0 || (node->size > back && node->flow != FLOW_NEXT &&
                                                  decoder->alignment > 1)
                                  : node->size == back && flow_is_call(node->flow)))
            return found;
    }
    return NO_NODE;
}

/* The cases of a switch have the frame of its jump, and landing pads that of a call. */
static uint32_t find_stand_in(const struct graph *graph, const struct frame *frame)
{
    uint32_t jump = NO_NODE, call = NO_NODE;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->cost >= COST_OF_PADDING)
            continue;
        if ((node->flow == FLOW_SWITCH || node->flow == FLOW_INDIRECT) &&
            (jump == NO_NODE || frame->pc - node->address < frame->pc - graph->nodes[jump].address))
            jump = i;
        if (flow_is_call(node->flow) && (call == NO_NODE || node->cost > graph->nodes[call].cost) &&
            node->cost < 4 * COST_OF_CALL)
            call = i;
    }
    return jump != NO_NODE ? jump : call;
}

static uint64_t steady_registers(const struct graph *graph, const struct frame *frame)
{
    const struct arch *arch = graph->code->attempt->arch;
    if (graph->probe_limit < arch->register_count && frame->exact &&
        frame->pc - graph->probe_address + PROBE_LOOP_SIZE / 2 < PROBE_LOOP_SIZE)
        return SLOT_BIT(graph->probe_limit);
    return graph->has_dynamic_frame ? graph->code->frame_pointers : 0;
}

/* The end of the last instruction below pc that a path leads to, and whether one lies above pc. */
static struct code_address last_reached(const struct graph *graph, uint64_t pc, bool *goes_beyond)
{
    struct code_address last = {0};
    *goes_beyond = false;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->cost >= COST_OF_PADDING)
            continue;
        if (node->address < pc && node->address >= last.address)
            last = (struct code_address){node->address + node->size, node->isa};
        *goes_beyond |= node->address - pc < LARGEST_GAP;
    }
    return last;
}

/* Where the run of instructions that holds pc begins, going by what lies between `at` and pc. */
static struct code_address start_of_block(struct code *code, struct code_address at,
                                          const struct frame *frame)
{
    struct code_address start = at;
    for (uint8_t state = 0; at.address < frame_lookup_address(frame);) {
        struct operation operation;
        code_decode(code, at, state, &operation);
        const struct instruction *found = &operation.main;
        bool goes_on = found->flow == FLOW_NEXT || found->conditional || flow_is_call(found->flow);
        at.address += operation.size;
        state = found->next_state;
        if (!goes_on && at.address <= frame_lookup_address(frame))
            start = at;
    }
    return start;
}

/* What a function calls is another function. */
static bool calls_between(const struct graph *graph, uint64_t first, uint64_t last)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        struct operation call;
        if (node->flow != FLOW_CALL)
            continue;
        code_decode(graph->code, (struct code_address){node->address, node->isa}, node->state,
                    &call);
        if (call.main.target >= first && call.main.target <= last)
            return true;
    }
    return false;
}

static enum trace_end end_for(const struct frame *frame)
{
    return frame->exact ? TRACE_BEFORE : TRACE_IN_CALL;
}

/* No path leads to pc, so its block is run from the state of the likeliest way into it. */
static bool run_assumed(struct trace *trace, struct graph *graph, const struct frame *frame)
{
    const struct arch *arch = graph->code->attempt->arch;
    bool goes_beyond;
    struct code_address last = last_reached(graph, frame->pc, &goes_beyond);
    uint32_t stand_in = find_stand_in(graph, frame);
    if (stand_in == NO_NODE)
        return false;
    bool is_near = frame->pc - last.address < LARGEST_GAP;
    bool is_switch = !flow_is_call(graph->nodes[stand_in].flow);
    bool may_own_pc = (graph->count > LARGEST_STUB || !is_switch) && is_near &&
                      (goes_beyond || is_switch || frame->pc - last.address < LANDING_PAD_SIZE);
    if (!graph->ranges[0].size &&
        (!may_own_pc || calls_between(graph, last.address, frame_lookup_address(frame))))
        return false;
    if (!trace_run(trace, graph, stand_in, TRACE_BEFORE))
        return false;
    if (!is_switch)
        machine_forget(&trace->machine, ~(arch->preserved | SLOT_BIT(arch->sp)));
    if (!is_near)
        return true;

    struct graph block;
    graph_init(&block, graph->code, start_of_block(graph->code, last, frame));
    graph_explore(&block, LARGEST_GAP);
    uint32_t goal = find_goal(&block, frame);
    bool exists = goal == NO_NODE || trace_run(trace, &block, goal, end_for(frame));
    graph_free(&block);
    return exists;
}

/* The first of a call's two instructions may have overwritten the link already. */
static void forget_link_of_begun_call(struct machine *machine, const struct node *goal,
                                      const struct frame *frame)
{
    struct operation call;
    if (!frame->exact || frame->pc == goal->address || !flow_is_call(goal->flow))
        return;
    code_decode(machine->code, (struct code_address){goal->address, goal->isa}, goal->state, &call);
    machine_forget(machine, slot_bit_if_any(call.main.link));
}

static enum reach analyse(struct graph *graph, const struct frame *frame, const struct entry *entry,
                          struct row *row)
{
    bool complete = graph_explore(graph, entry->ranges[0].size ? NODE_LIMIT : UNBOUNDED_NODE_LIMIT);
    uint64_t steady = steady_registers(graph, frame);
    uint32_t goal = find_goal(graph, frame);
    struct trace trace;
    trace_init(&trace, graph->code);
    if (goal == NO_NODE) {
        if (run_assumed(&trace, graph, frame) &&
            derive_at_pc(&trace.machine, entry->link, steady, row))
            return REACH_ASSUMED;
        return complete && !graph->is_open ? REACH_NEVER : REACH_PERHAPS;
    }
    uint8_t sp = graph->code->attempt->arch->sp;
    uint32_t cost = graph->nodes[goal].cost;
    if (!trace_run(&trace, graph, goal, end_for(frame)))
        return REACH_PERHAPS;
    forget_link_of_begun_call(&trace.machine, &graph->nodes[goal], frame);
    if (!derive_at_pc(&trace.machine, entry->link, steady, row))
        return value_is_akin(trace.machine.registers[sp], value_of_register(sp)) ? REACH_LOST
                                                                                 : REACH_PERHAPS;
    return cost >= COST_OF_PADDING ? REACH_DOUBTFUL : cost ? REACH_BY_CALLS : REACH_DIRECTLY;
}

enum reach entry_analyse(struct code *code, const struct frame *frame, const struct entry *entry,
                         struct row *row)
{
    struct graph graph;
    graph_init(&graph, code, entry->at);
    memcpy(graph.ranges, entry->ranges, sizeof graph.ranges);
    enum reach reach = analyse(&graph, frame, entry, row);
    graph_free(&graph);
    return reach;
}
