#include "arch/handler/state.h"

static const struct sum lost = {TERM_LOST, 0};

void state_init(struct state *state, struct ledger *ledger)
{
    ledger->term_count = TERM_FIRST_FREE;
    ledger->cell_count = 1;
    *state = (struct state){.ledger = ledger};
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++)
        state->registers[slot] = sum_of_origin((uint8_t)slot);
}

static uint32_t mix(uint32_t hash, uint64_t number)
{
    return (uint32_t)((number ^ (uint64_t)hash << 24) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static uint32_t hash_of(const struct ledger *ledger, struct sum sum)
{
    return mix(sum.term < TERM_FIRST_FREE ? sum.term : ledger->terms[sum.term].hash, sum.addend);
}

uint32_t state_hash(const struct state *state, uint8_t slot)
{
    return hash_of(state->ledger, state->registers[slot]);
}

static struct sum make(struct state *state, struct term term)
{
    struct ledger *ledger = state->ledger;
    if (ledger->term_count == TERM_LIMIT || term.a.term == TERM_LOST || term.b.term == TERM_LOST)
        return lost;
    term.hash = mix(mix(term.kind, hash_of(ledger, term.a)), hash_of(ledger, term.b));
    ledger->terms[ledger->term_count] = term;
    return (struct sum){ledger->term_count++, 0};
}

static struct sum opaque(struct state *state)
{
    return make(state, (struct term){.kind = KIND_OPAQUE, .a = sum_of_number(state->address)});
}

/* A lost value gets a term once it is used, since a copy of it may be found later. */
static struct sum operand(struct state *state, uint8_t slot)
{
    if (slot >= SLOT_LIMIT)
        return sum_of_number(0);
    if (state->registers[slot].term == TERM_LOST)
        state->registers[slot] = opaque(state);
    return state->registers[slot];
}

static struct sum plus(const struct state *state, struct sum sum, uint64_t amount)
{
    return (struct sum){sum.term, arch_wrap(state_arch(state), sum.addend + amount)};
}

static struct sum combine(struct state *state, uint8_t kind, uint32_t a, uint32_t b)
{
    return make(state, (struct term){.kind = kind, .a = {a, 0}, .b = {b, 0}});
}

static struct sum add(struct state *state, struct sum a, struct sum b)
{
    if (a.term == TERM_ZERO || b.term == TERM_ZERO)
        return plus(state, (struct sum){a.term | b.term, a.addend}, b.addend);
    const struct term *rest = &state->ledger->terms[a.term];
    if (state_is_of_kind(state, a, EFFECT_SUBTRACT) && rest->b.term == b.term)
        return plus(state, rest->a, a.addend + b.addend);
    return plus(state, combine(state, EFFECT_ADD, a.term, b.term), a.addend + b.addend);
}

/* Code with no register to spare swaps two by sums, as Linux does to test for an overflow. */
static struct sum subtract(struct state *state, struct sum a, struct sum b)
{
    const struct term *whole = &state->ledger->terms[a.term];
    bool is_sum = state_is_of_kind(state, a, EFFECT_ADD);
    struct sum rest = {a.term, 0};
    if (a.term == b.term && a.term != TERM_LOST)
        rest.term = TERM_ZERO;
    else if (is_sum && whole->a.term == b.term)
        rest = whole->b;
    else if (is_sum && whole->b.term == b.term)
        rest = whole->a;
    else if (b.term != TERM_ZERO)
        rest = combine(state, EFFECT_SUBTRACT, a.term, b.term);
    return plus(state, rest, a.addend - b.addend);
}

static struct sum compute(struct state *state, const struct effect *effect)
{
    struct sum a = operand(state, effect->a), b = operand(state, effect->b);
    uint64_t constant = (uint64_t)effect->constant;
    if (effect->kind == EFFECT_SUBTRACT)
        return plus(state, subtract(state, a, b), constant);
    if (effect->kind == EFFECT_ADD || effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE)
        return plus(state, add(state, a, b), constant);
    if (effect->kind != EFFECT_AND && effect->kind != EFFECT_OR && effect->kind != EFFECT_SHIFT)
        return lost;
    if (a.term == TERM_ZERO)
        return plus(state, sum_of_number(0), bitwise(effect->kind, a.addend, constant));
    if (effect->kind != EFFECT_AND && constant == 0)
        return a;
    return make(state, (struct term){.kind = effect->kind, .a = a, .b = sum_of_number(constant)});
}

static void note(struct state *state, struct cell cell)
{
    struct ledger *ledger = state->ledger;
    cell.previous = state->cells;
    if (ledger->cell_count < CELL_LIMIT)
        ledger->cells[state->cells = ledger->cell_count++] = cell;
}

/* The file has the truth about code and constants, unless they were relocated. */
static bool read_constant(struct code *code, struct sum address, size_t size, int64_t *value)
{
    if (address.term != TERM_ZERO || !code->module || code->module->bias != 0)
        return false;
    const struct segment *segment = contents_segment_at(code->module->contents, address.addend);
    return segment && !segment->writable && code_is_in_file(code, address.addend) &&
           code_literal(code, address.addend, size, value);
}

static struct sum load(struct state *state, struct sum address, uint8_t size)
{
    struct ledger *ledger = state->ledger;
    int64_t constant;
    if (address.term == TERM_LOST || ledger->cell_count == CELL_LIMIT)
        return lost;
    for (uint32_t i = state->cells; i; i = ledger->cells[i].previous) {
        const struct cell *cell = &ledger->cells[i];
        if (cell->address.term != address.term)
            continue;
        if (cell->address.addend == address.addend && cell->size == size)
            return cell->value;
        if (cell->is_stored && cell_overlaps(cell, address, size))
            return lost;
    }
    if (read_constant(&ledger->code, address, size, &constant))
        return plus(state, sum_of_number(0), (uint64_t)constant);
    if (size != state_arch(state)->word_size)
        return lost;
    struct sum value =
        make(state,
             (struct term){.kind = EFFECT_LOAD, .size = size, .a = address, .cells = state->cells});
    note(state, (struct cell){.address = address, .value = value, .size = size});
    return value;
}

static void store(struct state *state, struct sum address, const struct effect *effect)
{
    bool is_whole = effect->slot < SLOT_LIMIT && effect->size == state_arch(state)->word_size;
    if (address.term != TERM_LOST)
        note(state, (struct cell){.address = address,
                                  .value = is_whole ? operand(state, effect->slot) : lost,
                                  .size = effect->size,
                                  .is_stored = true});
}

static void write_register(struct state *state, uint8_t slot, struct sum value)
{
    if (slot == state_arch(state)->sp) {
        value = value.term == TERM_LOST ? opaque(state) : value;
        state->stack_changes += value.term != state->registers[slot].term;
    }
    state->registers[slot] = value;
}

void state_forget(struct state *state, uint64_t slots)
{
    for (; slots; slots &= slots - 1)
        write_register(state, (uint8_t)__builtin_ctzll(slots), lost);
}

void state_apply_effect(struct state *state, const struct effect *effect)
{
    if (effect->kind == EFFECT_STORE)
        store(state, compute(state, effect), effect);
    else if (effect->kind == EFFECT_LOAD && effect->slot < SLOT_LIMIT)
        write_register(state, effect->slot, load(state, compute(state, effect), effect->size));
    else if (effect->kind != EFFECT_COMPARE && effect->slot < SLOT_LIMIT)
        write_register(state, effect->slot, compute(state, effect));
}

void state_apply(struct state *state, const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++)
        state_apply_effect(state, &instruction->effects[i]);
    state_forget(state, instruction->clobbers);
}
