#include "arch/handler/paths.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_LIMIT = 1024, ROUTINE_LIMIT = 128, WAITING_LIMIT = 48, FOUND_LIMIT = 8 };
enum { SEEN_SIZE = 2 * STEP_LIMIT };
enum decision { UNDECIDED, RUNS, SKIPS };

struct paths {
    const struct trap_model *model;
    const struct position *handler;
    bool seeks_frame; /* rather than the return from the exception */
    bool has_returned, is_function;
    unsigned steps;
    size_t waiting_count, found_count;
    uint64_t seen[SEEN_SIZE];
    struct path waiting[WAITING_LIMIT], found[FOUND_LIMIT];
    struct ledger ledger;
};

struct paths *paths_new(const struct trap_model *model, struct attempt *attempt,
                        const struct position *handler)
{
    struct paths *paths = malloc(sizeof *paths);
    if (!paths)
        return NULL;
    paths->model = model;
    paths->handler = handler;
    paths->ledger.code = code_around(attempt, &handler->frame);
    return paths;
}

const struct path *paths_at(const struct paths *paths, size_t index)
{
    return &paths->found[index];
}

static void put_aside(struct paths *paths, const struct path *path)
{
    if (paths->waiting_count < WAITING_LIMIT)
        paths->waiting[paths->waiting_count++] = *path;
}

static void note_found(struct paths *paths, const struct path *path)
{
    if (paths->found_count == FOUND_LIMIT)
        return;
    size_t i = paths->found_count++;
    for (; i > 0 && paths->found[i - 1].state.stack_changes > path->state.stack_changes; i--)
        paths->found[i] = paths->found[i - 1];
    paths->found[i] = *path;
}

/* There is room for twice as many as a search has steps. */
static bool is_new(struct paths *paths, const struct path *path)
{
    uint64_t hash = state_hash(&path->state, state_arch(&path->state)->sp) + path->decision;
    uint64_t key = (hash << 32 ^ path->at.address << 1) | 1;
    size_t i = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SEEN_SIZE;
    while (paths->seen[i] && paths->seen[i] != key)
        i = (i + 1) % SEEN_SIZE;
    bool was_seen = paths->seen[i];
    paths->seen[i] = key;
    return !was_seen;
}

static uint32_t word_at(struct attempt *attempt, struct code_address at)
{
    const struct arch *arch = attempt->arch;
    uint8_t bytes[4];
    if (!attempt_read_code(attempt, at.address, bytes, sizeof bytes))
        return 0;
    bool big_endian = arch_code_is_big_endian(arch);
    uint32_t word = (uint32_t)bytes_to_uint(bytes, sizeof bytes, big_endian);
    return at.isa && !big_endian ? word << 16 | word >> 16 : word;
}

/* Leaves the path at the next instruction in line, with this one yet to be applied. */
static void fetch(struct paths *paths, struct path *path, struct operation *operation)
{
    struct code *code = &paths->ledger.code;
    code_decode(code, path->at, path->decoder_state, operation);
    path->state.address = path->at.address;
    if (paths->model->amend && operation->main.size == 4 && operation->main.flow != FLOW_STOP)
        paths->model->amend(&path->state, word_at(code->attempt, path->at), path->at.isa,
                            &operation->main);
    path->at.address += operation->size;
    path->decoder_state = operation->main.next_state;
}

static void go_to(struct path *path, struct code_address target)
{
    path->at = target;
    path->decoder_state = 0;
}

/* A vector often jumps through a word beside it, which only the target may have. */
static bool find_destination(struct paths *paths, const struct state *state, uint64_t *pointer)
{
    struct code *code = &paths->ledger.code;
    const struct arch *arch = code->attempt->arch;
    struct sum pc = state->registers[arch->pc];
    uint8_t bytes[8];
    if (!paths->seeks_frame || !state_is_of_kind(state, pc, EFFECT_LOAD))
        return state_number(state, arch->pc, pointer);
    struct sum place = paths->ledger.terms[pc.term].a;
    if (place.term != TERM_ZERO ||
        !(code_contains(code, place.addend) || attempt_module(code->attempt, place.addend)) ||
        !attempt_read(code->attempt, place.addend, bytes, arch->word_size, MEMORY_OTHER))
        return false;
    *pointer = bytes_to_uint(bytes, arch->word_size, arch->big_endian) + pc.addend;
    return true;
}

