#include "unwind/lead.h"

#include "unwind/analysis/analysis.h"
#include "unwind/analysis/outlined.h"
#include "unwind/follow.h"
#include "unwind/outermost.h"
#include "unwind/precedent.h"
#include "unwind/row_cache.h"
#include "unwind/runtime.h"
#include "unwind/signal.h"
#include "unwind/tables/dwarf/expression.h"
#include "unwind/tables/tables.h"

enum doubt {
    DOUBT_NONE,
    DOUBT_IF_STOPPED, /* the row may hold only for the function's body */
    DOUBT_ALWAYS,
};

/* gcc 12 and clang 14 lose track of SP in frames that are measured in vectors. */
static bool is_measured_in_vectors(const struct arch *arch, const struct row *row)
{
    uint64_t fixed = arch->decoder->fixed_registers;
    return fixed && row->cfa.kind == RULE_EXPRESSION &&
           expression_mentions(row->cfa.expression, row->cfa.expression_size,
                               (uint8_t)arch->registers[__builtin_ctzll(fixed)].dwarf);
}

static enum doubt doubt_about_row(const struct arch *arch, const struct row *row,
                                  enum method method)
{
    /* The link lies outside the frame, as in glibc's lazy binder for AArch64, whose table forgets
     * what the PLT has pushed. Some ABIs do give a function room in its caller's frame. */
    const struct rule *back = row_find(row, row->return_slot);
    if (back && back->kind == RULE_AT_CFA && back->offset >= 0 && !arch->chain_is_mandatory &&
        !arch->windows)
        return DOUBT_ALWAYS;
    /* clang 14 drops the directives of a prologue that it outlines, all but the frame pointer's. */
    bool hides_saves =
        row->cfa.kind == RULE_REGISTER_PLUS && row->cfa.base != arch->sp && row->rule_count == 0;
    if (hides_saves || is_measured_in_vectors(arch, row))
        return DOUBT_ALWAYS;
    /* Hand-written code may have an entry that says nothing. */
    bool is_empty = row->rule_count == 0 && row->cfa.offset == arch->cfa_bias;
    return is_empty || method == METHOD_EXIDX || method == METHOD_PDR ? DOUBT_IF_STOPPED
                                                                      : DOUBT_NONE;
}

const struct lead *lead_find(struct attempt *attempt, const struct frame *frame, struct lead *room)
{
    const struct lead *known = row_cache_recall(attempt, frame, ASKED_TABLES, 0);
    if (known)
        return known;
    enum method method = METHOD_CFI;
    /* Trampolines come first, as some have a misleading table. */
    room->is_trampoline = signal_is_trampoline(attempt, frame);
    room->has_row = !room->is_trampoline && !attempt->missed &&
                    tables_find_row(attempt, frame, &room->row, &method);
    if (!room->has_row)
        row_init(&room->row, NO_SLOT, 0, NO_SLOT);
    room->method = (uint8_t)method;
    room->is_new_thread = frame_is_cloned(attempt, frame);
    room->role = (uint8_t)runtime_role_of(attempt, frame, &room->runtime);
    room->doubt = (uint8_t)doubt_about_row(attempt->arch, &room->row, method);
    if (room->has_row && outlined_is_awaited(attempt, frame))
        room->doubt = DOUBT_ALWAYS;
    if (frame_in_known_code(attempt, frame))
        row_cache_remember(attempt, frame, ASKED_TABLES, 0, room,
                           offsetof(struct lead, row) + row_size(&room->row));
    return room;
}

bool lead_is_ordinary(const struct arch *arch, const struct lead *lead)
{
    const struct row *row = &lead->row;
    if (is_measured_in_vectors(arch, row))
        return true;
    const struct rule *back = row_find(row, row->return_slot);
    return !row->interrupted && row->cfa.kind == RULE_REGISTER_PLUS &&
           row->return_slot == arch_return_slot(arch) &&
           (!back || (back->kind != RULE_UNDEFINED && back->kind < RULE_EXPRESSION));
}

/* Kernels change stacks in inline assembly, of which the table knows nothing. */
static bool defies_back_chain(struct attempt *attempt, const struct frame *frame,
                              const struct row *row)
{
    const struct arch *arch = attempt->arch;
    uint64_t chained_sp;
    return !attempt->view->is_process && arch->chain_is_mandatory && !frame->exact &&
           frame->has_sp && row->cfa.base == arch->sp &&
           attempt_load(attempt, frame->sp, arch->word_size, &chained_sp) &&
           chained_sp != frame->sp + (uint64_t)row->cfa.offset;
}

static bool is_same_frame(const struct frame *one, const struct frame *other)
{
    return one->pc == other->pc && one->sp == other->sp;
}

static bool is_untouched(const struct registers *found, const struct registers *callee,
                         uint8_t slot)
{
    uint64_t alike = (found->known & callee->known) | (found->in_memory & callee->in_memory) |
                     (found->in_thread & callee->in_thread);
    return alike & SLOT_BIT(slot) && found->values[slot] == callee->values[slot];
}

