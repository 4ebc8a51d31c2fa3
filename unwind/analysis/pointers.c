#include "unwind/analysis/pointers.h"

#include "unwind/analysis/code.h"
#include "unwind/row_cache.h"

enum { DATA_LIMIT = 16 << 20, CODE_DISTANCE = 512 << 10, LABEL_DISTANCE = 256 };

static bool is_stored(const struct arch *arch, const struct contents *contents, uint64_t pointer)
{
    size_t word = arch->word_size, budget = DATA_LIMIT;
    for (size_t i = 0; i < contents->segment_count; i++) {
        struct span held = contents->segments[i].bytes;
        for (size_t at = (size_t)(-held.address % word); at + word <= held.size && budget > 0;
             at += word, budget -= word) {
            if (bytes_to_uint(held.bytes + at, word, arch->big_endian) == pointer)
                return true;
        }
    }
    return false;
}

/* The registers that a run of instructions has made constant. */
struct constants {
    uint64_t known;
    uint64_t values[SLOT_LIMIT];
};

static bool fold(struct code *code, struct constants *constants, const struct effect *effect,
                 uint64_t *value)
{
    if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE)
        return false;
    bool is_known = effect->b == NO_SLOT &&
                    (effect->a == NO_SLOT || constants->known & slot_bit_if_any(effect->a));
    uint64_t a = is_known && effect->a != NO_SLOT ? constants->values[effect->a] : 0;
    uint64_t constant = (uint64_t)effect->constant;
    constants->known &= ~slot_bit_if_any(effect->slot);
    int64_t literal = 0;
    if (!is_known || effect->slot >= SLOT_LIMIT ||
        (effect->kind == EFFECT_LOAD &&
         !(code_is_in_file(code, a + constant) &&
           code_literal(code, a + constant, effect->size, &literal))))
        return false;
    *value = effect->kind == EFFECT_LOAD    ? (uint64_t)literal
             : effect->kind == EFFECT_AND   ? a & constant
             : effect->kind == EFFECT_OR    ? a | constant
             : effect->kind == EFFECT_SHIFT ? a << constant % 64
                                            : a + constant;
    constants->known |= SLOT_BIT(effect->slot);
    constants->values[effect->slot] = *value;
    return true;
}

static bool is_computed(struct code *code, const struct frame *start, uint64_t distance)
{
    const struct arch *arch = code->attempt->arch;
    if (!code_is_in_file(code, start->pc))
        return false;
    struct span held = code->held;
    uint64_t centre = start->pc - held.address;
    uint64_t end = centre + distance < held.size ? centre + distance : held.size;
    struct constants constants = {0};
    struct operation operation;
    for (uint64_t at = centre > distance ? centre - distance : 0; at < end;
         at += operation.main.size) {
        const struct instruction *instruction = &operation.main;
        code_decode(code, (struct code_address){held.address + at, start->isa}, 0, &operation);
        for (size_t i = 0; instruction->flow == FLOW_NEXT && i < instruction->effect_count; i++) {
            uint64_t value;
            if (fold(code, &constants, &instruction->effects[i], &value) &&
                arch_code_address(arch, value).address == start->pc)
                return true;
        }
        constants.known &= ~instruction->clobbers;
    }
    return false;
}

bool pointer_is_computed(struct attempt *attempt, const struct frame *label)
{
    struct code code = code_around(attempt, label);
    return is_computed(&code, label, LABEL_DISTANCE);
}

bool pointer_exists_to(struct attempt *attempt, const struct frame *start)
{
    const bool *known = row_cache_recall(attempt, start, ASKED_POINTER, 0);
    if (known || !start->module)
        return known && *known;
    const struct arch *arch = attempt->arch;
    struct code code = code_around(attempt, start);
    bool exists = is_stored(arch, start->module->contents,
                            module_file_address(arch, start->module, start->pc) | start->isa) ||
                  is_computed(&code, start, CODE_DISTANCE);
    row_cache_remember(attempt, start, ASKED_POINTER, 0, &exists, sizeof exists);
    return exists;
}
