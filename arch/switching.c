#include "arch/switching.h"

#include "unwind/analysis/code.h"

/* Real handlers take up to 150 instructions, and have a dozen paths. */
enum { PATH_LENGTH = 512, STEP_LIMIT = 16384, FORK_LIMIT = 16, STORE_LIMIT = 256 };

/* The handler's made-up stack ends here. Nothing on it is read from the target. */
static const uint64_t own_top = 0xfffff000, own_size = 2048;

struct store {
    uint64_t address, value;
    uint8_t size; /* 0 stands for a call */
    bool is_known;
};

struct path {
    struct registers registers;
    struct code_address at;
    uint8_t decoder_state;
    struct flags flags;
    uint8_t assumed; /* the condition that was last decided blindly, while the flags stay */
    enum truth assumption;
    bool is_decided; /* the next instruction is one at which the path forked, and is skipped */
    bool has_read_block;
    unsigned length;
    size_t store_count; /* paths share their past */
};

struct switching {
    const struct switch_hooks *hooks;
    const struct switch_request *request;
    struct attempt *attempt;
    struct code *code;
    struct path path, forks[FORK_LIMIT];
    size_t fork_count;
    unsigned steps;
    struct store stores[STORE_LIMIT];
};

static bool is_on_own_stack(uint64_t address)
{
    return own_top - address <= own_size;
}

static bool is_in_block(const struct switching *switching, uint64_t address)
{
    return address >= switching->request->block.start && address < switching->request->block.end;
}

static const struct preset *preset_at(const struct switching *switching, uint64_t address)
{
    for (size_t i = 0; i < PRESET_LIMIT; i++) {
        const struct preset *preset = &switching->request->presets[i];
        if (address >= preset->range.start && address < preset->range.end)
            return preset;
    }
    return NULL;
}

static bool is_device(const struct arch *arch, uint64_t address)
{
    for (const struct address_range *range = arch->device_ranges; range && range->end; range++) {
        if (address >= range->start && address < range->end)
            return true;
    }
    return false;
}

bool switching_load(const struct switching *switching, uint64_t address, size_t size,
                    uint64_t *value)
{
    const struct arch *arch = switching->attempt->arch;
    const struct preset *preset = preset_at(switching, address);
    for (size_t i = switching->path.store_count; i-- > 0;) {
        const struct store *store = &switching->stores[i];
        if (store->size == 0 && is_in_block(switching, address))
            break;
        if (store->size &&
            (address - store->address < store->size || store->address - address < size)) {
            *value = store->value;
            return store->is_known && store->address == address && store->size == size;
        }
    }
    *value = preset ? preset->word : 0;
    if (preset || is_on_own_stack(address))
        return preset && preset->is_known && size == arch->word_size;
    /* One may tell which core this is, and the first will do. */
    if (is_device(arch, address))
        return true;
    uint8_t bytes[sizeof *value];
    if (size > sizeof bytes ||
        !attempt_read(switching->attempt, address, bytes, size, MEMORY_OTHER))
        return false;
    *value = bytes_to_uint(bytes, size, arch->big_endian);
    return true;
}

static void note_store(struct switching *switching, struct store store)
{
    if (switching->path.store_count == STORE_LIMIT)
        switching->path.length = PATH_LENGTH;
    else
        switching->stores[switching->path.store_count++] = store;
}

static void assign(struct registers *registers, uint8_t slot, bool is_known, uint64_t value)
{
    if (slot != NO_SLOT && is_known)
        registers_set(registers, slot, value);
    else
        registers_keep(registers, ~slot_bit_if_any(slot));
}

static void apply_effect(struct switching *switching, const struct effect *effect)
{
    struct registers *registers = &switching->path.registers;
    uint64_t result = 0;
    int64_t literal;
    bool is_known = compute_effect(switching->attempt->arch, registers, effect, &result);
    if (effect->kind == EFFECT_STORE && is_known) {
        struct store store = {.address = result, .size = effect->size};
        store.is_known = effect->slot != NO_SLOT && value_in(registers, effect->slot, &store.value);
        note_store(switching, store);
    }
    if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE)
        return;
    switching->path.has_read_block |=
        effect->kind == EFFECT_LOAD && is_known && is_in_block(switching, result);
    if (effect->kind == EFFECT_LOAD && effect->a == NO_SLOT && effect->b == NO_SLOT &&
        code_literal(switching->code, result, effect->size, &literal))
        result = low_bytes((uint64_t)literal, effect->size);
    else if (effect->kind == EFFECT_LOAD)
        is_known = is_known && switching_load(switching, result, effect->size, &result);
    assign(registers, effect->slot, is_known, result);
}

