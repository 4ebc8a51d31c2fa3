#include "unwind/analysis/machine.h"

#include "unwind/chain.h"

#include <string.h>

/* A loop that probes the stack moves by pages. */
enum { SMALLEST_PROBE = 1024 };

static const struct value unknown = {.base = BASE_UNKNOWN};

void machine_init(struct machine *machine, struct code *code)
{
    machine->code = code;
    machine->live = NULL;
    machine->store_count = 0;
    machine->mislaid_link = false;
    machine->new_stacks = 0;
    machine->address = machine->probed_at = 0;
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++)
        machine->registers[slot] = value_of_register((uint8_t)slot);
}

static struct value plus(const struct machine *machine, struct value value, uint64_t amount)
{
    int64_t sum =
        sign_extend((uint64_t)value.addend + amount, 8u * machine_arch(machine)->word_size);
    if (value.base == BASE_UNKNOWN || sum < INT32_MIN || sum > INT32_MAX)
        return unknown;
    value.addend = (int32_t)sum;
    return value;
}

static struct value constant(const struct machine *machine, uint64_t number)
{
    return plus(machine, (struct value){.base = BASE_CONSTANT}, number);
}

static struct value operand(const struct machine *machine, uint8_t slot)
{
    return slot < SLOT_LIMIT ? machine->registers[slot] : constant(machine, 0);
}

static struct value sum_of(const struct machine *machine, const struct effect *effect)
{
    struct value a = operand(machine, effect->a), b = operand(machine, effect->b);
    if (b.base == BASE_CONSTANT)
        return plus(machine, a, (uint64_t)b.addend + (uint64_t)effect->constant);
    if (a.base == BASE_CONSTANT)
        return plus(machine, b, (uint64_t)a.addend + (uint64_t)effect->constant);
    return unknown;
}

static struct value factor(const struct machine *machine, uint8_t slot)
{
    struct code *code = machine->code;
    uint64_t number;
    if (!(machine_arch(machine)->decoder->fixed_registers & slot_bit_if_any(slot)))
        return operand(machine, slot);
    code->used_registers = true;
    return code->registers && registers_get(code->attempt, code->registers, slot, &number)
               ? constant(machine, number)
               : unknown;
}

static struct value product_of(const struct machine *machine, const struct effect *effect)
{
    struct value a = factor(machine, effect->a), b = factor(machine, effect->b);
    return a.base == BASE_CONSTANT && b.base == BASE_CONSTANT
               ? constant(machine, (uint64_t)((int64_t)a.addend * b.addend))
               : unknown;
}

static struct value compute(const struct machine *machine, const struct effect *effect)
{
    struct value a = operand(machine, effect->a), b = operand(machine, effect->b);
    uint64_t number = (uint64_t)effect->constant, left = (uint64_t)a.addend;
    if (effect->kind == EFFECT_ADD)
        return sum_of(machine, effect);
    if (effect->kind == EFFECT_MULTIPLY)
        return product_of(machine, effect);
    if (effect->kind == EFFECT_SUBTRACT) {
        if (value_is_akin(a, b))
            return constant(machine, left - (uint64_t)b.addend + number);
        return b.base == BASE_CONSTANT ? plus(machine, a, number - (uint64_t)b.addend) : unknown;
    }
    if (a.base != BASE_CONSTANT)
        return effect->kind != EFFECT_AND && number == 0 ? a : unknown;
    if (effect->kind == EFFECT_SHIFT)
        return constant(machine, left << (number & 63));
    return constant(machine, effect->kind == EFFECT_AND ? left & number : left | number);
}

static void write_register(struct machine *machine, uint8_t slot, struct value value)
{
    struct value *held = &machine->registers[slot];
    if (slot == machine_arch(machine)->sp) {
        /* What is pushed afterwards can still be found, relative to the new value. */
        if (value.base == BASE_UNKNOWN)
            value = (struct value){.base = BASE_NEW_STACK, .offsets = {++machine->new_stacks}};
        bool by_pages =
            value_is_akin(value, *held) && (int64_t)held->addend - value.addend >= SMALLEST_PROBE;
        machine->probed_at = by_pages ? machine->address : 0;
    }
    *held = value;
}

