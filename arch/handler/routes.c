#include "arch/handler/routes.h"

#include "unwind/row_cache.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_LIMIT = 1024, ROUTINE_LIMIT = 128, WAITING_LIMIT = 48, FOUND_LIMIT = 8 };
enum { DECODED_LIMIT = 1 << 19 }; /* for all searches together */
enum { SEEN_SIZE = 2 * STEP_LIMIT };
enum decision { UNDECIDED, RUNS, SKIPS };

struct routes {
    const struct trap_model *model;
    const struct position *handler;
    bool seeks_frame; /* rather than the return from the exception */
    bool has_returned, is_function;
    bool asked_target; /* where a jump leads */
    unsigned steps, decoded;
    size_t waiting_count, found_count;
    uint64_t seen[SEEN_SIZE];
    struct route waiting[WAITING_LIMIT], found[FOUND_LIMIT];
    struct ledger ledger;
};

struct routes *routes_new(const struct trap_model *model, struct attempt *attempt,
                          const struct position *handler)
{
    struct routes *routes = malloc(sizeof *routes);
    if (!routes)
        return NULL;
    routes->model = model;
    routes->decoded = 0;
    routes->handler = handler;
    routes->ledger.code = code_around(attempt, &handler->frame);
    return routes;
}

const struct route *routes_at(const struct routes *routes, size_t index)
{
    return &routes->found[index];
}

static void put_aside(struct routes *routes, const struct route *route)
{
    if (routes->waiting_count < WAITING_LIMIT)
        routes->waiting[routes->waiting_count++] = *route;
}

static void note_found(struct routes *routes, const struct route *route)
{
    if (routes->found_count == FOUND_LIMIT)
        return;
    size_t i = routes->found_count++;
    for (; i > 0 && routes->found[i - 1].state.stack_changes > route->state.stack_changes; i--)
        routes->found[i] = routes->found[i - 1];
    routes->found[i] = *route;
}

/* There is room for twice as many as a search has steps. */
static bool is_new(struct routes *routes, const struct route *route)
{
    uint64_t hash = state_hash(&route->state, state_arch(&route->state)->sp) + route->decision;
    uint64_t key = (hash << 32 ^ route->at.address << 1) | 1;
    size_t i = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SEEN_SIZE;
    while (routes->seen[i] && routes->seen[i] != key)
        i = (i + 1) % SEEN_SIZE;
    bool was_seen = routes->seen[i];
    routes->seen[i] = key;
    return !was_seen;
}

/* Leaves the route at the next instruction in line, with this one yet to be applied. */
static void fetch(struct routes *routes, struct route *route, struct operation *operation)
{
    struct code *code = &routes->ledger.code;
    code_decode(code, route->at, route->decoder_state, operation);
    emit_stop_if(&operation->main, ++routes->decoded > DECODED_LIMIT);
    route->state.address = route->at.address;
    if (routes->model->amend && operation->main.size == 4 && operation->main.flow != FLOW_STOP)
        routes->model->amend(&route->state, code_word_at(code->attempt, route->at), route->at.isa,
                             &operation->main);
    route->at.address += operation->size;
    route->decoder_state = operation->main.next_state;
}

static void go_to(struct route *route, struct code_address target)
{
    route->at = target;
    route->decoder_state = 0;
}

/* A vector often jumps through a word beside it, which only the target may have. */
static bool find_destination(struct routes *routes, const struct state *state, uint64_t *pointer)
{
    struct code *code = &routes->ledger.code;
    const struct arch *arch = code->attempt->arch;
    struct sum pc = state->registers[arch->pc];
    uint8_t bytes[8];
    if (!routes->seeks_frame || !state_is_of_kind(state, pc, EFFECT_LOAD))
        return state_number(state, arch->pc, pointer);
    struct sum place = routes->ledger.terms[pc.term].a;
    routes->asked_target |= place.term == TERM_ZERO;
    if (place.term != TERM_ZERO ||
        !(code_contains(code, place.addend) || attempt_module(code->attempt, place.addend)) ||
        !attempt_read(code->attempt, place.addend, bytes, arch->word_size, MEMORY_OTHER))
        return false;
    *pointer = bytes_to_uint(bytes, arch->word_size, arch->big_endian) + pc.addend;
    return true;
}

/* Applies a jump of any kind. False if its destination is not known. */
static bool jump(struct routes *routes, struct route *route, const struct instruction *instruction)
{
    const struct arch *arch = state_arch(&route->state);
    uint64_t pointer;
    state_forget(&route->state, SLOT_BIT(arch->pc));
    state_apply(&route->state, instruction);
    if (instruction->flow == FLOW_JUMP)
        go_to(route, (struct code_address){instruction->target, instruction->target_isa});
    else if (instruction->flow != FLOW_STOP && find_destination(routes, &route->state, &pointer))
        go_to(route, arch_code_address(arch, pointer));
    else
        return false;
    return true;
}