static void apply(struct switching *switching, const struct instruction *instruction)
{
    const struct arch *arch = switching->attempt->arch;
    const struct detail *detail = &instruction->detail;
    struct path *path = &switching->path;
    uint64_t result = 0;
    bool is_known = compute_detail(arch, &path->registers, detail, &path->flags, &result);
    if (detail->operation == DETAIL_LOAD || detail->operation == DETAIL_LOAD_SIGNED)
        is_known = is_known && switching_load(switching, result, detail->size, &result);
    if (detail->operation == DETAIL_LOAD_SIGNED)
        result = arch_wrap(arch, (uint64_t)sign_extend(result, 8U * detail->size));
    if (detail->sets_flags)
        path->assumed = NO_CONDITION;
    for (size_t i = 0; i < instruction->effect_count; i++)
        apply_effect(switching, &instruction->effects[i]);
    registers_keep(&path->registers, ~instruction->clobbers);
    if (is_known && detail->operation < DETAIL_BRANCH_ON_FLAGS &&
        instruction->clobbers & slot_bit_if_any(detail->slot))
        registers_set(&path->registers, detail->slot, result);
}

/* Where that is not known, it does now, and does not on a path that is kept for later. */
static bool happens(struct switching *switching, const struct instruction *instruction)
{
    struct path *path = &switching->path;
    uint8_t condition = condition_of(instruction);
    enum truth truth =
        compute_condition(switching->attempt->arch, &path->registers, path->flags, instruction);
    if (truth != TRUTH_UNKNOWN)
        return truth == TRUTH_YES;
    if (condition != NO_CONDITION && condition == path->assumed && !path->is_decided)
        return path->assumption == TRUTH_YES;
    bool is_taken = !path->is_decided;
    if (is_taken && switching->fork_count < FORK_LIMIT) {
        switching->forks[switching->fork_count] = *path;
        switching->forks[switching->fork_count++].is_decided = true;
    }
    path->is_decided = false;
    path->assumed = condition;
    path->assumption = is_taken ? TRUTH_YES : TRUTH_NO;
    return is_taken;
}

static void skip_call(struct switching *switching)
{
    const struct arch *arch = switching->attempt->arch;
    struct path *path = &switching->path;
    registers_keep(&path->registers,
                   arch->preserved | SLOT_BIT(arch->sp) | switching->hooks->system_slots);
    path->flags = (struct flags){0};
    path->assumed = NO_CONDITION;
    note_store(switching, (struct store){0});
}

enum progress { PATH_GOES_ON, PATH_LOST, PATH_RETURNS, PATH_RESUMES };

static enum progress take_flow(struct switching *switching, const struct instruction *instruction)
{
    const struct arch *arch = switching->attempt->arch;
    struct path *path = &switching->path;
    uint64_t pc;
    if (instruction->flow == FLOW_NEXT)
        return PATH_GOES_ON;
    if (flow_is_call(instruction->flow)) {
        skip_call(switching);
        return PATH_GOES_ON;
    }
    path->decoder_state = 0;
    if (instruction->flow == FLOW_JUMP) {
        path->at = (struct code_address){instruction->target, instruction->target_isa};
        return PATH_GOES_ON;
    }
    if (instruction->flow == FLOW_STOP || !value_in(&path->registers, arch->pc, &pc))
        return PATH_LOST;
    if (instruction->flow == FLOW_TRAP_RETURN ||
        (arch->is_magic_address && arch->is_magic_address(pc)))
        return PATH_RESUMES;
    path->at = arch_code_address(arch, pc);
    return instruction->flow == FLOW_RETURN ? PATH_RETURNS : PATH_GOES_ON;
}

