/* Variables that have no symbol, by the addresses that a function's code computes. */
#include "server/os/linux/kernel.h"
#include "unwind/analysis/instruction.h"

enum { CODE_LIMIT = 1024, SMALLEST_ADDRESS = 1 << 12 };

/* The code is read straight through, whatever its jumps. A wrong value does no harm. */
struct sweep {
    struct guest_reader *reader;
    struct candidates *found;
    uint64_t known;
    uint64_t values[SLOT_LIMIT];
};

static void offer(struct sweep *sweep, uint64_t address)
{
    struct candidates *found = sweep->found;
    for (size_t i = 0; i < found->count; i++) {
        if (found->addresses[i] == address)
            return;
    }
    if (address >= SMALLEST_ADDRESS && found->count < CANDIDATE_LIMIT)
        found->addresses[found->count++] = address;
}

static bool knows(const struct sweep *sweep, uint8_t slot)
{
    return slot == NO_SLOT || sweep->known & slot_bit_if_any(slot);
}

static uint64_t value_of(const struct sweep *sweep, uint8_t slot)
{
    return sweep->known & slot_bit_if_any(slot) ? sweep->values[slot] : 0;
}

static void drop(struct sweep *sweep, uint64_t slots)
{
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (sweep->known & slots & SLOT_BIT(slot))
            offer(sweep, sweep->values[slot]);
    }
    sweep->known &= ~slots;
}

static bool compute(struct sweep *sweep, const struct effect *effect, uint64_t *value)
{
    const struct arch *arch = sweep->reader->source->arch;
    uint64_t a = value_of(sweep, effect->a), constant = (uint64_t)effect->constant;
    uint64_t sum = arch_wrap(arch, a + value_of(sweep, effect->b) + constant);
    bool is_known = knows(sweep, effect->a) && knows(sweep, effect->b);
    switch ((enum effect_kind)effect->kind) {
    case EFFECT_ADD:
        *value = sum;
        if (!is_known && sum != constant)
            offer(sweep, sum);
        return is_known;
    case EFFECT_AND:
        *value = a & constant;
        return knows(sweep, effect->a);
    case EFFECT_OR:
        *value = arch_wrap(arch, a | constant);
        return knows(sweep, effect->a);
    case EFFECT_LOAD:
    case EFFECT_STORE:
        if (guest_is_pointer(sweep->reader, sum))
            offer(sweep, sum);
        if (!is_known || effect->kind == EFFECT_STORE || effect->size != arch->word_size)
            return false;
        *value = guest_word(sweep->reader, sum);
        return true;
    default:
        return false;
    }
}

static void apply(struct sweep *sweep, const struct effect *effect)
{
    uint64_t value = 0, bit = slot_bit_if_any(effect->slot);
    bool is_known = compute(sweep, effect, &value);
    if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE || !bit)
        return;
    /* Half an address, or a pointer's own, is no candidate. */
    if (is_known && effect->a == effect->slot)
        sweep->known &= ~bit;
    drop(sweep, bit);
    sweep->known |= is_known ? bit : 0;
    sweep->values[effect->slot] = value;
}

static void sweep_function(const struct kernel *kernel, struct guest_reader *reader, uint64_t start,
                           struct candidates *found)
{
    const struct arch *arch = kernel->arch;
    const struct module *place = &kernel->module->place;
    const struct symbol *symbol =
        contents_symbol_at(place->contents, module_file_address(arch, place, start));
    uint8_t code[CODE_LIMIT];
    size_t size = symbol && symbol->size < sizeof code ? (size_t)symbol->size : sizeof code;
    if (!symbol || !guest_bytes(reader, start, code, size))
        return;
    struct sweep sweep = {reader, found, .known = slot_bit_if_any(arch->kernel->entry_slot)};
    if (sweep.known)
        sweep.values[arch->kernel->entry_slot] = start;
    struct instruction instruction = {0};
    for (size_t at = 0; at < size; at += instruction.size) {
        instruction_decode(arch, (struct span){code + at, size - at, start + at}, symbol->isa,
                           instruction.next_state, &instruction);
        for (size_t i = 0; i < instruction.effect_count; i++)
            apply(&sweep, &instruction.effects[i]);
        drop(&sweep, instruction.clobbers);
    }
    drop(&sweep, UINT64_MAX);
}

void kernel_find_variable(const struct kernel *kernel, struct guest_reader *reader,
                          const char *variable, const char *functions, struct candidates *found)
{
    char name[64];
    found->addresses[0] = variable ? kernel_symbol(kernel, variable) : 0;
    found->count = found->addresses[0] != 0;
    if (found->count)
        return;
    while ((functions = word_list_next(functions, name, sizeof name))) {
        uint64_t start = kernel_symbol(kernel, name);
        if (start)
            sweep_function(kernel, reader, start, found);
    }
}
