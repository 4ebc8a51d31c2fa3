#include "unwind/analysis/exits.h"

#include "unwind/analysis/derive.h"
#include "unwind/analysis/origin.h"
#include "unwind/analysis/trace.h"

/* Most frames are near a return, so the graph grows in stages. */
enum { FIRST_STAGE = 96, SECOND_STAGE = 1536, TRACE_LIMIT = 24 };

void exits_init(struct exits *exits, struct code *code, const struct frame *frame)
{
    struct code_address at = {frame->pc, frame->isa};
    exits->frame = frame;
    exits->registers = NULL;
    exits->after_call = !frame->exact && code_call_before(code, at, &exits->call);
    exits->limit = exits->traces = 0;
    exits->complete = false;
    graph_init(&exits->graph, code, at);
    /* Nothing follows a call at the end of a function. */
    uint64_t start;
    const struct symbol *symbol = frame->exact ? NULL : code_symbol(code, frame->pc - 1, &start);
    if (symbol && frame->pc - start >= symbol->size)
        exits->traces = TRACE_LIMIT;
}

void exits_free(struct exits *exits)
{
    graph_free(&exits->graph);
}

static bool grow(struct exits *exits, uint32_t most)
{
    if (exits->complete || exits->limit >= most)
        return false;
    if (exits->limit == 0 && exits->frame->exact && exits->graph.count > 0)
        graph_move_origin(&exits->graph,
                          origin_of_stopped(exits->graph.code, exits->frame, exits->registers));
    exits->limit = exits->limit == 0             ? FIRST_STAGE
                   : exits->limit == FIRST_STAGE ? SECOND_STAGE
                                                 : NODE_LIMIT;
    exits->complete = graph_explore(&exits->graph, exits->limit);
    return true;
}

static enum exit_kind kind_of(const struct exits *exits, const struct node *node)
{
    if (node->tried || node->cost == NO_NODE)
        return EXIT_NONE;
    if (node->is_mere_jump)
        return EXIT_JUMP;
    if (node->flow != FLOW_RETURN && node->flow != FLOW_TAIL_CALL && node->flow != FLOW_INDIRECT)
        return EXIT_NONE;
    if (node->cost >= COST_OF_PADDING)
        return EXIT_DOUBTFUL;
    return node->cost == 0 && exits->frame->exact ? EXIT_DIRECT : EXIT_BY_CALLS;
}

static uint32_t best_exit(const struct exits *exits, enum exit_kind *kind)
{
    const struct node *nodes = exits->graph.nodes;
    uint32_t best = NO_NODE;
    *kind = EXIT_NONE;
    for (uint32_t i = 0; i < exits->graph.count; i++) {
        enum exit_kind each = kind_of(exits, &nodes[i]);
        if (each < *kind ||
            (each == *kind && each != EXIT_NONE && nodes[i].cost < nodes[best].cost)) {
            *kind = each;
            best = i;
        }
    }
    return best;
}

static bool run_to(struct exits *exits, uint32_t last, struct trace *trace)
{
    const struct arch *arch = exits->graph.code->attempt->arch;
    exits->graph.nodes[last].tried = true;
    exits->traces++;
    trace_init(trace, exits->graph.code);
    trace->machine.live = exits->frame->exact ? exits->registers : NULL;
    if (exits->after_call)
        trace_return_from(trace, &exits->call);
    else if (!exits->frame->exact && arch->link != NO_SLOT)
        machine_forget(&trace->machine, SLOT_BIT(arch->link));
    return trace_run(trace, &exits->graph, last, TRACE_THROUGH);
}

/* Where the function that is jumped to will return. */
static struct value pass_on_return(struct machine *machine)
{
    const struct arch *arch = machine_arch(machine);
    if (arch->link != NO_SLOT)
        return machine->registers[arch->link];
    machine_apply_effect(
        machine, &(struct effect){EFFECT_LOAD, arch->pc, arch->sp, NO_SLOT, arch->word_size, 0});
    return machine->registers[arch->pc];
}

/* Whether one of the last few short instructions before `at` has loaded `slot` from the stack, and
 * none has restored the link since. */
static bool was_just_popped(struct code *code, struct code_address at, uint8_t slot)
{
    enum { SHORT = 2, DISTANCE = 4 * SHORT };
    const struct arch *arch = code->attempt->arch;
    for (uint64_t back = SHORT; back <= DISTANCE && code_is_in_file(code, at.address - back);
         back += SHORT) {
        struct operation before;
        code_decode(code, (struct code_address){at.address - back, at.isa}, 0, &before);
        if (instruction_writes(&before.main) & SLOT_BIT(arch->link))
            return false;
        for (size_t i = 0; before.size == SHORT && i < before.main.effect_count; i++) {
            const struct effect *load = &before.main.effects[i];
            if (load->kind == EFFECT_LOAD && load->slot == slot && load->a == arch->sp)
                return true;
        }
    }
    return false;
}

/* Thumb-1 and MIPS16 may have popped the return address already, and then only its value tells. */
static bool jumps_to_return_address(struct machine *machine, const struct node *node)
{
    const struct arch *arch = machine_arch(machine);
    struct value jump = machine->registers[arch->pc];
    struct operation call;
    uint64_t pointer;
    if (!machine->live || arch->link == NO_SLOT || jump.base >= arch->register_count ||
        jump.base == arch->link || !value_equal(jump, value_of_register(jump.base)) ||
        !was_just_popped(machine->code, (struct code_address){node->address, node->isa},
                         jump.base) ||
        !registers_get(machine->code->attempt, machine->live, jump.base, &pointer))
        return false;
    struct code_address at = arch_code_address(arch, pointer);
    uint64_t start;
    return code_is_in_file(machine->code, at.address - 1) &&
           code_call_before(machine->code, at, &call) && call.main.link == arch->link &&
           !(code_symbol(machine->code, at.address, &start) && start == at.address);
}

