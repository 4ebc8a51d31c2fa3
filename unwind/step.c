#include "unwind/step.h"

#include "unwind/analysis/analysis.h"
#include "unwind/follow.h"
#include "unwind/hidden_stack.h"
#include "unwind/kernel.h"
#include "unwind/lead.h"
#include "unwind/outermost.h"
#include "unwind/runtime.h"
#include "unwind/scan.h"
#include "unwind/signal.h"
#include "unwind/user_mode.h"

#include <stdio.h>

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
    bool is_code = frame->pc >= NULL_PAGE && (frame_may_be_code(attempt, frame) ||
                                              attempt_lost_code(attempt, frame) == LOST_CODE);
    enum basis basis = frame->pc < NULL_PAGE ? BASIS_LIKELY
                       : is_code             ? BASIS_WEAK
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
    if (is_refuted && !lead_is_ordinary(attempt->arch, lead))
        return table;
    if (is_code)
        code = analysis_step(attempt, callee, EFFORT_ALL,
                             ruling_rejects_address(table) ? &caller->frame : NULL, &found);
    if (attempt->missed)
        return code;
    bool is_lost = code.objection == OBJECTION_LOST_RETURN;
    bool is_clear = code.verdict == VERDICT_REFUTED && (code.basis == BASIS_SURE || is_lost);
    if (is_clear || code.verdict == VERDICT_OUTERMOST)
        return is_lost && (table.objection == OBJECTION_LOST_RETURN || table.is_of_link) ? table
                                                                                         : code;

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
        follow_chain(attempt, callee, caller, &ruling)) {
        caller->is_beyond_gap |=
            ruling.verdict == VERDICT_GUESS && code.objection != OBJECTION_NONE;
        return ruling;
    }
    if (is_code && table.objection == OBJECTION_NONE && code.objection == OBJECTION_NONE &&
        !attempt->missed && frame_ends_back_chain(attempt, frame))
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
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
    if (lead->is_new_thread || frame_is_newborn(attempt, callee) ||
        kernel_is_root(attempt, &callee->frame))
        return outermost;
    /* A runtime's routine that is stopped may not have left its stack yet. */
    bool has_left = lead->role && (!callee->frame.exact || lead->role == ROLE_INJECTED);
    struct ruling table =
        has_left ? (struct ruling){0} : lead_follow(attempt, callee, lead, caller);
    if (table.verdict != VERDICT_REFUTED || attempt->missed)
        return table;
    if (lead->role)
        return runtime_at(lead->runtime)
            ->find_caller(attempt, callee, lead->role, &lead->row, caller);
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
    const struct lead *lead = lead_find(attempt, &callee->frame, &room);
    return !attempt->missed && step_by(attempt, callee, lead, caller, end);
}

static bool find_trap(struct attempt *attempt, const struct position *position, bool is_last_resort,
                      struct boundary *boundary)
{
    if (attempt->view->is_process || !attempt->arch->find_trap)
        return false;
    *boundary = (struct boundary){.kind = FRAME_EXCEPTION, .is_last_resort = is_last_resort};
    enum trap_finding finding = attempt->view->kernel
                                    ? attempt->arch->kernel->find_trap(attempt, position, boundary)
                                    : TRAP_UNKNOWN;
    if (finding != TRAP_UNKNOWN)
        return finding == TRAP_FOUND;
    return !position->planted && !frame_starts_task(attempt, &position->frame) &&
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
    if (find_trap(attempt, callee, false, boundary))
        return STEP_BOUNDARY;
    struct lead room;
    const struct lead *lead = attempt->missed ? NULL : lead_find(attempt, frame, &room);
    if (attempt->missed)
        return STEP_ENDED;
    if (lead->is_trampoline) {
        *boundary = (struct boundary){.kind = FRAME_SIGNAL};
        signal_cross(attempt, callee, boundary);
        return STEP_BOUNDARY;
    }
    if (!step_by(attempt, callee, lead, caller, end) &&
        !(frame->method == METHOD_EXCEPTION && !frame->has_sp && !attempt->missed &&
          hidden_stack_find_caller(attempt, callee, caller))) {
        bool is_cut = !attempt->missed && end->reason != END_OUTERMOST;
        return is_cut && find_trap(attempt, callee, true, boundary) ? STEP_BOUNDARY : STEP_ENDED;
    }
    if (caller->frame.exact && lead->row.interrupted) {
        cross_by_table(attempt, caller, boundary);
        return STEP_BOUNDARY;
    }
    /* No call lies before it, so it stands for itself. */
    caller->frame.exact |= caller->planted != PLANTED_NOTHING;
    return STEP_CALLER;
}
