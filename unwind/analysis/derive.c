#include "unwind/analysis/derive.h"

#include "unwind/array.h"

/* The remainder tells clang-tidy that the slot is not one of the bases beyond the registers. */
static uint64_t sp_bit(const struct arch *arch)
{
    return SLOT_BIT(arch->sp % SLOT_LIMIT);
}

static uint64_t all_slots(const struct arch *arch)
{
    return (SLOT_BIT(arch->register_count) - 1) & ~SLOT_BIT(arch->pc);
}

/* The first of `slots` that holds `value`, give or take a constant unless `exactly`. */
static uint8_t holder_of(const struct machine *machine, struct value value, uint64_t slots,
                         bool exactly)
{
    for (; slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        struct value held = machine->registers[slot];
        if (value_is_akin(held, value) && (!exactly || held.addend == value.addend))
            return slot;
    }
    return NO_SLOT;
}

/* Gives `address` as a register plus an offset. A register that merely points at a local variable
 * may have moved on another path, so it is the last choice. */
static bool locate(const struct machine *machine, struct value address, uint64_t steady,
                   bool any_register, struct rule *rule)
{
    const struct arch *arch = machine_arch(machine);
    const uint64_t choices[] = {steady, sp_bit(arch), machine->code->frame_pointers,
                                any_register ? arch->preserved : 0,
                                any_register ? all_slots(arch) : 0};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        rule->base = holder_of(machine, address, choices[i], false);
        if (rule->base != NO_SLOT) {
            rule->offset = (int64_t)address.addend - machine->registers[rule->base].addend;
            return true;
        }
    }
    return false;
}

/* A function that realigns its stack may keep the old stack pointer only in its new frame. */
static bool find_cfa(const struct machine *machine, struct value cfa, uint64_t steady,
                     struct row *row)
{
    if (locate(machine, cfa, steady, false, &row->cfa))
        return true;
    for (size_t i = 0; i < machine->store_count; i++) {
        const struct store *store = &machine->stores[i];
        if (value_is_akin(store->value, cfa) && !store->reloaded &&
            locate(machine, store->address, steady, false, &row->cfa)) {
            row->cfa.kind = RULE_AT_REGISTER;
            row->cfa_addend = (int64_t)cfa.addend - store->value.addend;
            return true;
        }
    }
    return locate(machine, cfa, steady, true, &row->cfa);
}

static bool is_released(const struct machine *machine, const struct store *store)
{
    struct value sp = machine->registers[machine_arch(machine)->sp];
    return store->reloaded && (!value_is_akin(store->address, sp)
                                   ? store->address.base == BASE_NEW_STACK && sp.base < SLOT_LIMIT
                                   : store->address.addend < sp.addend);
}

static bool find_saved(const struct machine *machine, struct value wanted, struct value cfa,
                       uint64_t steady, bool released, struct rule *rule)
{
    for (size_t i = 0; i < machine->store_count; i++) {
        const struct store *store = &machine->stores[i];
        if (!value_equal(store->value, wanted) || is_released(machine, store) != released)
            continue;
        if (value_is_akin(store->address, cfa)) {
            rule->kind = RULE_AT_CFA;
            rule->offset = (int64_t)store->address.addend - cfa.addend;
            return true;
        }
        rule->kind = RULE_AT_REGISTER;
        if (store->address.base == BASE_NEW_STACK &&
            locate(machine, store->address, steady, false, rule))
            return true;
    }
    return false;
}

/* The register that it was restored to, if that still holds it. */
static uint8_t holder_by_reload(const struct machine *machine, struct value wanted)
{
    for (size_t i = 0; i < machine->store_count; i++) {
        const struct store *store = &machine->stores[i];
        if (store->reloaded && store->reloaded_to < machine_arch(machine)->register_count &&
            value_equal(machine->registers[store->reloaded_to], wanted) &&
            value_equal(store->value, wanted))
            return store->reloaded_to;
    }
    return NO_SLOT;
}

/* Once saved, a register may have been changed on another path than ours. */
static struct rule rule_for_entry_value(const struct machine *machine, uint8_t slot,
                                        struct value wanted, struct value cfa, uint64_t steady)
{
    struct rule rule = {.slot = slot};
    if (find_saved(machine, wanted, cfa, steady, false, &rule))
        return rule;
    uint8_t holder = holder_by_reload(machine, wanted);
    if (holder == slot || (holder == NO_SLOT && value_equal(machine->registers[slot], wanted)))
        return (struct rule){.kind = RULE_SAME, .slot = slot};
    if (holder == NO_SLOT)
        holder = holder_of(machine, wanted, machine_arch(machine)->preserved, true);
    if (holder == NO_SLOT)
        holder = holder_of(machine, wanted, all_slots(machine_arch(machine)), true);
    if (holder != NO_SLOT)
        return (struct rule){.kind = RULE_REGISTER_PLUS, .slot = slot, .base = holder};
    if (find_saved(machine, wanted, cfa, steady, true, &rule))
        return rule;
    return (struct rule){.kind = RULE_UNDEFINED, .slot = slot};
}