static struct value find_destination(struct machine *machine, enum flow flow)
{
    const struct arch *arch = machine_arch(machine);
    struct value jump = machine->registers[arch->pc], sp = machine->registers[arch->sp];
    jump.addend = (int32_t)((uint32_t)jump.addend - arch->return_offset);
    /* Thumb-1 and s390x return through any register that the address was restored to. */
    bool was_popped = jump.depth == 1 && jump.addend == 0 && arch->link != NO_SLOT &&
                      (jump.base == arch->sp || jump.base == sp.base);
    if (flow == FLOW_RETURN)
        return jump;
    struct value passed = pass_on_return(machine);
    bool restored_link = passed.base < SLOT_LIMIT && passed.depth > 0;
    bool released = !value_equal(sp, value_of_register(arch->sp));
    return was_popped && !restored_link && (released || passed.base == BASE_UNKNOWN) ? jump
                                                                                     : passed;
}

/* Where a call pushes its return address, the function that we ran into after one that never
 * returns seems to be left with nothing on the stack. */
static bool ran_into_another(const struct trace *trace, struct value destination)
{
    struct value at_call = trace->highest_call;
    return trace->made_call && machine_arch(&trace->machine)->link == NO_SLOT &&
           destination.depth == 1 && at_call.depth == 0 && destination.base == at_call.base &&
           destination.offsets[0] <= at_call.addend;
}

/* As a PLT does on its way to the dynamic linker, which takes it off again. */
static bool leaves_more_on_stack(const struct trace *trace, enum flow flow)
{
    uint8_t sp = machine_arch(&trace->machine)->sp;
    struct value now = trace->machine.registers[sp];
    return flow != FLOW_RETURN && value_is_akin(now, value_of_register(sp)) && now.addend < 0;
}

/* What is jumped to gets the link back from there, if it was among them. */
static void forget_pushes(struct machine *machine)
{
    const struct arch *arch = machine_arch(machine);
    machine->registers[arch->sp] = value_of_register(arch->sp);
    for (size_t i = 0; arch->link != NO_SLOT && i < machine->store_count; i++) {
        if (value_equal(machine->stores[i].value, value_of_register(arch->link)))
            machine->registers[arch->link] = machine->stores[i].value;
    }
}

/* In a prologue, what is about to be saved through SP may be restored through the frame pointer. */
static bool may_alias(const struct machine *machine, struct value destination)
{
    for (size_t i = 0; destination.depth > 0 && i < machine->store_count; i++) {
        if (machine->stores[i].address.base != destination.base)
            return true;
    }
    return false;
}

static bool follows_epilogue(const struct machine *machine)
{
    const struct arch *arch = machine_arch(machine);
    if (arch->link == NO_SLOT)
        return false;
    struct value sp = machine->registers[arch->sp], link = machine->registers[arch->link];
    bool has_link = (link.depth == 1 && link.base == sp.base) ||
                    value_equal(link, value_of_register(arch->link));
    return has_link && sp.base < SLOT_LIMIT && sp.depth == 0 && sp.addend > 0;
}

static bool is_settled(const struct exits *exits, enum exit_kind kind)
{
    return kind == EXIT_DIRECT || (kind == EXIT_BY_CALLS && exits->limit >= SECOND_STAGE);
}

enum exit_kind exits_next(struct exits *exits, enum exit_kind worst, struct row *row)
{
    while (exits->traces < TRACE_LIMIT && !exits->graph.code->attempt->starved) {
        enum exit_kind kind;
        uint32_t last = best_exit(exits, &kind);
        if (!is_settled(exits, kind) &&
            grow(exits, worst == EXIT_DIRECT ? FIRST_STAGE : NODE_LIMIT))
            continue;
        if (kind > worst || kind == EXIT_NONE)
            break;
        struct trace trace;
        if (!run_to(exits, last, &trace))
            continue;
        struct node *node = &exits->graph.nodes[last];
        enum flow flow = node->flow;
        if (flow != FLOW_RETURN && node->isa != 0 &&
            jumps_to_return_address(&trace.machine, node)) {
            flow = FLOW_RETURN;
            machine_forget(&trace.machine, SLOT_BIT(machine_arch(&trace.machine)->link));
        }
        if (flow == FLOW_INDIRECT && !node->is_mere_jump && !follows_epilogue(&trace.machine)) {
            node->is_mere_jump = true;
            node->tried = false;
            continue;
        }
        if (leaves_more_on_stack(&trace, flow)) {
            forget_pushes(&trace.machine);
            kind = kind < EXIT_DOUBTFUL ? EXIT_DOUBTFUL : kind;
        }
        struct value destination = find_destination(&trace.machine, flow);
        if (kind < EXIT_DOUBTFUL && (ran_into_another(&trace, destination) ||
                                     (trace.machine.mislaid_link && destination.depth > 0)))
            kind = EXIT_DOUBTFUL;
        if (machine_join_aliases(&trace.machine, destination))
            destination = value_of_register(exits->graph.code->attempt->arch->link);
        else if (kind == EXIT_DIRECT && may_alias(&trace.machine, destination))
            kind = EXIT_BY_CALLS;
        /* A short routine's caller may count on registers that the ABI does not preserve. */
        bool is_straight = exits->complete && exits->graph.count == last + 1 && !trace.made_call;
        if (derive_at_exit(&trace.machine, destination, kind == EXIT_DIRECT && is_straight, row))
            return kind;
    }
    return EXIT_NONE;
}