void machine_forget(struct machine *machine, uint64_t slots)
{
    for (; slots; slots &= slots - 1)
        write_register(machine, (uint8_t)__builtin_ctzll(slots), unknown);
}

static bool overlaps(const struct store *store, struct value address, size_t size)
{
    int64_t distance = (int64_t)address.addend - store->address.addend;
    return value_is_akin(store->address, address) && distance < store->size &&
           -distance < (int64_t)size;
}

static size_t size_of_slot(const struct arch *arch, uint8_t slot)
{
    return slot < arch->register_count ? arch_register_size(arch, slot) : arch->word_size;
}

static struct value load(struct machine *machine, const struct effect *effect)
{
    int64_t literal;
    if (effect->a == NO_SLOT && effect->b == NO_SLOT)
        return code_literal(machine->code, (uint64_t)effect->constant, effect->size, &literal)
                   ? constant(machine, (uint64_t)literal)
                   : unknown;
    const struct arch *arch = machine_arch(machine);
    struct value address = sum_of(machine, effect);
    for (size_t i = 0; i < machine->store_count; i++) {
        struct store *store = &machine->stores[i];
        if (!overlaps(store, address, effect->size))
            continue;
        if (!value_equal(store->address, address) || store->size != effect->size)
            return unknown;
        store->reloaded = true;
        store->reloaded_to = effect->slot;
        return store->value;
    }
    size_t whole = size_of_slot(arch, effect->slot);
    if (address.base >= SLOT_LIMIT || address.depth == 2 || effect->size != whole)
        return unknown;
    address.offsets[address.depth++] = address.addend;
    address.addend = 0;
    return address;
}

static void remove_store(struct machine *machine, size_t index)
{
    memmove(&machine->stores[index], &machine->stores[index + 1],
            (--machine->store_count - index) * sizeof *machine->stores);
}

/* Stores through other pointers are taken not to hit what a function has saved. */
static bool is_on_stack(const struct machine *machine, struct value address)
{
    const struct arch *arch = machine_arch(machine);
    uint64_t pointers = machine->code->frame_pointers | SLOT_BIT(arch->sp);
    return value_is_akin(address, machine->registers[arch->sp]) || address.base == BASE_NEW_STACK ||
           (address.base < SLOT_LIMIT && address.depth == 0 && pointers & SLOT_BIT(address.base));
}

/* A copy may have been made before the path began. */
static bool holds_link(const struct machine *machine, uint8_t slot)
{
    struct attempt *attempt = machine->code->attempt;
    uint8_t link = attempt->arch->link;
    struct value held = operand(machine, slot);
    uint64_t copy, original;
    if (link == NO_SLOT || held.base >= attempt->arch->register_count ||
        !value_equal(held, value_of_register(held.base)))
        return false;
    return held.base == link ||
           (machine->live && registers_get(attempt, machine->live, held.base, &copy) &&
            registers_get(attempt, machine->live, link, &original) && copy == original);
}

static void store(struct machine *machine, const struct effect *effect)
{
    const struct arch *arch = machine_arch(machine);
    struct value address = sum_of(machine, effect);
    if (!is_on_stack(machine, address)) {
        machine->mislaid_link |= holds_link(machine, effect->slot);
        return;
    }
    for (size_t i = machine->store_count; i-- > 0;) {
        if (overlaps(&machine->stores[i], address, effect->size))
            remove_store(machine, i);
    }
    /* The oldest are a prologue's, and the newest may be those of a function that we ran into. */
    if (machine->store_count == STORE_LIMIT)
        remove_store(machine, STORE_LIMIT / 2);
    bool whole = effect->slot < SLOT_LIMIT && effect->size >= size_of_slot(arch, effect->slot);
    machine->stores[machine->store_count++] =
        (struct store){.address = address,
                       .value = whole ? machine->registers[effect->slot] : unknown,
                       .size = effect->size};
}

