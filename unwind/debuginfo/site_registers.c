/* Any register of a frame, also one that its walk has not tracked. */
#include "unwind/debuginfo/scene.h"
#include "unwind/evaluate.h"
#include "unwind/tables/tables.h"

enum { SEARCHED_CALLEES = 256 };

static void take_bytes(const struct arch *arch, struct span held, size_t limit,
                       struct register_value *value)
{
    value->size = held.size < limit ? held.size : limit;
    for (size_t i = 0; i < value->size; i++)
        value->bytes[i] = held.bytes[arch->big_endian ? held.size - 1 - i : i];
}

static bool read_from_thread(const struct scene *scene, const struct register_bank *bank,
                             unsigned index, struct register_value *value)
{
    const struct view *view = scene->attempt->view;
    char names[BANK_NAMES_SIZE];
    struct span held;
    enum presence presence =
        view->read_whole_register(view->context, bank_register_names(bank, index, names), &held);
    scene->attempt->missed |= presence == MISSING;
    if (presence == PRESENT)
        take_bytes(scene->attempt->arch, held, bank->size, value);
    return presence == PRESENT;
}

/* A processor like this one, with more slots: one for each column of a preserved register. */
struct wider_arch {
    struct arch arch;
    struct register_info registers[SLOT_LIMIT];
};

static void widen(const struct arch *arch, unsigned index, struct wider_arch *wider)
{
    wider->arch = *arch;
    wider->arch.registers =
        memcpy(wider->registers, arch->registers, arch->register_count * sizeof *arch->registers);
    for (const struct register_bank *bank = arch->values->banks; bank->count; bank++) {
        if (bank->preserved >> index & 1 && wider->arch.register_count < SLOT_LIMIT)
            wider->registers[wider->arch.register_count++] =
                (struct register_info){.name = "", .dwarf = (int16_t)(bank->column + (int)index)};
    }
}

/* False if its table does not tell. `address` is 0 if the frame has left the register alone. */
static bool find_save(const struct site *site, const struct wider_arch *wider, uint64_t *address)
{
    const struct scene *scene = site->scene;
    struct attempt attempt = {.arch = &wider->arch, .view = scene->attempt->view};
    struct row row;
    enum method method;
    size_t caller;
    bool has_row = site_find_caller(site, &caller) && !scene->frames[caller].exact &&
                   tables_find_row(&attempt, &scene->frames[site->index], &row, &method) &&
                   method == METHOD_CFI;
    scene->attempt->missed |= attempt.missed;
    *address = 0;
    for (size_t i = 0; has_row && i < row.rule_count; i++) {
        const struct rule *rule = &row.rules[i];
        if (rule->slot < scene->attempt->arch->register_count || rule->kind == RULE_SAME)
            continue;
        has_row = rule->kind == RULE_AT_CFA && site_find_cfa(site, address);
        *address += (uint64_t)rule->offset;
    }
    return has_row;
}

static bool read_preserved(const struct site *site, const struct register_bank *bank,
                           unsigned index, struct register_value *value)
{
    const struct arch *arch = site->scene->attempt->arch;
    struct site callee = {.scene = site->scene, .index = site->index};
    struct wider_arch wider;
    uint64_t address = 0;
    widen(arch, index, &wider);
    while (callee.index > 0 && address == 0) {
        callee.index--;
        if (site->index - callee.index > SEARCHED_CALLEES || !find_save(&callee, &wider, &address))
            return false;
    }
    uint8_t bytes[BANK_REGISTER_SIZE];
    if (address == 0)
        return read_from_thread(site->scene, bank, index, value);
    if (!attempt_read(site->scene->attempt, address, bytes, bank->size, MEMORY_STACK))
        return false;
    take_bytes(arch, (struct span){.bytes = bytes, .size = bank->size}, bank->size, value);
    return true;
}

static bool read_slot(const struct site *site, uint8_t slot, struct register_value *value)
{
    struct attempt *attempt = site->scene->attempt;
    uint64_t bits;
    if (slot == NO_SLOT ||
        !registers_get(attempt, &site->scene->registers[site->index], slot, &bits))
        return false;
    value->size = arch_register_size(attempt->arch, slot);
    uint_to_bytes(value->bytes, value->size, false, bits);
    return true;
}

bool site_read_register(const struct site *site, uint64_t column, bool is_of_llvm,
                        struct register_value *value, struct lack *lack)
{
    const struct scene *scene = site->scene;
    const struct arch *arch = scene->attempt->arch;
    unsigned index;
    const struct register_bank *bank = bank_of_column(arch, column, &index);
    if (site->has_left || site->index >= scene->count)
        return lack_set(lack, LACK_OVERWRITTEN);
    if (bank && bank->is_of_llvm && !is_of_llvm)
        return lack_set(lack, LACK_REGISTER);
    *value = (struct register_value){.float_form = bank ? bank->float_form : FLOAT_LOW};
    uint8_t slot = bank_slot_of_column(arch, column);
    bool is_preserved = bank && bank->preserved >> index & 1;
    if (!(bank && site->index == 0 && read_from_thread(scene, bank, index, value)) &&
        !read_slot(site, slot, value) &&
        !(is_preserved && read_preserved(site, bank, index, value))) {
        is_preserved |= (arch->preserved & slot_bit_if_any(slot)) != 0;
        return lack_set(lack, is_preserved || scene->frames[site->index].exact ? LACK_REGISTER
                                                                               : LACK_OVERWRITTEN);
    }
    if (bank && bank->are_halves) {
        value->size /= 2;
        memmove(value->bytes, value->bytes + column % 2 * value->size, value->size);
    }
    return true;
}