/* Applies a jump of any kind. False if its destination is not known. */
static bool jump(struct paths *paths, struct path *path, const struct instruction *instruction)
{
    const struct arch *arch = state_arch(&path->state);
    uint64_t pointer;
    state_forget(&path->state, SLOT_BIT(arch->pc));
    state_apply(&path->state, instruction);
    if (instruction->flow == FLOW_JUMP)
        go_to(path, (struct code_address){instruction->target, instruction->target_isa});
    else if (instruction->flow != FLOW_STOP && find_destination(paths, &path->state, &pointer))
        go_to(path, arch_code_address(arch, pointer));
    else
        return false;
    return true;
}

static void enter(struct path *path, const struct instruction *call)
{
    const struct arch *arch = state_arch(&path->state);
    struct instruction linking = {.size = call->size};
    uint8_t link = call->link == NO_SLOT ? SCRATCH_SLOT : call->link;
    emit_constant(&linking, link, (int64_t)(path->at.address | path->at.isa));
    if (call->link == NO_SLOT) {
        emit_add(&linking, arch->sp, arch->sp, -arch->word_size);
        emit_store(&linking, link, arch->sp, 0, arch->word_size);
    }
    state_apply(&path->state, &linking);
    go_to(path, (struct code_address){call->target, call->target_isa});
}

