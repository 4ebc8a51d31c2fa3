#include "unwind/analysis/graph.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256, PADDING_LIMIT = 16 };

static uint32_t *entry_for(const struct graph *graph, uint64_t address)
{
    uint32_t mask = 2 * graph->capacity - 1;
    uint32_t i = (uint32_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) & mask;
    while (graph->index[i] != NO_NODE && graph->nodes[graph->index[i]].address != address)
        i = (i + 1) & mask;
    return &graph->index[i];
}

static bool grow(struct graph *graph)
{
    uint32_t capacity = graph->capacity ? 4 * graph->capacity : FIRST_CAPACITY;
    struct node *nodes = realloc(graph->nodes, capacity * sizeof *nodes);
    if (nodes)
        graph->nodes = nodes;
    uint32_t *index = nodes ? malloc(2 * sizeof *index * capacity) : NULL;
    if (!index) {
        attempt_starve(graph->code->attempt);
        return false;
    }
    free(graph->index);
    graph->index = memset(index, 0xff, 2 * sizeof *index * capacity);
    graph->capacity = capacity;
    for (uint32_t i = 0; i < graph->count; i++)
        *entry_for(graph, graph->nodes[i].address) = i;
    return true;
}

static uint32_t node_at(struct graph *graph, struct code_address at, uint8_t state)
{
    if (graph->count == graph->capacity && !grow(graph))
        return NO_NODE;
    uint32_t *entry = entry_for(graph, at.address);
    if (*entry == NO_NODE) {
        graph->nodes[graph->count] = (struct node){.address = at.address,
                                                   .next = NO_NODE,
                                                   .taken = NO_NODE,
                                                   .cost = NO_NODE,
                                                   .isa = at.isa,
                                                   .state = state,
                                                   .flow = FLOW_STOP};
        *entry = graph->count++;
    }
    return *entry;
}

void graph_init(struct graph *graph, struct code *code, struct code_address origin)
{
    *graph = (struct graph){.code = code, .probe_limit = NO_SLOT};
    node_at(graph, origin, 0);
}

void graph_move_origin(struct graph *graph, struct code_address origin)
{
    *entry_for(graph, graph->nodes[0].address) = NO_NODE;
    graph->count = 0;
    node_at(graph, origin, 0);
}

void graph_free(struct graph *graph)
{
    free(graph->nodes);
    free(graph->index);
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
    uint32_t found = graph->count ? *entry_for(graph, address) : NO_NODE;
    return found != NO_NODE && graph->nodes[found].cost != NO_NODE ? found : NO_NODE;
}

static bool may_go_to(const struct graph *graph, uint64_t address)
{
    const struct range *ranges = graph->ranges;
    return ranges[0].size ? address - ranges[0].start < ranges[0].size ||
                                address - ranges[1].start < ranges[1].size
                          : code_contains(graph->code, address);
}

/* Literal pools follow calls that never return, and must not be taken for code. */
static void note_literal(struct graph *graph, const struct effect *load, uint8_t isa)
{
    uint64_t address = arch_wrap(graph->code->attempt->arch, (uint64_t)load->constant);
    if (!code_contains(graph->code, address))
        return;
    uint32_t literal = node_at(graph, (struct code_address){address, isa}, 0);
    if (literal != NO_NODE && literal != 0)
        graph->nodes[literal].is_data = true;
}

static void note_effects(struct graph *graph, const struct instruction *instruction,
                         struct code_address at)
{
    const struct arch *arch = graph->code->attempt->arch;
    if (instruction->clobbers & SLOT_BIT(arch->sp))
        graph->has_dynamic_frame = true;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_COMPARE && (effect->a == arch->sp) != (effect->b == arch->sp)) {
            graph->probe_address = at.address;
            graph->probe_limit = effect->a == arch->sp ? effect->b : effect->a;
        } else if (effect->kind == EFFECT_LOAD) {
            if (effect->a == NO_SLOT && effect->b == NO_SLOT)
                note_literal(graph, effect, at.isa);
        } else if (effect->kind != EFFECT_STORE && effect->slot == arch->sp) {
            graph->has_dynamic_frame |=
                effect->kind != EFFECT_ADD || effect->a != arch->sp || effect->b != NO_SLOT;
        }
    }
}

static bool ends_function(struct graph *graph, uint64_t call, uint64_t after)
{
    uint64_t start;
    const struct symbol *symbol = code_symbol(graph->code, call, &start);
    return symbol && after - start >= symbol->size;
}