static enum progress step(struct switching *switching)
{
    struct path *path = &switching->path;
    struct operation operation;
    struct instruction *instruction = &operation.main;
    if (++switching->steps > STEP_LIMIT || ++path->length > PATH_LENGTH)
        return PATH_LOST;
    if (!code_contains(switching->code, path->at.address))
        switching->code->module = attempt_module(switching->attempt, path->at.address);
    if (!switching->code->module)
        return PATH_LOST;
    code_decode(switching->code, path->at, path->decoder_state, &operation);
    if (switching->hooks->amend && instruction->size == 4 && instruction->flow != FLOW_STOP)
        switching->hooks->amend(&path->registers, code_word_at(switching->attempt, path->at),
                                path->at.isa, instruction);
    bool is_applied = happens(switching, instruction);
    path->at.address += operation.size;
    path->decoder_state = instruction->next_state;
    if (!is_applied)
        return PATH_GOES_ON;
    registers_keep(&path->registers, ~SLOT_BIT(switching->attempt->arch->pc));
    apply(switching, instruction);
    return take_flow(switching, instruction);
}

static bool follow_path(struct switching *switching, struct saved_context *context)
{
    const struct arch *arch = switching->attempt->arch;
    enum progress progress;
    uint64_t sp;
    while ((progress = step(switching)) == PATH_GOES_ON)
        continue;
    *context = (struct saved_context){.registers = switching->path.registers,
                                      .is_interrupted = progress == PATH_RESUMES};
    if (progress == PATH_LOST || !switching->path.has_read_block ||
        (switching->hooks->finish && !switching->hooks->finish(switching, context)))
        return false;
    registers_keep(&context->registers, SLOT_BIT(arch->register_count) - 1);
    if (progress == PATH_RETURNS)
        registers_keep(&context->registers,
                       arch->preserved | SLOT_BIT(arch->sp) | SLOT_BIT(arch->pc));
    return value_in(&context->registers, arch->sp, &sp) && !is_on_own_stack(sp);
}

static void reconcile(const struct arch *arch, struct saved_context *context,
                      const struct saved_context *other)
{
    uint64_t agreed = other->registers.known;
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        if (context->registers.values[slot] != other->registers.values[slot])
            agreed &= ~SLOT_BIT(slot);
    }
    if (agreed & SLOT_BIT(arch->pc) && agreed & SLOT_BIT(arch->sp))
        registers_keep(&context->registers, agreed);
    else
        context->is_disputed = true;
}

bool switching_follow(const struct switch_hooks *hooks, struct attempt *attempt,
                      const struct switch_request *request, struct saved_context *context)
{
    struct frame entry = {.pc = request->entry.address,
                          .module = attempt_module(attempt, request->entry.address),
                          .isa = request->entry.isa};
    struct code code = code_around(attempt, &entry);
    struct switching switching = {.hooks = hooks,
                                  .request = request,
                                  .attempt = attempt,
                                  .code = &code,
                                  .forks = {{.at = request->entry, .assumed = NO_CONDITION}},
                                  .fork_count = 1};
    struct registers *first = &switching.forks[0].registers;
    registers_set(first, attempt->arch->sp, own_top);
    assign(first, hooks->first_argument, request->argument != 0, request->argument);
    hooks->begin(attempt, first);

    bool found = false;
    *context = (struct saved_context){0};
    while (entry.module && switching.fork_count > 0) {
        struct saved_context outcome;
        switching.path = switching.forks[--switching.fork_count];
        bool is_whole = follow_path(&switching, &outcome);
        if (is_whole && found)
            reconcile(attempt->arch, context, &outcome);
        else if (is_whole || (!found && outcome.problem))
            *context = outcome;
        found |= is_whole;
    }
    return found;
}

struct code_address switching_leave_vector(struct attempt *attempt, struct code_address vector)
{
    struct code code =
        code_around(attempt, &(struct frame){.pc = vector.address,
                                             .module = attempt_module(attempt, vector.address)});
    struct operation operation;
    const struct instruction *first = &operation.main;
    const struct effect *load = first->effects;
    int64_t literal;
    if (!code.module)
        return vector;
    code_decode(&code, vector, 0, &operation);
    if (first->flow == FLOW_JUMP && !first->conditional)
        return (struct code_address){first->target, first->target_isa};
    bool loads_target = first->flow == FLOW_INDIRECT && first->effect_count == 1 &&
                        load->kind == EFFECT_LOAD && load->a == NO_SLOT && load->b == NO_SLOT &&
                        code_literal(&code, (uint64_t)load->constant, load->size, &literal);
    return loads_target
               ? arch_code_address(attempt->arch, arch_wrap(attempt->arch, (uint64_t)literal))
               : vector;
}
