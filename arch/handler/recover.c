#include "arch/handler/recover.h"

#include <string.h>

enum { DEPTH_LIMIT = 24, FRAME_SIZE = 1024, LARGEST_ALIGNMENT = 64 };
/* Of terms and cells that are looked at, for all routes together. */
enum { WORK_LIMIT = 1 << 25 };
enum progress { UNTRIED, TRIED, SOLVED };

static bool solve(struct recovery *recovery, struct sum sum, uint64_t *value);

void recovery_begin(struct recovery *recovery, uint64_t slack)
{
    recovery->slack = slack;
    recovery->alignment = 0;
    recovery->is_wary = recovery->is_pc_disputed = recovery->used_variable = false;
    recovery->depth = 0;
    memset(recovery->progress, UNTRIED, recovery->state->ledger->term_count);
}

static const struct cell *cell_at(const struct recovery *recovery, uint32_t index)
{
    return index ? &recovery->state->ledger->cells[index] : NULL;
}

static bool is_general(const struct recovery *recovery, uint8_t slot)
{
    return recovery->model->general & SLOT_BIT(slot);
}

static bool read_register(struct recovery *recovery, uint8_t slot, uint64_t *value)
{
    const struct trap_model *model = recovery->model;
    if (is_general(recovery, slot))
        return registers_get(recovery->attempt, &recovery->handler->registers, slot, value);
    if (!model->read_system ||
        !model->read_system(recovery->attempt, recovery->handler, slot, value))
        return false;
    recovery->was_live |= recovery->depth == 1;
    return true;
}

static bool read_word(struct recovery *recovery, uint64_t address, uint64_t *value)
{
    return !recovery->attempt->starved &&
           attempt_load(recovery->attempt, address, recovery->attempt->arch->word_size, value);
}

/* Whether a store after cell `since` has hit the word. */
static bool is_overwritten(struct recovery *recovery, struct sum address, uint32_t since)
{
    size_t word = recovery->attempt->arch->word_size;
    for (uint32_t i = recovery->state->cells; i > since; i = cell_at(recovery, i)->previous) {
        const struct cell *cell = cell_at(recovery, i);
        if (++recovery->work > WORK_LIMIT ||
            (cell->is_stored && cell_overlaps(cell, address, word)))
            return true;
    }
    return false;
}

static bool is_above_sp(const struct recovery *recovery, struct sum address)
{
    const struct arch *arch = recovery->attempt->arch;
    struct sum sp = recovery->state->registers[arch->sp];
    return address.term == sp.term && arch_wrap(arch, address.addend - sp.addend) <= INT16_MAX;
}

static bool take_copy(struct recovery *recovery, struct sum copy, uint64_t *value)
{
    *value -= copy.addend;
    recovery->correction = copy.addend;
    return true;
}

static bool from_registers(struct recovery *recovery, uint32_t term, uint64_t slots,
                           uint64_t *value)
{
    for (; slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        struct sum held = recovery->state->registers[slot];
        if (held.term == term && read_register(recovery, slot, value))
            return take_copy(recovery, held, value);
    }
    return false;
}

static bool from_cell(struct recovery *recovery, uint32_t index, uint32_t term, uint64_t *value)
{
    const struct cell *cell = cell_at(recovery, index);
    uint64_t address;
    return cell->is_stored && cell->value.term == term &&
           !is_overwritten(recovery, cell->address, index) &&
           solve(recovery, cell->address, &address) && read_word(recovery, address, value) &&
           take_copy(recovery, cell->value, value);
}

static bool from_memory(struct recovery *recovery, uint32_t term, bool on_stack, uint64_t *value)
{
    for (uint32_t i = recovery->state->cells; i; i = cell_at(recovery, i)->previous) {
        if (is_above_sp(recovery, cell_at(recovery, i)->address) == on_stack &&
            from_cell(recovery, i, term, value))
            return true;
    }
    return false;
}

/* The route stands for others, which may have changed a register after it was saved. */
static bool from_copy(struct recovery *recovery, uint32_t term, uint64_t *value)
{
    uint64_t general = recovery->model->general;
    return from_registers(recovery, term, SLOT_BIT(recovery->attempt->arch->sp), value) ||
           from_memory(recovery, term, true, value) ||
           from_registers(recovery, term, general, value) ||
           from_memory(recovery, term, false, value) ||
           from_registers(recovery, term, ~general, value);
}

static bool undo(struct recovery *recovery, uint32_t index, uint32_t term, uint64_t *value)
{
    const struct term *user = &recovery->state->ledger->terms[index];
    uint64_t alignment = arch_wrap(recovery->attempt->arch, -user->b.addend), other;
    struct sum result = {index, 0};
    if (user->kind == EFFECT_AND && user->a.term == term) {
        if (alignment == 0 || alignment > LARGEST_ALIGNMENT || alignment & (alignment - 1) ||
            !solve(recovery, result, value))
            return false;
        recovery->alignment = alignment;
        *value += recovery->slack - user->a.addend;
        return true;
    }
    bool is_first = user->a.term == term;
    if ((user->kind != EFFECT_ADD && (user->kind != EFFECT_SUBTRACT || !is_first)) ||
        (!is_first && user->b.term != term) || !solve(recovery, result, value) ||
        !solve(recovery, is_first ? user->b : user->a, &other))
        return false;
    *value += user->kind == EFFECT_ADD ? -other : other;
    return true;
}