/* For a path that begins inside such a loop, after SP has moved. */
static bool is_pages_below_sp(const struct machine *machine, uint8_t slot)
{
    struct attempt *attempt = machine->code->attempt;
    uint64_t sp, limit;
    return machine->live && registers_get(attempt, machine->live, attempt->arch->sp, &sp) &&
           registers_get(attempt, machine->live, slot, &limit) && sp - limit < FRAME_SIZE_LIMIT &&
           (sp - limit) % SMALLEST_PROBE == 0 && sp != limit;
}

/* A path goes round a probing loop once at most, but the loop ends with SP at its limit. */
static void finish_probing(struct machine *machine, const struct effect *comparison)
{
    uint8_t sp = machine_arch(machine)->sp;
    if (comparison->a != sp && comparison->b != sp)
        return;
    struct value limit = operand(machine, comparison->a == sp ? comparison->b : comparison->a);
    struct value *now = &machine->registers[sp];
    if (value_is_akin(limit, *now)
            ? limit.addend < now->addend
            : limit.base < SLOT_LIMIT && limit.depth == 0 &&
                  (machine->probed_at || is_pages_below_sp(machine, limit.base))) {
        *now = limit;
        machine->probed_at = 0;
    }
}

/* A probing loop that counts its turns leaves SP where we cannot tell. */
void machine_leave_loop(struct machine *machine, uint64_t head)
{
    if (machine->probed_at && machine->probed_at - head <= machine->address - head)
        machine_forget(machine, SLOT_BIT(machine_arch(machine)->sp));
}

/* The size of a very large frame, or an offset into one, is put in a register some instructions
 * before it is used. */
static void look_up_frame_size(struct machine *machine, const struct effect *effect)
{
    uint8_t sp = machine_arch(machine)->sp;
    if (!machine->live || effect->a != sp || effect->b >= SLOT_LIMIT ||
        (effect->slot != sp && effect->kind != EFFECT_ADD))
        return;
    struct value *size = &machine->registers[effect->b];
    uint64_t number;
    if (size->base < SLOT_LIMIT && size->depth == 0 && size->base != sp &&
        registers_get(machine->code->attempt, machine->live, size->base, &number))
        *size = constant(machine, number + (uint64_t)size->addend);
}

void machine_apply_effect(struct machine *machine, const struct effect *effect)
{
    look_up_frame_size(machine, effect);
    if (effect->kind == EFFECT_STORE)
        store(machine, effect);
    else if (effect->kind == EFFECT_COMPARE)
        finish_probing(machine, effect);
    else if (effect->slot < SLOT_LIMIT)
        write_register(machine, effect->slot,
                       effect->kind == EFFECT_LOAD ? load(machine, effect)
                                                   : compute(machine, effect));
}

void machine_apply(struct machine *machine, const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++)
        machine_apply_effect(machine, &instruction->effects[i]);
    machine_forget(machine, instruction->clobbers);
}

void machine_apply_operation(struct machine *machine, const struct operation *operation)
{
    machine_apply(machine, &operation->main);
    if (operation->main.delay != DELAY_NONE)
        machine_apply(machine, &operation->slot);
}

bool machine_join_aliases(struct machine *machine, struct value destination)
{
    const struct store *stores = machine->stores, *end = stores + machine->store_count,
                       *link = stores;
    while (link < end &&
           (link->reloaded ||
            !value_equal(link->value, value_of_register(machine_arch(machine)->link))))
        link++;
    if (link == end || destination.depth != 1 || link->address.base == destination.base)
        return false;
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        struct value *loaded = &machine->registers[slot];
        if (loaded->base != destination.base || loaded->depth != 1 || loaded->addend != 0)
            continue;
        struct value address =
            plus(machine, link->address,
                 (uint64_t)loaded->offsets[0] - (uint64_t)destination.offsets[0]);
        for (const struct store *store = stores; store < end; store++) {
            if (value_equal(store->address, address))
                *loaded = store->value;
        }
    }
    return true;
}
