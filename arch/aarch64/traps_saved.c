/* Where a handler keeps the interrupted registers, according to its code. */
#include "arch/aarch64/traps.h"

#include "arch/table.h"
#include "unwind/analysis/exits.h"
#include "unwind/analysis/trace.h"

enum { ENTRY_NODE_LIMIT = 512 };

static uint64_t slots_to_find(const struct registers *entry)
{
    return (SLOT_RANGE(0, A64_SP) | SLOT_RANGE(A64_ELR, A64_SP_EL0)) & ~entry->known;
}

/* A machine that has run from a vector to the handler's frame. */
struct arrival {
    struct attempt *attempt;
    const struct position *handler;
    const struct machine *machine;
};

/* A register that still points into the stack may have moved on another path, so SP comes first. */
static bool from_register(const struct arrival *arrival, struct value wanted, uint64_t *result)
{
    for (uint8_t slot = A64_SP + 1; slot-- > 0;) {
        struct value held = arrival->machine->registers[slot];
        if (value_is_akin(held, wanted) &&
            registers_get(arrival->attempt, &arrival->handler->registers, slot, result)) {
            *result += (uint64_t)((int64_t)wanted.addend - held.addend);
            return true;
        }
    }
    return false;
}

static bool from_stack(const struct arrival *arrival, struct value wanted, bool reloaded,
                       uint64_t *result)
{
    for (size_t i = 0; i < arrival->machine->store_count; i++) {
        const struct store *store = &arrival->machine->stores[i];
        uint64_t address;
        if (store->reloaded == reloaded && value_is_akin(store->value, wanted) &&
            from_register(arrival, store->address, &address) &&
            attempt_load(arrival->attempt, address, 8, result)) {
            *result -= (uint64_t)store->value.addend;
            return true;
        }
    }
    return false;
}

static void recover_from_entry(const struct position *handler, struct graph *graph, uint32_t node,
                               struct registers *entry)
{
    struct trace trace;
    trace_init(&trace, graph->code);
    if (!trace_run(&trace, graph, node, handler->frame.exact ? TRACE_BEFORE : TRACE_IN_CALL))
        return;
    struct arrival arrival = {graph->code->attempt, handler, &trace.machine};
    for (uint64_t slots = slots_to_find(entry); slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        struct value wanted = value_of_register(slot);
        uint64_t value;
        if (from_stack(&arrival, wanted, false, &value) ||
            from_register(&arrival, wanted, &value) || from_stack(&arrival, wanted, true, &value))
            registers_set(entry, slot, value);
    }
}

/* Gives the node of the frame's instruction, or NO_NODE. The caller frees the graph. */
static uint32_t explore(struct graph *graph, struct code *code, uint64_t vector,
                        const struct frame *frame)
{
    graph_init(graph, code, (struct code_address){vector, 0});
    graph_explore(graph, ENTRY_NODE_LIMIT);
    uint32_t node = graph_find(graph, frame->exact ? frame->pc : frame->pc - 4);
    /* An unused vector is padding that runs on into the next. */
    return node != NO_NODE && !graph->nodes[0].is_padding &&
                   (frame->exact || flow_is_call(graph->nodes[node].flow))
               ? node
               : NO_NODE;
}

unsigned a64_follow_vectors(struct attempt *attempt, const struct position *handler, uint64_t table,
                            struct registers *entry)
{
    struct code code = code_around(attempt, &handler->frame);
    struct graph graph;
    unsigned vectors = 0;
    /* A vector whose call never returns seems to run on into the next, but at a higher cost. */
    uint32_t least = NO_NODE;
    for (uint64_t i = 0; i < VECTOR_COUNT && code_contains(&code, table); i++) {
        uint32_t node = explore(&graph, &code, table + i * VECTOR_SIZE, &handler->frame);
        if (node != NO_NODE && graph.nodes[node].cost <= least) {
            vectors = (graph.nodes[node].cost == least ? vectors : 0) | 1u << i;
            least = graph.nodes[node].cost;
        }
        graph_free(&graph);
    }
    if (!vectors)
        return 0;
    uint64_t first = table + (uint64_t)__builtin_ctz(vectors) * VECTOR_SIZE;
    uint32_t node = explore(&graph, &code, first, &handler->frame);
    if (node != NO_NODE)
        recover_from_entry(handler, &graph, node, entry);
    graph_free(&graph);
    return vectors;
}

/* For a value in terms of the handler's registers and stack. */
static bool evaluate(struct attempt *attempt, const struct position *handler, struct value value,
                     uint64_t *result)
{
    if (value.base > A64_SP || !registers_get(attempt, &handler->registers, value.base, result))
        return false;
    for (uint8_t i = 0; i < value.depth; i++) {
        if (!attempt_load(attempt, *result + (uint64_t)value.offsets[i], 8, result))
            return false;
    }
    *result += (uint64_t)value.addend;
    return true;
}

/* Start-up code also uses eret, to leave an exception level, but it restores nothing. */
static bool restores_registers(struct attempt *attempt, const struct position *handler,
                               const struct machine *machine)
{
    uint64_t value;
    return machine->registers[A64_ELR].base != BASE_CONSTANT &&
           evaluate(attempt, handler, machine->registers[1], &value) &&
           evaluate(attempt, handler, machine->registers[A64_LR], &value);
}

static uint32_t find_trap_return(const struct graph *graph)
{
    uint32_t best = NO_NODE, least = NO_NODE;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->flow == FLOW_RETURN && node->cost != NO_NODE)
            return NO_NODE; /* so this is a function, which was called */
        if (node->flow == FLOW_TRAP_RETURN && node->cost < least)
            best = i, least = node->cost;
    }
    return best;
}

bool a64_follow_return(struct attempt *attempt, const struct position *handler,
                       struct registers *entry)
{
    struct code code = code_around(attempt, &handler->frame);
    struct exits exits;
    struct trace trace;
    exits_init(&exits, &code, &handler->frame);
    trace_init(&trace, &code);
    /* There are no traces to make after a call at the very end of a function. */
    graph_explore(&exits.graph, exits.traces ? 0 : ENTRY_NODE_LIMIT);
    uint32_t last = find_trap_return(&exits.graph);
    bool found = last != NO_NODE && trace_run(&trace, &exits.graph, last, TRACE_THROUGH) &&
                 restores_registers(attempt, handler, &trace.machine);
    exits_free(&exits);
    for (uint64_t slots = found ? slots_to_find(entry) : 0; slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        uint64_t value;
        if (evaluate(attempt, handler, trace.machine.registers[slot], &value))
            registers_set(entry, slot, value);
    }
    return found;
}
