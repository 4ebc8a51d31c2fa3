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

static bool read_slot(const struct site *site, uint8_t slot, struct register_value *value)
{
    struct attempt *attempt = site->scene->attempt;
    uint64_t bits;
    if (slot == NO_SLOT ||
        !register_log_get(attempt, site->scene->registers, site->index, slot, &bits))
        return false;
    value->size = arch_register_size(attempt->arch, slot);
    uint_to_bytes(value->bytes, value->size, false, bits);
    return true;
}

struct wanted {
    uint8_t slot;
    const struct register_bank *bank; /* may be NULL */
    unsigned index;
};

static bool read_as_stopped(const struct site *site, const struct wanted *wanted,
                            struct register_value *value)
{
    return (wanted->bank && site->index == 0 &&
            read_from_thread(site->scene, wanted->bank, wanted->index, value)) ||
           read_slot(site, wanted->slot, value);
}

/* A processor like this one with more slots, for each column that the wanted register has. */
struct wider_arch {
    struct arch arch;
    struct register_info registers[SLOT_LIMIT];
};

static void widen(const struct arch *arch, const struct wanted *wanted, struct wider_arch *wider)
{
    wider->arch = *arch;
    wider->arch.registers =
        memcpy(wider->registers, arch->registers, arch->register_count * sizeof *arch->registers);
    for (const struct register_bank *bank = arch->values->banks; wanted->bank && bank->count;
         bank++) {
        bool is_alias = bank == wanted->bank || (bank->preserved && wanted->bank->preserved);
        if (is_alias && wider->arch.register_count < SLOT_LIMIT)
            wider->registers[wider->arch.register_count++] = (struct register_info){
                .name = "",
                .dwarf = (int16_t)(bank->column + (int)(wanted->index << bank->are_halves))};
    }
}

/* False if its table does not tell. `address` is 0 if the frame has not saved the register. */
static bool find_save(const struct site *site, const struct wanted *wanted,
                      const struct wider_arch *wider, uint64_t *address)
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
        if ((rule->slot < scene->attempt->arch->register_count && rule->slot != wanted->slot) ||
            rule->kind == RULE_SAME)
            continue;
        has_row = rule->kind == RULE_AT_CFA && site_find_cfa(site, address);
        *address += (uint64_t)rule->offset;
    }
    return has_row;
}

/* LLVM's tables are not true of the vectors that it saves. */
static bool is_of_llvm(struct scene *scene, size_t index)
{
    const struct scope *scope = site_of_frame(scene, index).scope;
    return scope && scope->frame_base.is_of_llvm;
}

/* For one that the walk has not tracked, though the callees keep it. Where the ABI does not bind
 * them to that, they must not even write it. */
static bool read_from_callees(const struct site *site, const struct wanted *wanted, bool is_by_abi,
                              struct register_value *value)
{
    struct scene *scene = site->scene;
    const struct arch *arch = scene->attempt->arch;
    struct site callee = {.scene = scene, .index = site->index};
    struct wider_arch wider;
    uint64_t address = 0;
    widen(arch, wanted, &wider);
    while (callee.index > 0 && !scene->frames[callee.index].exact && address == 0) {
        callee.index--;
        if (site->index - callee.index > SEARCHED_CALLEES ||
            !find_save(&callee, wanted, &wider, &address) ||
            (is_by_abi ? is_of_llvm(scene, callee.index)
                       : address ||
                             scene_written_by(scene, callee.index) & slot_bit_if_any(wanted->slot)))
            return false;
    }
    uint8_t bytes[BANK_REGISTER_SIZE];
    if (address == 0)
        return scene->frames[callee.index].exact && read_as_stopped(&callee, wanted, value);
    size_t size = wanted->bank ? wanted->bank->size : arch->word_size;
    if (!attempt_read(scene->attempt, address, bytes, size, MEMORY_STACK))
        return false;
    take_bytes(arch, (struct span){.bytes = bytes, .size = size}, size, value);
    return true;
}

/* A walk may know other registers of a caller too, but only as they will be after the call. */
static bool read_wanted(const struct site *site, const struct wanted *wanted,
                        const struct recipe *recipe, struct register_value *value,
                        struct lack *lack)
{
    const struct arch *arch = site->scene->attempt->arch;
    if (recipe->has_own_abi && site->index > 0 && wanted->slot != arch->sp)
        return lack_set(lack, LACK_OVERWRITTEN);
    if (site->scene->frames[site->index].exact) {
        if (wanted->slot != NO_SLOT && site_has_written_early(site, recipe, wanted->slot))
            return lack_set(lack, LACK_OPTIMISED);
        return read_as_stopped(site, wanted, value) || lack_set(lack, LACK_REGISTER);
    }
    if (site_waits_for_routine(site))
        return lack_set(lack, LACK_NO_FRAME);
    if ((arch->preserved | SLOT_BIT(arch->sp)) & slot_bit_if_any(wanted->slot))
        return read_slot(site, wanted->slot, value) || lack_set(lack, LACK_REGISTER);
    if (wanted->bank && wanted->bank->preserved >> wanted->index & 1)
        return read_from_callees(site, wanted, true, value) || lack_set(lack, LACK_REGISTER);
    return (recipe->outlasts_call && read_from_callees(site, wanted, false, value)) ||
           lack_set(lack, LACK_OVERWRITTEN);
}

bool site_read_register(const struct site *site, uint64_t column, const struct recipe *recipe,
                        struct register_value *value, struct lack *lack)
{
    const struct arch *arch = site->scene->attempt->arch;
    struct wanted wanted = {.slot = bank_slot_of_column(arch, column)};
    const struct register_bank *bank = wanted.bank = bank_of_column(arch, column, &wanted.index);
    if (site->has_left || site->index >= site->scene->count)
        return lack_set(lack, LACK_OVERWRITTEN);
    *value = (struct register_value){.bank = bank};
    if (!read_wanted(site, &wanted, recipe, value, lack))
        return false;
    if (bank && bank->are_halves) {
        value->size /= 2;
        memmove(value->bytes, value->bytes + column % 2 * value->size, value->size);
    }
    return true;
}