/* clang's CFI is silent on a register that a prologue parks in another, and on PowerPC it tells of
 * saves that are yet to come. */
static void take_unmentioned(const struct arch *arch, const struct row *row,
                             const struct registers *callee, const struct registers *found,
                             struct registers *registers)
{
    uint64_t slots = arch->preserved & (found->known | found->in_memory | found->in_thread);
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        const struct rule *rule = slots & SLOT_BIT(slot) ? row_find(row, slot) : NULL;
        if (rule ? rule->kind == RULE_AT_CFA && is_untouched(found, callee, slot)
                 : slots & SLOT_BIT(slot))
            registers_copy(registers, slot, found, slot);
    }
}

/* EXIDX and .pdr describe only a function's body, and clang's CFI leaves out epilogues on most
 * processors. So a table that was believed may yet give way to what the code says. */
static struct ruling get_second_opinion(struct attempt *attempt, const struct position *callee,
                                        const struct lead *lead, enum effort effort,
                                        struct ruling first, struct position *caller)
{
    struct position other;
    if (attempt->missed || !lead_is_ordinary(attempt->arch, lead))
        return first;
    struct ruling second = analysis_step(attempt, callee, effort, NULL, &other);
    if (second.verdict == VERDICT_CONFIRMED && !is_same_frame(&other.frame, &caller->frame)) {
        *caller = other;
        return second;
    }
    /* Half-way through a prologue, such a table tells of registers that are not saved yet. */
    if (second.verdict == VERDICT_CONFIRMED &&
        (lead->method != METHOD_CFI || lead->doubt == DOUBT_ALWAYS))
        caller->registers = other.registers;
    else if (second.verdict == VERDICT_CONFIRMED)
        take_unmentioned(attempt->arch, &lead->row, &callee->registers, &other.registers,
                         &caller->registers);
    /* A function that never returns need not keep its link, and then no table says so. */
    if (second.objection == OBJECTION_LOST_RETURN && row_leaves_link_in_place(&lead->row))
        return (struct ruling){
            .basis = BASIS_SURE, .objection = OBJECTION_LOST_RETURN, .subject = callee->frame.pc};
    return first;
}

/* Go's table ends the stack at its signal handler, though that returns like any other. */
static struct ruling check_table_end(struct attempt *attempt, const struct position *callee,
                                     struct ruling first, struct position *caller)
{
    if (!attempt->view->is_process || frame_starts_thread(attempt, &callee->frame) ||
        attempt->missed)
        return first;
    struct ruling code = analysis_step(attempt, callee, EFFORT_CERTAIN, NULL, caller);
    return code.verdict == VERDICT_CONFIRMED && signal_is_trampoline(attempt, &caller->frame)
               ? code
               : first;
}

static struct ruling follow_table(struct attempt *attempt, const struct position *callee,
                                  const struct lead *lead, struct position *caller)
{
    const struct frame *frame = &callee->frame;
    struct ruling ruling = judge_row(attempt, callee, &lead->row, lead->method, BASIS_SURE, caller);
    if (ruling.verdict == VERDICT_REFUTED)
        return ruling;
    if (row_is_outermost(&lead->row))
        return check_table_end(attempt, callee, ruling, caller);
    bool is_doubted = lead->doubt == DOUBT_ALWAYS || defies_back_chain(attempt, frame, &lead->row);
    if (!is_doubted && !frame->exact) {
        /* On a bare machine any frame may be a trap's. */
        if (ruling.verdict == VERDICT_CONFIRMED && attempt->view->is_process &&
            !caller->frame.exact && !caller->frame.magic)
            precedent_set(attempt, frame, &lead->row, &caller->frame);
        return ruling;
    }
    enum effort effort = is_doubted || lead->doubt != DOUBT_NONE ? EFFORT_SOUND : EFFORT_CERTAIN;
    return get_second_opinion(attempt, callee, lead, effort, ruling, caller);
}

/* The tables take a piece that was moved out of a function for a function of its own. */
static struct ruling follow_outlined(struct attempt *attempt, const struct position *callee,
                                     struct ruling table, struct position *caller)
{
    struct row row;
    struct position found;
    if (attempt->missed || !outlined_find_row(attempt, callee, &row))
        return table;
    struct ruling ruling = judge_row(attempt, callee, &row, METHOD_ANALYSIS, BASIS_SURE, &found);
    if (!ruling_gives_caller(ruling))
        return table;
    if (ruling_gives_caller(table) && is_same_frame(&found.frame, &caller->frame))
        found.frame.method = caller->frame.method;
    *caller = found;
    return ruling;
}

struct ruling lead_follow(struct attempt *attempt, const struct position *callee,
                          const struct lead *lead, struct position *caller)
{
    struct ruling ruling = {0};
    if (lead->has_row)
        ruling = follow_table(attempt, callee, lead, caller);
    return callee->frame.exact ? follow_outlined(attempt, callee, ruling, caller) : ruling;
}