/* The old SP may be left only in the new one, which was made of it by aligning. */
static bool from_result(struct recovery *recovery, uint32_t term, uint64_t *value)
{
    for (uint32_t i = TERM_FIRST_FREE; i < recovery->state->ledger->term_count; i++) {
        if (undo(recovery, i, term, value))
            return true;
    }
    return false;
}

static bool is_near(uint64_t one, uint64_t other)
{
    return one - other + FRAME_SIZE < 2 * (uint64_t)FRAME_SIZE;
}

static bool peek(const struct recovery *recovery, struct sum sum, uint64_t *value)
{
    if (sum.term != TERM_ZERO && recovery->progress[sum.term] != SOLVED)
        return false;
    *value = sum.addend + (sum.term == TERM_ZERO ? 0 : recovery->values[sum.term]);
    return true;
}

/* In an image, on the stack, or beside a word that the crossing itself has needed. */
static bool is_surely_memory(struct recovery *recovery, uint64_t address)
{
    const struct ledger *ledger = recovery->state->ledger;
    const struct frame *frame = &recovery->handler->frame;
    uint64_t known;
    if (frame->has_sp && is_near(address, frame->sp))
        return true;
    for (uint32_t i = TERM_FIRST_FREE; i < ledger->term_count; i++) {
        if (recovery->progress[i] == SOLVED && ledger->terms[i].kind == EFFECT_LOAD &&
            peek(recovery, ledger->terms[i].a, &known) && is_near(address, known))
            return true;
    }
    return frame->module && address >= frame->module->start && address < frame->module->end;
}

/* A store that is still to come may reach the word through another pointer. */
static const struct cell *find_pending_store(struct recovery *recovery, const struct term *load,
                                             uint64_t address)
{
    const struct cell *cell = cell_at(recovery, load->cells);
    bool was_wary = recovery->is_wary;
    recovery->is_wary = true;
    for (uint64_t place; cell; cell = cell_at(recovery, cell->previous)) {
        if (cell->is_stored && solve(recovery, cell->address, &place) && place == address)
            break;
    }
    recovery->is_wary = was_wary;
    return cell;
}

static bool from_load(struct recovery *recovery, const struct term *load, uint64_t *value)
{
    uint64_t address;
    if ((recovery->vector && is_overwritten(recovery, load->a, load->cells)) ||
        !solve(recovery, load->a, &address))
        return false;
    const struct cell *store =
        recovery->vector ? NULL : find_pending_store(recovery, load, address);
    recovery->used_variable |= load->a.term == TERM_ZERO && !recovery->is_wary;
    if (store)
        return solve(recovery, store->value, value);
    return (!recovery->is_wary || is_surely_memory(recovery, address)) &&
           read_word(recovery, address, value);
}

static bool from_operands(struct recovery *recovery, uint32_t index, uint64_t *value)
{
    if (index < TERM_FIRST_FREE)
        return !recovery->vector &&
               read_register(recovery, (uint8_t)(index - TERM_OF_SLOTS), value);
    const struct term *term = &recovery->state->ledger->terms[index];
    uint64_t a, b;
    if (term->kind == EFFECT_LOAD)
        return from_load(recovery, term, value);
    if (term->kind == KIND_OPAQUE || !solve(recovery, term->a, &a) || !solve(recovery, term->b, &b))
        return false;
    *value = term->kind == EFFECT_ADD        ? a + b
             : term->kind == EFFECT_SUBTRACT ? a - b
                                             : bitwise(term->kind, a, b);
    return true;
}

/* Each term is tried once for each question, which also cuts circles. */
static bool solve(struct recovery *recovery, struct sum sum, uint64_t *value)
{
    uint32_t term = sum.term;
    if (term > TERM_LOST && recovery->progress[term] == UNTRIED && recovery->depth < DEPTH_LIMIT &&
        recovery->work < WORK_LIMIT) {
        recovery->work += recovery->state->ledger->term_count + recovery->state->ledger->cell_count;
        uint64_t *found = &recovery->values[term];
        recovery->progress[term] = TRIED;
        recovery->depth++;
        if ((recovery->vector && from_copy(recovery, term, found)) ||
            from_operands(recovery, term, found) ||
            (recovery->vector && from_result(recovery, term, found)))
            recovery->progress[term] = SOLVED;
        recovery->depth--;
    }
    if (!peek(recovery, sum, value))
        return false;
    *value = arch_wrap(recovery->attempt->arch, *value);
    return true;
}

