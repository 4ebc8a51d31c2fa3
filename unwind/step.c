#include "unwind/step.h"

#include "unwind/analysis/analysis.h"
#include "unwind/analysis/outlined.h"
#include "unwind/dwarf/expression.h"
#include "unwind/follow.h"
#include "unwind/go.h"
#include "unwind/outermost.h"
#include "unwind/precedent.h"
#include "unwind/row_cache.h"
#include "unwind/scan.h"
#include "unwind/signal.h"
#include "unwind/tables.h"
#include "unwind/user_mode.h"

#include <stdio.h>

enum doubt {
    DOUBT_NONE,
    DOUBT_IF_STOPPED, /* the row may hold only for the function's body */
    DOUBT_ALWAYS,
};

/* What the files say of a frame's pc. It is kept only as far as the row is used. */
struct lead {
    bool is_trampoline, has_row;
    bool is_new_thread;
    uint8_t method, doubt, go_role;
    struct row row;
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

static const struct lead *find_lead(struct attempt *attempt, const struct frame *frame,
                                    struct lead *room)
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
    room->go_role = (uint8_t)go_role_of(attempt, frame);
    room->doubt = (uint8_t)doubt_about_row(attempt->arch, &room->row, method);
    if (room->has_row && outlined_is_awaited(attempt, frame))
        room->doubt = DOUBT_ALWAYS;
    if (frame_in_known_code(attempt, frame))
        row_cache_remember(attempt, frame, ASKED_TABLES, 0, room,
                           offsetof(struct lead, row) + row_size(&room->row));
    return room;
}