static void enter(struct route *route, const struct instruction *call)
{
    const struct arch *arch = state_arch(&route->state);
    struct instruction linking = {.size = call->size};
    uint8_t link = call->link == NO_SLOT ? SCRATCH_SLOT : call->link;
    emit_constant(&linking, link, (int64_t)(route->at.address | route->at.isa));
    if (call->link == NO_SLOT) {
        emit_add(&linking, arch->sp, arch->sp, -arch->word_size);
        emit_store(&linking, link, arch->sp, 0, arch->word_size);
    }
    state_apply(&route->state, &linking);
    go_to(route, (struct code_address){call->target, call->target_isa});
}

/* A routine that saves or restores a context keeps no ABI. It is straight, or it moves SP. */
static bool run_routine(struct routes *routes, struct route *route, const struct instruction *call)
{
    uint8_t sp = state_arch(&route->state)->sp;
    struct route inner = *route;
    struct operation operation;
    const struct instruction *instruction = &operation.main;
    bool is_straight = true;
    enter(&inner, call);
    for (unsigned count = 0; inner.at.address != route->at.address; count++) {
        if (count == ROUTINE_LIMIT || !code_contains(&routes->ledger.code, inner.at.address))
            return false;
        fetch(routes, &inner, &operation);
        if (instruction->conditional)
            is_straight = false;
        else if (instruction->flow == FLOW_NEXT)
            state_apply(&inner.state, instruction);
        else if (flow_is_call(instruction->flow) || !jump(routes, &inner, instruction))
            return false;
    }
    if (!is_straight && state_hash(&inner.state, sp) == state_hash(&route->state, sp))
        return false;
    route->state = inner.state;
    return true;
}

/* Labels without a size are parts of one routine. */
static bool strays(struct code *code, uint64_t next)
{
    uint64_t start;
    const struct symbol *symbol = code_symbol(code, next - 1, &start);
    if (symbol && next - start < symbol->size)
        return false;
    if (symbol && symbol->sized)
        return true;
    symbol = code_symbol(code, next, &start);
    return symbol && symbol->sized;
}

/* A function may leave the system registers alone, but keeps only what the ABI says. */
static void return_from_call(struct routes *routes, struct route *route)
{
    const struct arch *arch = state_arch(&route->state);
    uint64_t kept = arch->preserved | SLOT_BIT(arch->sp) | SLOT_BIT(arch->pc);
    state_forget(&route->state, (routes->model->general & ~kept) | slot_bit_if_any(arch->link));
    route->calls++;
    route->has_strayed |= strays(&routes->ledger.code, route->at.address);
}

static bool waits_at(const struct routes *routes, uint64_t address)
{
    return routes->seeks_frame && !routes->handler->frame.exact &&
           routes->handler->frame.pc == address;
}

static bool calls_frames_function(struct routes *routes, const struct instruction *call)
{
    uint64_t start;
    return routes->seeks_frame && call->flow == FLOW_CALL &&
           code_symbol(&routes->ledger.code, frame_lookup_address(&routes->handler->frame),
                       &start) &&
           start == call->target;
}

static void pass_call(struct routes *routes, struct route *route, const struct instruction *call)
{
    if (waits_at(routes, route->at.address)) {
        note_found(routes, route);
        return;
    }
    state_apply(&route->state, call);
    if (calls_frames_function(routes, call)) {
        enter(route, call);
        route->was_called = true;
    } else if (call->flow != FLOW_CALL || !run_routine(routes, route, call)) {
        return_from_call(routes, route);
    }
    put_aside(routes, route);
}

/* A return counts unless the route may have run on from a call that never returns. */
static void note_return(struct routes *routes, const struct route *route, enum flow flow)
{
    const struct arch *arch = state_arch(&route->state);
    uint8_t holder = flow == FLOW_RETURN ? arch->pc : arch->link;
    uint64_t start;
    if (holder != NO_SLOT && state_has_lost(&route->state, holder))
        return;
    routes->has_returned = true;
    routes->is_function =
        routes->found_count == 0 && !route->has_strayed &&
        (route->calls == 0 || code_symbol(&routes->ledger.code, route->state.address, &start));
}