static void begin_question(struct recovery *recovery)
{
    for (uint32_t i = 0; i < recovery->state->ledger->term_count; i++)
        recovery->progress[i] = recovery->progress[i] == SOLVED ? SOLVED : UNTRIED;
    recovery->was_live = false;
    recovery->correction = 0;
}

bool recover(struct recovery *recovery, uint8_t slot, uint64_t *value)
{
    begin_question(recovery);
    return solve(recovery,
                 recovery->vector ? sum_of_origin(slot) : recovery->state->registers[slot], value);
}

bool recover_into(struct recovery *recovery, uint8_t slot, struct registers *registers, uint8_t to)
{
    uint64_t value;
    registers_keep(registers, ~SLOT_BIT(to));
    if (!recover(recovery, slot, &value))
        return false;
    registers_set(registers, to, value);
    return true;
}

static bool is_corrected_copy(uint64_t one, uint64_t other)
{
    enum { LARGEST_CORRECTION = 8 };
    return one - other + LARGEST_CORRECTION <= 2 * LARGEST_CORRECTION;
}

/* A function that is handed the frame may step or correct the pc there, but not in older copies. */
bool recover_pc(struct recovery *recovery, uint8_t slot, struct registers *registers)
{
    uint8_t pc = recovery->attempt->arch->pc;
    uint32_t term = sum_of_origin(slot).term;
    recovery->progress[term] = UNTRIED; /* to learn which copy it comes from */
    if (!recover_into(recovery, recovery->vector ? slot : pc, registers, pc))
        return false;
    uint64_t first = registers->values[pc], correction = recovery->correction, other;
    for (uint32_t i = recovery->state->cells; recovery->vector && i;
         i = cell_at(recovery, i)->previous) {
        if (from_cell(recovery, i, term, &other) && is_corrected_copy(first, other))
            registers->values[pc] = arch_wrap(recovery->attempt->arch, other);
    }
    /* The processor's own register may be that of a later exception, which is over. */
    if (!is_general(recovery, slot) && read_register(recovery, slot, &other)) {
        recovery->is_pc_disputed = !is_corrected_copy(first, other);
        if (!recovery->is_pc_disputed && recovery->vector)
            registers->values[pc] = other;
    }
    recovery->correction = correction;
    return true;
}

void recover_general(struct recovery *recovery, struct registers *registers)
{
    const struct arch *arch = recovery->attempt->arch;
    recover_into(recovery, arch->sp, registers, arch->sp);
    recovery->is_wary = true;
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        if (is_general(recovery, slot) && slot != arch->sp)
            recover_into(recovery, slot, registers, slot);
        else if (arch->preserved & SLOT_BIT(slot) && arch->registers[slot].dwarf >= 0 &&
                 recovery->state->registers[slot].term == sum_of_origin(slot).term)
            registers_copy(registers, slot, &recovery->handler->registers, slot);
    }
    recovery->is_wary = false;
}

/* Only a stack at a fixed place tells: one that is named by a constant or by a variable. */
enum stack_fit recovery_check_stack(struct recovery *recovery)
{
    const struct state *state = recovery->state;
    const struct frame *frame = &recovery->handler->frame;
    struct sum sp = state->registers[recovery->attempt->arch->sp], root = sp;
    for (unsigned i = 0; i < DEPTH_LIMIT && state_is_of_kind(state, root, EFFECT_LOAD); i++)
        root = state->ledger->terms[root.term].a;
    uint64_t base = 0;
    begin_question(recovery);
    recovery->is_wary = true;
    bool is_told = frame->has_sp && root.term == TERM_ZERO &&
                   (sp.term == TERM_ZERO || from_operands(recovery, sp.term, &base));
    recovery->is_wary = false;
    if (!is_told)
        return STACK_UNTOLD;
    return arch_wrap(recovery->attempt->arch, base + sp.addend) == frame->sp ? STACK_FITS
                                                                             : STACK_DIFFERS;
}

static int rate(uint64_t found, struct sum constant)
{
    enum { MISFIT = -16 };
    return found == constant.addend ? 1 : MISFIT;
}

int recovery_check_constants(struct recovery *recovery)
{
    const struct state *state = recovery->state;
    uint8_t sp = recovery->attempt->arch->sp;
    uint64_t address, value;
    int rating = 0;
    begin_question(recovery);
    for (uint32_t i = state->cells; i; i = cell_at(recovery, i)->previous) {
        const struct cell *cell = cell_at(recovery, i);
        if (cell->is_stored && cell->value.term == TERM_ZERO &&
            (cell->address.term == sum_of_origin(sp).term ||
             is_above_sp(recovery, cell->address)) &&
            !is_overwritten(recovery, cell->address, i) &&
            solve(recovery, cell->address, &address) && read_word(recovery, address, &value))
            rating += rate(value, cell->value);
    }
    for (uint64_t slots = recovery->model->general; slots; slots &= slots - 1) {
        uint8_t slot = (uint8_t)__builtin_ctzll(slots);
        if (state->registers[slot].term == TERM_ZERO && read_register(recovery, slot, &value))
            rating += rate(value, state->registers[slot]);
    }
    return rating;
}