static struct rule rule_for_pushed_return(const struct machine *machine, struct value cfa)
{
    const struct arch *arch = machine_arch(machine);
    struct value sp = machine->registers[arch->sp];
    if (value_is_akin(sp, cfa) && sp.addend > 0)
        return rule_for_entry_value(machine, arch->pc, (struct value){.base = arch->sp, .depth = 1},
                                    cfa, 0);
    return (struct rule){.kind = RULE_AT_CFA, .slot = arch->pc, .offset = -arch->word_size};
}

bool derive_at_pc(const struct machine *machine, uint8_t link, uint64_t steady, struct row *row)
{
    const struct arch *arch = machine_arch(machine);
    struct value cfa = {.base = arch->sp,
                        .addend = link == NO_SLOT ? arch->word_size : arch->cfa_bias};
    row_init(row, arch->sp, 0, link == NO_SLOT ? arch->pc : link);
    if (!find_cfa(machine, cfa, steady, row))
        return false;
    for (uint64_t slots = arch->preserved & ~sp_bit(arch); slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        struct rule rule =
            rule_for_entry_value(machine, slot, value_of_register(slot), cfa, steady);
        if (rule.kind != RULE_SAME)
            row_set(row, rule);
    }
    struct rule back =
        link == NO_SLOT ? rule_for_pushed_return(machine, cfa)
                        : rule_for_entry_value(machine, link, value_of_register(link), cfa, steady);
    row_set(row, back);
    return back.kind != RULE_UNDEFINED;
}

static struct value address_of(struct value loaded)
{
    loaded.addend = loaded.offsets[--loaded.depth];
    loaded.offsets[loaded.depth] = 0;
    return loaded;
}

static struct rule rule_for_exit_value(const struct arch *arch, uint8_t slot, struct value value,
                                       struct value cfa)
{
    struct rule rule = {.kind = RULE_UNDEFINED, .slot = slot, .base = value.base};
    if (value.base >= arch->register_count || (value.depth > 0 && value.addend != 0))
        return rule;
    if (value.depth == 0) {
        rule.kind = value.base == slot && value.addend == 0 ? RULE_SAME : RULE_REGISTER_PLUS;
        rule.offset = value.addend;
    } else if (value_is_akin(address_of(value), cfa)) {
        rule.kind = RULE_AT_CFA;
        rule.offset = (int64_t)address_of(value).addend - cfa.addend;
    } else if (value.depth == 1) {
        rule.kind = RULE_AT_REGISTER;
        rule.offset = value.offsets[0];
    }
    return rule;
}

static uint8_t choose_return_slot(const struct machine *machine, struct value destination)
{
    const struct arch *arch = machine_arch(machine);
    if (arch->link == NO_SLOT)
        return arch->pc;
    bool is_millicode = destination.depth == 0 && destination.base < arch->register_count &&
                        value_equal(machine->registers[arch->link], value_of_register(arch->link));
    return is_millicode ? destination.base : arch->link;
}

static struct value moved(struct value value, int32_t amount)
{
    value.addend = (int32_t)((uint32_t)value.addend + (uint32_t)amount);
    return value;
}

static bool describe_exit(const struct machine *machine, struct value cfa, uint64_t slots,
                          struct row *row)
{
    const struct arch *arch = machine_arch(machine);
    if (cfa.base >= arch->register_count || cfa.depth > 1)
        return false;
    row_init(row, cfa.base, cfa.addend, arch->sp);
    if (cfa.depth == 1) {
        row->cfa =
            (struct rule){.kind = RULE_AT_REGISTER, .base = cfa.base, .offset = cfa.offsets[0]};
        row->cfa_addend = cfa.addend;
    }
    for (slots &= ~sp_bit(arch); slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        struct rule rule = rule_for_exit_value(arch, slot, machine->registers[slot], cfa);
        bool kept_by_default = arch->preserved & SLOT_BIT(slot) || slot == arch->link;
        if (rule.kind != (kept_by_default ? RULE_SAME : RULE_UNDEFINED))
            row_set(row, rule);
    }
    return true;
}

static bool derive_return(const struct machine *machine, struct value destination, uint8_t slot,
                          bool all_registers, struct row *row)
{
    const struct arch *arch = machine_arch(machine);
    struct value cfa = moved(machine->registers[arch->sp], arch->cfa_bias);
    /* Arguments that the return takes off the stack are not part of the frame. */
    if (arch->link == NO_SLOT && destination.depth > 0 &&
        value_is_akin(address_of(destination), cfa))
        cfa = moved(address_of(destination), arch->word_size);
    if (!describe_exit(machine, cfa, all_registers ? all_slots(arch) : arch->preserved, row))
        return false;
    row->return_slot = slot;
    struct rule back = rule_for_exit_value(arch, row->return_slot, destination, cfa);
    row_set(row, back);
    return back.kind != RULE_UNDEFINED && (back.kind != RULE_REGISTER_PLUS || back.offset == 0);
}

bool derive_at_exit(const struct machine *machine, struct value destination, bool all_registers,
                    struct row *row)
{
    return derive_return(machine, destination, choose_return_slot(machine, destination),
                         all_registers, row);
}

bool derive_at_return_through(const struct machine *machine, uint8_t link, struct row *row)
{
    return derive_return(machine, value_of_register(link), link, true, row);
}