/* A routine that saves or restores a context keeps no ABI. It is straight, or it moves SP. */
static bool run_routine(struct paths *paths, struct path *path, const struct instruction *call)
{
    uint8_t sp = state_arch(&path->state)->sp;
    struct path inner = *path;
    struct operation operation;
    const struct instruction *instruction = &operation.main;
    bool is_straight = true;
    enter(&inner, call);
    for (unsigned count = 0; inner.at.address != path->at.address; count++) {
        if (count == ROUTINE_LIMIT || !code_contains(&paths->ledger.code, inner.at.address))
            return false;
        fetch(paths, &inner, &operation);
        if (instruction->conditional)
            is_straight = false;
        else if (instruction->flow == FLOW_NEXT)
            state_apply(&inner.state, instruction);
        else if (flow_is_call(instruction->flow) || !jump(paths, &inner, instruction))
            return false;
    }
    if (!is_straight && state_hash(&inner.state, sp) == state_hash(&path->state, sp))
        return false;
    path->state = inner.state;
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
static void return_from_call(struct paths *paths, struct path *path)
{
    const struct arch *arch = state_arch(&path->state);
    uint64_t kept = arch->preserved | SLOT_BIT(arch->sp) | SLOT_BIT(arch->pc);
    state_forget(&path->state, (paths->model->general & ~kept) | slot_bit_if_any(arch->link));
    path->calls++;
    path->has_strayed |= strays(&paths->ledger.code, path->at.address);
}

static bool waits_at(const struct paths *paths, uint64_t address)
{
    return paths->seeks_frame && !paths->handler->frame.exact &&
           paths->handler->frame.pc == address;
}

static bool calls_frames_function(struct paths *paths, const struct instruction *call)
{
    uint64_t start;
    return paths->seeks_frame && call->flow == FLOW_CALL &&
           code_symbol(&paths->ledger.code, frame_lookup_address(&paths->handler->frame), &start) &&
           start == call->target;
}

static void pass_call(struct paths *paths, struct path *path, const struct instruction *call)
{
    if (waits_at(paths, path->at.address)) {
        note_found(paths, path);
        return;
    }
    state_apply(&path->state, call);
    if (calls_frames_function(paths, call)) {
        enter(path, call);
    } else if (call->flow != FLOW_CALL || !run_routine(paths, path, call)) {
        return_from_call(paths, path);
    }
    put_aside(paths, path);
}

/* A return counts unless the path may have run on from a call that never returns. */
static void note_return(struct paths *paths, const struct path *path, enum flow flow)
{
    const struct arch *arch = state_arch(&path->state);
    uint8_t holder = flow == FLOW_RETURN ? arch->pc : arch->link;
    uint64_t start;
    if (holder != NO_SLOT && state_has_lost(&path->state, holder))
        return;
    paths->has_returned = true;
    paths->is_function =
        paths->found_count == 0 && !path->has_strayed &&
        (path->calls == 0 || code_symbol(&paths->ledger.code, path->state.address, &start));
}

static void take_jump(struct paths *paths, struct path *path, const struct instruction *instruction)
{
    const struct arch *arch = state_arch(&path->state);
    enum flow flow = instruction->flow;
    uint64_t link;
    bool is_known = jump(paths, path, instruction);
    /* Entry code may set the link by itself, so that the handler returns to common code. */
    if (arch->link != NO_SLOT && state_number(&path->state, arch->link, &link) &&
        waits_at(paths, arch_code_address(arch, link).address))
        note_found(paths, path);
    else if (is_known && (paths->seeks_frame || flow != FLOW_TRAP_RETURN))
        put_aside(paths, path);
    else if (!paths->seeks_frame && !is_known && flow == FLOW_TRAP_RETURN)
        note_found(paths, path);
    else if (!paths->seeks_frame && (flow == FLOW_RETURN || flow == FLOW_TAIL_CALL))
        note_return(paths, path, flow);
}

/* Conditional instructions in a row are taken to share their condition. */
static void run_conditional(struct paths *paths, struct path *path,
                            const struct instruction *instruction)
{
    if (path->decision == UNDECIDED) {
        struct path other = *path;
        other.decision = RUNS;
        state_apply(&other.state, instruction);
        put_aside(paths, &other);
        path->decision = SKIPS;
    } else if (path->decision == RUNS) {
        state_apply(&path->state, instruction);
    }
}

/* Follows a path up to its next jump or call. */
static void run_block(struct paths *paths, struct path *path)
{
    const struct frame *frame = &paths->handler->frame;
    struct operation operation;
    const struct instruction *instruction = &operation.main;
    while (paths->steps < STEP_LIMIT && is_new(paths, path)) {
        paths->steps++;
        uint64_t distance = frame->pc - path->at.address;
        fetch(paths, path, &operation);
        /* The frame may stand between two instructions that are decoded as one. */
        if (paths->seeks_frame && frame->exact && distance < operation.size) {
            state_forget(&path->state, distance ? slot_bit_if_any(instruction->link) : 0);
            note_found(paths, path);
            return;
        }
        if (instruction->flow == FLOW_NEXT && instruction->conditional) {
            run_conditional(paths, path, instruction);
            continue;
        }
        path->decision = UNDECIDED;
        if (instruction->flow == FLOW_NEXT) {
            state_apply(&path->state, instruction);
            continue;
        }
        if (flow_is_call(instruction->flow)) {
            pass_call(paths, path, instruction);
            return;
        }
        if (instruction->conditional)
            put_aside(paths, path);
        take_jump(paths, path, instruction);
        return;
    }
}

static size_t search(struct paths *paths, struct path *path)
{
    paths->has_returned = paths->is_function = false;
    paths->steps = 0;
    paths->waiting_count = paths->found_count = 0;
    memset(paths->seen, 0, sizeof paths->seen);
    put_aside(paths, path);
    while (paths->waiting_count > 0 && paths->steps < STEP_LIMIT && !paths->has_returned) {
        struct path *next = paths->waiting, *end = next + paths->waiting_count--;
        for (struct path *other = next + 1; other < end; other++)
            next = other->calls < next->calls ? other : next;
        *path = *next;
        memmove(next, next + 1, (size_t)(end - next - 1) * sizeof *next);
        run_block(paths, path);
    }
    return paths->found_count;
}

static void begin(struct paths *paths, const struct vector *vector, struct path *path)
{
    const struct frame *frame = &paths->handler->frame;
    *path = (struct path){.at = vector ? vector->at : (struct code_address){frame->pc, frame->isa}};
    paths->seeks_frame = vector;
    state_init(&path->state, &paths->ledger);
    if (paths->model->begin)
        paths->model->begin(paths->handler, vector, &path->state);
}

size_t paths_from_vector(struct paths *paths, const struct vector *vector)
{
    struct path path;
    struct operation first;
    begin(paths, vector, &path);
    code_decode(&paths->ledger.code, vector->at, 0, &first);
    path.calls = first.main.is_padding; /* an unused vector runs on into the next */
    return search(paths, &path);
}

size_t paths_to_trap_return(struct paths *paths, bool *is_function)
{
    struct path path;
    begin(paths, NULL, &path);
    if (!paths->handler->frame.exact)
        return_from_call(paths, &path);
    size_t count = search(paths, &path);
    *is_function = paths->is_function;
    return count;
}