static void explore_node(struct graph *graph, uint32_t index)
{
    struct operation operation;
    const struct instruction *instruction = &operation.main;
    struct code_address at = {graph->nodes[index].address, graph->nodes[index].isa};
    code_decode(graph->code, at, graph->nodes[index].state, &operation);
    note_effects(graph, instruction, at);
    if (instruction->delay != DELAY_NONE)
        note_effects(graph, &operation.slot, at);

    enum flow flow = instruction->flow;
    struct code_address after = {at.address + operation.size, at.isa};
    uint32_t next = NO_NODE, taken = NO_NODE;
    if ((flow == FLOW_NEXT || instruction->conditional ||
         (flow_is_call(flow) && instruction->target != after.address &&
          !ends_function(graph, at.address, after.address))) &&
        code_contains(graph->code, after.address))
        next = node_at(graph, after, instruction->next_state);
    if (flow == FLOW_JUMP || (flow == FLOW_SWITCH && instruction->target)) {
        if (may_go_to(graph, instruction->target))
            taken = node_at(graph,
                            (struct code_address){instruction->target, instruction->target_isa}, 0);
        if (taken != NO_NODE)
            graph->nodes[taken].is_jump_target = true;
    }
    graph->is_open |= flow == FLOW_TAIL_CALL || flow == FLOW_SWITCH || flow == FLOW_INDIRECT ||
                      (flow == FLOW_JUMP && taken == NO_NODE);

    struct node *node = &graph->nodes[index];
    node->next = next;
    node->taken = taken;
    node->size = operation.size;
    node->flow = (uint8_t)flow;
    node->conditional = instruction->conditional;
    node->is_padding = instruction->is_padding;
    node->explored = true;
}

/* A lone no-op after a call is often the ABI's, and one before a loop only aligns it. */
static uint32_t cost_after_call(const struct graph *graph, const struct node *call)
{
    const struct node *node = &graph->nodes[call->next];
    unsigned padding = 0;
    for (; node->is_padding && !node->is_jump_target && node->next != NO_NODE &&
           padding < PADDING_LIMIT;
         padding++)
        node = &graph->nodes[node->next];
    if (node->is_jump_target)
        return COST_OF_JOIN;
    bool pushes_link = graph->code->attempt->arch->link == NO_SLOT;
    return pushes_link && padding > 0 && node->address % 16 == 0 ? COST_OF_PADDING : COST_OF_CALL;
}

struct queue {
    uint32_t *items; /* a ring, in which each node stands at most once */
    uint32_t first, count, capacity;
};

static void offer(struct graph *graph, struct queue *queue, uint32_t from, uint32_t to,
                  uint32_t cost)
{
    struct node *node = &graph->nodes[to];
    if (node->is_data || cost >= node->cost)
        return;
    node->cost = cost;
    node->parent = from;
    if (node->queued)
        return;
    node->queued = true;
    /* Free steps go first, so that few nodes are priced twice. */
    if (from != NO_NODE && cost == graph->nodes[from].cost)
        queue->items[queue->first = (queue->first + queue->capacity - 1) % queue->capacity] = to;
    else
        queue->items[(queue->first + queue->count) % queue->capacity] = to;
    queue->count++;
}

static void price_paths(struct graph *graph)
{
    struct queue queue = {.items = malloc(graph->count * sizeof(uint32_t)),
                          .capacity = graph->count};
    for (uint32_t i = 0; i < graph->count; i++)
        graph->nodes[i].cost = NO_NODE, graph->nodes[i].queued = false;
    if (!queue.items) {
        attempt_starve(graph->code->attempt);
        return;
    }
    offer(graph, &queue, NO_NODE, 0, 0);
    for (size_t budget = 64 * (size_t)graph->count; queue.count > 0 && budget > 0; budget--) {
        uint32_t index = queue.items[queue.first];
        struct node *node = &graph->nodes[index];
        queue.first = (queue.first + 1) % queue.capacity;
        queue.count--;
        node->queued = false;
        if (node->taken != NO_NODE)
            offer(graph, &queue, index, node->taken, node->cost);
        if (node->next != NO_NODE)
            offer(graph, &queue, index, node->next,
                  node->cost + (flow_is_call(node->flow) ? cost_after_call(graph, node) : 0));
    }
    free(queue.items);
}

bool graph_explore(struct graph *graph, uint32_t limit)
{
    for (; graph->explored < graph->count && graph->explored < limit; graph->explored++) {
        if (!graph->nodes[graph->explored].is_data)
            explore_node(graph, graph->explored);
    }
    if (graph->count)
        price_paths(graph);
    return graph->explored == graph->count;
}

uint32_t *graph_path(struct graph *graph, uint32_t last, size_t *length)
{
    *length = 0;
    for (uint32_t i = last; i != NO_NODE; i = graph->nodes[i].parent)
        ++*length;
    uint32_t *path = malloc((*length + 1) * sizeof *path);
    if (!path) {
        attempt_starve(graph->code->attempt);
        return NULL;
    }
    for (size_t i = *length; i-- > 0; last = graph->nodes[last].parent)
        path[i] = last;
    return path;
}