/* Rows that a person wrote for unusual code say more than analysis can. */
static bool is_ordinary(const struct arch *arch, const struct row *row)
{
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

static bool leaves_link_in_place(const struct row *row)
{
    const struct rule *back = row_find(row, row->return_slot);
    return !back || back->kind == RULE_SAME;
}

static bool is_same_frame(const struct frame *one, const struct frame *other)
{
    return one->pc == other->pc && one->sp == other->sp;
}

static struct ruling lost_return(const struct frame *frame)
{
    return (struct ruling){
        .basis = BASIS_SURE, .objection = OBJECTION_LOST_RETURN, .subject = frame->pc};
}

/* EXIDX and .pdr describe only a function's body, and clang's CFI leaves out epilogues on most
 * processors. So a table that was believed may yet give way to what the code says. */
static struct ruling get_second_opinion(struct attempt *attempt, const struct position *callee,
                                        const struct lead *lead, enum effort effort,
                                        struct ruling first, struct position *caller)
{
    struct position other;
    if (attempt->missed || !is_ordinary(attempt->arch, &lead->row))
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
    /* A function that never returns need not keep its link, and then no table says so. */
    if (second.objection == OBJECTION_LOST_RETURN && leaves_link_in_place(&lead->row))
        return lost_return(&callee->frame);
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
    if (!ruling_gives_caller(ruling))
        return row_is_outermost(&lead->row) ? check_table_end(attempt, callee, ruling, caller)
                                            : ruling;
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

enum { NULL_PAGE = 4096 };

/* Firmware that is linked at 0 has its vector table there, in a segment with the code. */
static bool is_in_vector_table(struct attempt *attempt, const struct frame *frame)
{
    if (frame->method != METHOD_EXCEPTION || !frame->exact || frame->pc >= NULL_PAGE)
        return false;
    const struct contents *contents = attempt_contents(attempt, frame->module, PART_SYMBOLS);
    return contents && (frame->pc == 0 || (contents->symbol_count > 0 &&
                                           !attempt_symbol(attempt, frame->module, frame->pc)));
}

/* After a call through a bad pointer nothing has run, so all is as the call left it. A wild return
 * also lands here, and then the link is stale or the word on top of the stack is mere data. */
static bool follow_link(struct attempt *attempt, const struct position *callee,
                        struct position *caller, struct ruling *ruling)
{
    const struct frame *frame = &callee->frame;
    if (!frame->exact || callee->planted ||
        (frame_in_known_code(attempt, frame) && !is_in_vector_table(attempt, frame)) ||
        attempt->missed)
        return false;
    struct row row;
    arch_entry_row(attempt->arch, &row);
    enum basis basis = frame->pc < NULL_PAGE               ? BASIS_LIKELY
                       : frame_may_be_code(attempt, frame) ? BASIS_WEAK
                                                           : BASIS_PLAUSIBLE;
    struct ruling link = judge_row(attempt, callee, &row, METHOD_LINK, basis, caller);
    if (ruling_gives_caller(link))
        *ruling = link;
    return ruling_gives_caller(link);
}

static bool chain_is_sure(const struct arch *arch, const struct frame *frame)
{
    return arch->chain_is_mandatory && !frame->exact;
}

/* Gives true if it has settled the matter. Where the register may be no frame pointer at all, its
 * failure proves nothing, and neither does its success against a refutation. */
static bool follow_chain(struct attempt *attempt, const struct position *callee,
                         struct position *caller, struct ruling *ruling)
{
    const struct arch *arch = attempt->arch;
    struct row row;
    if (attempt->missed || !arch->chain_row ||
        !arch->chain_row(attempt, &callee->frame, &callee->registers, &row))
        return false;
    bool is_sure = chain_is_sure(arch, &callee->frame);
    bool is_contested = ruling_rejects_address(*ruling);
    enum basis basis = is_sure ? BASIS_SURE : is_contested ? BASIS_SEARCH : BASIS_WEAK;
    struct ruling chain = judge_row(attempt, callee, &row, METHOD_CHAIN, basis, caller);
    if (chain.verdict == VERDICT_REFUTED && (!is_sure || ruling->basis == BASIS_SURE))
        return false;
    caller->is_beyond_gap |= is_contested && !is_sure;
    *ruling = chain;
    return true;
}

/* The routine is in no function's frame, and the one that it stands for is not known. But where
 * that keeps a frame record, the record is still there. */
static struct ruling follow_past_hook(struct attempt *attempt, const struct position *hook,
                                      struct position *caller)
{
    const struct arch *arch = attempt->arch;
    struct frame waiting = hook->frame;
    struct row row;
    waiting.exact = false;
    if (!arch->chain_row || !arch->chain_row(attempt, &waiting, &hook->registers, &row))
        return (struct ruling){0};
    return judge_row(attempt, hook, &row, METHOD_CHAIN, BASIS_WEAK, caller);
}

/* `table` is what became of the table's row, if there is one, and `caller` where that led. */
static struct ruling follow_code(struct attempt *attempt, const struct position *callee,
                                 const struct lead *lead, struct ruling table,
                                 struct position *caller)
{
    const struct frame *frame = &callee->frame;
    struct position found;
    struct ruling code = {0};
    bool is_code = frame_may_be_code(attempt, frame) && !is_in_vector_table(attempt, frame);
    bool is_refuted = table.objection >= OBJECTION_UNREADABLE;
    if (is_refuted && !is_ordinary(attempt->arch, &lead->row))
        return table;
    if (is_code)
        code = analysis_step(attempt, callee, EFFORT_ALL,
                             ruling_rejects_address(table) ? &caller->frame : NULL, &found);
    if (attempt->missed)
        return code;
    bool is_lost = code.objection == OBJECTION_LOST_RETURN;
    bool is_clear = code.verdict == VERDICT_REFUTED && (code.basis == BASIS_SURE || is_lost);
    /* What a register holds tells nothing against the stack. */
    if (ruling_rejects_address(table) && leaves_link_in_place(&lead->row))
        table = lost_return(frame);
    if (is_clear || code.verdict == VERDICT_OUTERMOST)
        return is_lost && table.objection == OBJECTION_LOST_RETURN ? table : code;

    struct ruling ruling = table;
    if (code.verdict == VERDICT_GUESS && chain_is_sure(attempt->arch, frame) &&
        follow_chain(attempt, callee, caller, &ruling) && ruling.verdict != VERDICT_REFUTED)
        return ruling;
    if (ruling_gives_caller(code)) {
        *caller = found;
        caller->is_beyond_gap |= is_refuted && code.verdict == VERDICT_GUESS;
        return code;
    }
    if (follow_link(attempt, callee, caller, &ruling) ||
        follow_chain(attempt, callee, caller, &ruling))
        return ruling;
    if (is_code && table.objection <= OBJECTION_INVALID_RULES && !attempt->missed &&
        scan_for_caller(attempt, callee, caller)) {
        caller->is_beyond_gap = true;
        return (struct ruling){.verdict = VERDICT_GUESS};
    }
    return table;
}

static struct ruling find_caller(struct attempt *attempt, const struct position *callee,
                                 const struct lead *lead, struct position *caller)
{
    static const struct ruling outermost = {.verdict = VERDICT_OUTERMOST};
    if (callee->planted)
        return callee->planted == PLANTED_HOOK ? follow_past_hook(attempt, callee, caller)
                                               : outermost;
    if (lead->is_new_thread)
        return outermost;
    /* One of Go's routines that is stopped may not have left its stack yet. */
    bool has_left = lead->go_role && (!callee->frame.exact || lead->go_role == GO_INJECTED);
    struct ruling table = {0};
    if (lead->has_row && !has_left)
        table = follow_table(attempt, callee, lead, caller);
    if (callee->frame.exact)
        table = follow_outlined(attempt, callee, table, caller);
    if (table.verdict != VERDICT_REFUTED || attempt->missed)
        return table;
    if (lead->go_role)
        return go_find_caller(attempt, callee, lead->go_role, &lead->row, caller);
    if (frame_starts_thread(attempt, &callee->frame))
        return outermost;
    return attempt->missed ? table : follow_code(attempt, callee, lead, table, caller);
}

static bool step_by(struct attempt *attempt, const struct position *callee, const struct lead *lead,
                    struct position *caller, struct ending *end)
{
    struct ruling ruling = find_caller(attempt, callee, lead, caller);
    return (ruling_gives_caller(ruling) && !attempt->missed) ||
           judge_end(attempt, callee, ruling, end);
}

bool step_to_caller(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct ending *end)
{
    struct lead room;
    const struct lead *lead = find_lead(attempt, &callee->frame, &room);
    return !attempt->missed && step_by(attempt, callee, lead, caller, end);
}

static bool find_trap(struct attempt *attempt, const struct position *position,
                      struct boundary *boundary)
{
    if (!attempt->arch->find_trap || position->planted)
        return false;
    *boundary = (struct boundary){.kind = FRAME_EXCEPTION};
    return !frame_starts_task(attempt, &position->frame) &&
           attempt->arch->find_trap(attempt, position, boundary);
}

/* A table says that this is a trampoline, though its code is none that we know. */
static void cross_by_table(const struct attempt *attempt, const struct position *interrupted,
                           struct boundary *boundary)
{
    bool is_process = attempt->view->is_process;
    *boundary = (struct boundary){.kind = is_process ? FRAME_SIGNAL : FRAME_EXCEPTION,
                                  .crossed = true,
                                  .basis = BASIS_SURE,
                                  .interrupted = interrupted->registers};
    snprintf(boundary->cause.name, sizeof boundary->cause.name,
             is_process ? "signal" : "exception");
    snprintf(boundary->cause.message, sizeof boundary->cause.message, "handler called");
}

enum step step_from(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct boundary *boundary, struct ending *end)
{
    const struct frame *frame = &callee->frame;
    bool is_process = attempt->view->is_process;
    if (!is_process && !callee->planted && ends_in_user_space(attempt, callee, end))
        return STEP_ENDED;
    if (!is_process && find_trap(attempt, callee, boundary))
        return STEP_BOUNDARY;
    struct lead room;
    const struct lead *lead = attempt->missed ? NULL : find_lead(attempt, frame, &room);
    if (attempt->missed)
        return STEP_ENDED;
    if (lead->is_trampoline) {
        *boundary = (struct boundary){.kind = FRAME_SIGNAL};
        signal_cross(attempt, callee, boundary);
        return STEP_BOUNDARY;
    }
    if (!step_by(attempt, callee, lead, caller, end))
        return STEP_ENDED;
    if (caller->frame.exact && lead->row.interrupted) {
        cross_by_table(attempt, caller, boundary);
        return STEP_BOUNDARY;
    }
    /* No call lies before it, so it stands for itself. */
    caller->frame.exact |= caller->planted != PLANTED_NOTHING;
    return STEP_CALLER;
}