static void take_jump(struct routes *routes, struct route *route,
                      const struct instruction *instruction)
{
    const struct arch *arch = state_arch(&route->state);
    enum flow flow = instruction->flow;
    uint64_t link;
    bool is_known = jump(routes, route, instruction);
    /* Entry code may set the link by itself, so that the handler returns to common code. */
    if (arch->link != NO_SLOT && state_number(&route->state, arch->link, &link) &&
        waits_at(routes, arch_code_address(arch, link).address))
        note_found(routes, route);
    else if (is_known && (routes->seeks_frame || flow != FLOW_TRAP_RETURN))
        put_aside(routes, route);
    else if (!routes->seeks_frame && !is_known && flow == FLOW_TRAP_RETURN)
        note_found(routes, route);
    else if (!routes->seeks_frame && (flow == FLOW_RETURN || flow == FLOW_TAIL_CALL))
        note_return(routes, route, flow);
}

/* Conditional instructions in a row are taken to share their condition. */
static void run_conditional(struct routes *routes, struct route *route,
                            const struct instruction *instruction)
{
    if (route->decision == UNDECIDED) {
        struct route other = *route;
        other.decision = RUNS;
        state_apply(&other.state, instruction);
        put_aside(routes, &other);
        route->decision = SKIPS;
    } else if (route->decision == RUNS) {
        state_apply(&route->state, instruction);
    }
}

/* Follows a route up to its next jump or call. */
static void run_block(struct routes *routes, struct route *route)
{
    const struct frame *frame = &routes->handler->frame;
    struct operation operation;
    const struct instruction *instruction = &operation.main;
    while (routes->steps < STEP_LIMIT && is_new(routes, route)) {
        routes->steps++;
        uint64_t distance = frame->pc - route->at.address;
        fetch(routes, route, &operation);
        /* The frame may stand between two instructions that are decoded as one. */
        if (routes->seeks_frame && frame->exact && distance < operation.size) {
            state_forget(&route->state, distance ? slot_bit_if_any(instruction->link) : 0);
            note_found(routes, route);
            return;
        }
        if (instruction->flow == FLOW_NEXT && instruction->conditional) {
            run_conditional(routes, route, instruction);
            continue;
        }
        route->decision = UNDECIDED;
        if (instruction->flow == FLOW_NEXT) {
            state_apply(&route->state, instruction);
            continue;
        }
        if (flow_is_call(instruction->flow)) {
            pass_call(routes, route, instruction);
            return;
        }
        if (instruction->conditional)
            put_aside(routes, route);
        take_jump(routes, route, instruction);
        return;
    }
}

static size_t search(struct routes *routes, struct route *route)
{
    routes->has_returned = routes->is_function = routes->asked_target = false;
    routes->steps = 0;
    routes->waiting_count = routes->found_count = 0;
    memset(routes->seen, 0, sizeof routes->seen);
    put_aside(routes, route);
    while (routes->waiting_count > 0 && routes->steps < STEP_LIMIT && !routes->has_returned) {
        struct route *next = routes->waiting, *end = next + routes->waiting_count--;
        for (struct route *other = next + 1; other < end; other++)
            next = other->calls < next->calls ? other : next;
        *route = *next;
        memmove(next, next + 1, (size_t)(end - next - 1) * sizeof *next);
        run_block(routes, route);
    }
    return routes->found_count;
}

static void begin(struct routes *routes, const struct vector *vector, struct route *route)
{
    const struct frame *frame = &routes->handler->frame;
    *route =
        (struct route){.at = vector ? vector->at : (struct code_address){frame->pc, frame->isa}};
    routes->seeks_frame = vector;
    state_init(&route->state, &routes->ledger);
    if (routes->model->begin)
        routes->model->begin(routes->handler, vector, &route->state);
}

/* x86 has 256 vectors, so those that lead elsewhere are remembered. */
size_t routes_from_vector(struct routes *routes, const struct vector *vector)
{
    struct attempt *attempt = routes->ledger.code.attempt;
    const struct frame *frame = &routes->handler->frame;
    struct route route;
    struct operation first;
    if (row_cache_recall(attempt, frame, ASKED_WAY_IN, vector->at.address))
        return 0;
    begin(routes, vector, &route);
    code_decode(&routes->ledger.code, vector->at, 0, &first);
    route.calls = first.main.is_padding; /* an unused vector runs on into the next */
    size_t count = search(routes, &route);
    if (count == 0 && !routes->asked_target && routes->decoded <= DECODED_LIMIT)
        row_cache_remember(attempt, frame, ASKED_WAY_IN, vector->at.address, "", 0);
    return count;
}

size_t routes_to_trap_return(struct routes *routes, bool *is_function)
{
    struct route route;
    begin(routes, NULL, &route);
    if (!routes->handler->frame.exact)
        return_from_call(routes, &route);
    size_t count = search(routes, &route);
    *is_function = routes->is_function;
    return count;
}
