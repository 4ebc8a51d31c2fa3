#include "unwind/judge.h"

#include "unwind/analysis/instruction.h"
#include "unwind/analysis/pointers.h"
#include "unwind/analysis/routine.h"
#include "unwind/chain.h"
#include "unwind/follow.h"
#include "unwind/kernel.h"
#include "unwind/outermost.h"
#include "unwind/signal.h"
#include "unwind/switch.h"
#include "unwind/user_mode.h"

void judge_doubt(struct frame *frames, size_t count, size_t first)
{
    for (size_t i = first; i < count; i++)
        frames[i].guess = true;
}

void judge_in_hindsight(struct attempt *attempt, const struct frame *callee, struct frame *last)
{
    struct operation call;
    bool is_from_link = callee->exact && callee->sp == last->sp;
    if (last->exact || is_from_link || callee->kind != FRAME_CALL ||
        !analysis_call_before(attempt, last, &call))
        return;
    if (!analysis_call_is_proof(attempt, callee, last) && !attempt->missed)
        judge_doubt(last, 1, 0);
}

static struct ruling refute(enum objection objection, uint64_t subject)
{
    return (struct ruling){
        .verdict = VERDICT_REFUTED, .objection = (uint8_t)objection, .subject = subject};
}

static struct ruling refute_unfollowed(const struct attempt *attempt)
{
    if (attempt->failure == FAILED_MEMORY)
        return refute(OBJECTION_UNREADABLE, attempt->failed_address);
    return attempt->failure == FAILED_REGISTER
               ? refute(OBJECTION_UNKNOWN_REGISTER, attempt->failed_slot)
               : refute(OBJECTION_INVALID_RULES, 0);
}

/* A function that takes its caller's stack pointer from elsewhere may have changed stacks. One with
 * a link of its own, such as an out-of-line prologue, leaves more on the stack than it found. */
static bool moves_rightly(const struct attempt *attempt, const struct frame *callee,
                          const struct row *row, enum basis basis, const struct frame *caller)
{
    const struct arch *arch = attempt->arch;
    if (caller->sp >= callee->sp || !callee->has_sp || !caller->has_sp ||
        row_has_own_link(arch, row))
        return true;
    bool may_switch =
        row->cfa.kind != RULE_REGISTER_PLUS || row->cfa.base != arch->sp || row_find(row, arch->sp);
    return may_switch && (basis >= BASIS_LIKELY || !attempt->view->is_process);
}

/* A function that has made a call keeps its return address in a register, or has a frame. */
static bool lacks_frame(const struct frame *callee, const struct row *row,
                        const struct frame *caller)
{
    if (caller->sp != callee->sp || callee->exact || !callee->has_sp || !caller->has_sp)
        return false;
    const struct rule *back = row_find(row, row->return_slot);
    return back && back->kind == RULE_AT_CFA;
}

/* Start routines have their table name a callee-saved register that they keep at zero. */
static bool names_null_link(const struct arch *arch, const struct row *row)
{
    const struct rule *back = row_find(row, row->return_slot);
    return back && back->kind == RULE_REGISTER_PLUS &&
           arch->preserved & slot_bit_if_any(back->base);
}

static struct ruling weigh_zero(struct attempt *attempt, const struct frame *callee,
                                const struct row *row, enum basis basis, const struct frame *caller)
{
    if (basis < BASIS_SURE)
        return refute(OBJECTION_ZERO, 0);
    if ((caller->method == METHOD_CFI && names_null_link(attempt->arch, row)) ||
        frame_may_return_to_zero(attempt, callee, caller))
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
    bool may_be_task = attempt->view->is_process
                           ? frame_may_begin_coroutine(attempt, callee, caller)
                           : !routine_is_called(attempt, callee);
    return refute(may_be_task ? OBJECTION_UNPROVEN_ROOT : OBJECTION_ZERO, 0);
}

/* No call left this address, so the code there must show that it was meant to be returned to. A
 * pointer to an ordinary function, which is what damage leaves, shows nothing of the kind. */
static struct ruling weigh_planted(struct attempt *attempt, const struct frame *callee,
                                   struct position *caller)
{
    const struct frame *frame = &caller->frame;
    /* A kernel's first code may end with a call that it makes by hand. */
    if (frame_starts_task(attempt, frame))
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    if (frame_ends_thread(attempt, callee, frame)) {
        caller->planted = PLANTED_ORIGIN;
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    }
    struct frame there = frame_stopped_at(frame, frame->pc);
    enum leaving leaving = routine_leaving(attempt, &there);
    if (leaving == LEAVES_AS_TOLD) {
        caller->planted = PLANTED_HOOK;
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    }
    if (leaving == LEAVES_HANDLER && !attempt->view->is_process)
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    uint64_t start;
    bool has_start = routine_start(attempt, &there, &start);
    /* Assembly makes a call of a jump, by putting the address of a label where a call would. */
    if (leaving == LEAVES_FRAME && !(has_start && start == frame->pc) &&
        pointer_is_computed(attempt, &there))
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    bool may_be_task = !attempt->view->is_process && has_start && start == frame->pc &&
                       !routine_is_called(attempt, callee);
    return refute(may_be_task ? OBJECTION_UNPROVEN_ROOT : OBJECTION_NO_CALL, frame->pc);
}

static bool may_hold_code(const struct arch *arch, uint64_t address)
{
    for (const struct address_range *device = arch->device_ranges; device && device->end;
         device++) {
        if (address >= device->start && address < device->end)
            return false;
    }
    return !arch->decoder || address % arch->decoder->alignment == 0;
}

/* Stacks are full of pointers to strings, and text can read as any code. */
static bool is_among_constants(const struct arch *arch, const struct frame *frame)
{
    struct span constants = frame->module->contents->constants;
    return module_file_address(arch, frame->module, frame->pc) - constants.address < constants.size;
}

/* On a bare machine we may have declined to read it, so that failure is no evidence. */
static struct ruling weigh_uncalled(struct attempt *attempt, const struct frame *callee,
                                    enum basis basis, struct position *caller)
{
    const struct frame *frame = &caller->frame;
    bool is_known = frame_in_known_code(attempt, frame);
    if (is_known && basis == BASIS_SURE && !is_among_constants(attempt->arch, frame))
        return weigh_planted(attempt, callee, caller);
    if (is_known || frame_may_be_code(attempt, frame))
        return refute(OBJECTION_NO_CALL, frame->pc);
    bool may_be_hidden =
        !attempt->view->is_process && !frame->module && may_hold_code(attempt->arch, frame->pc);
    return refute(may_be_hidden ? OBJECTION_UNCOVERED : OBJECTION_NOT_CODE, frame->pc);
}

/* Start-up code and schedulers jump to a function with whatever the link happens to hold. */
static struct ruling weigh_root(struct attempt *attempt, const struct frame *callee,
                                const struct frame *caller, struct ruling refutation)
{
    if (frame_is_entered_by_jump(attempt, callee))
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
    bool needs_no_caller = routine_leaving_from_start(attempt, callee) >= LEAVES_ELSEWHERE &&
                           !routine_is_called(attempt, callee);
    return needs_no_caller && refutation.objection != OBJECTION_UNCOVERED
               ? refute(OBJECTION_UNPROVEN_ROOT, caller->pc)
               : refutation;
}

/* The maker of a coroutine may have it return into abort() or exit(). */
static struct ruling weigh_coroutine(struct attempt *attempt, const struct frame *callee,
                                     const struct frame *caller, struct ruling refutation)
{
    struct frame there = frame_stopped_at(caller, caller->pc);
    return frame_in_known_code(attempt, caller) &&
                   frame_may_begin_coroutine(attempt, callee, caller) &&
                   routine_leaving(attempt, &there) >= LEAVES_ELSEWHERE
               ? refute(OBJECTION_UNPROVEN_ROOT, caller->pc)
               : refutation;
}

/* A C library has pointers to its trampolines, and leaves them on the stack. So either the saved
 * registers must make sense, or the callee must be a function that only a pointer leads to. */
static bool may_be_signal(struct attempt *attempt, const struct frame *callee,
                          const struct position *trampoline)
{
    struct boundary boundary = {0};
    struct position interrupted;
    const struct frame *frame = &interrupted.frame;
    uint64_t word;
    signal_cross(attempt, trampoline, &boundary);
    interrupted.registers = boundary.interrupted;
    bool makes_sense = boundary.crossed &&
                       follow_stopped(attempt, METHOD_SIGNAL, &interrupted, &boundary.end) &&
                       frame->has_sp && frame->sp != 0 &&
                       !module_has_code_at(attempt->arch, frame->module, frame->sp) &&
                       (frame_in_known_code(attempt, frame) ||
                        frame->sp - trampoline->frame.sp < FRAME_SIZE_LIMIT ||
                        (attempt_load(attempt, frame->sp, attempt->arch->word_size, &word) &&
                         !attempt_module(attempt, frame->sp)));
    return makes_sense || !routine_is_called(attempt, callee);
}

/* A saved frame pointer leads to data, which on x86 often reads as a call. */
static bool points_into_stack(struct attempt *attempt, const struct frame *frame)
{
    enum { NEAR = 512 };
    return attempt->view->is_process && !frame->module && !frame->exact && frame->has_sp &&
           frame->pc - frame->sp + NEAR < 2 * (uint64_t)NEAR &&
           !signal_is_trampoline(attempt, frame);
}

static struct ruling weigh_caller(struct attempt *attempt, const struct position *position,
                                  const struct row *row, enum basis basis, struct position *caller)
{
    const struct frame *callee = &position->frame, *frame = &caller->frame;
    enum call_fit fit = CALL_FITS;
    if (frame_returns_to_zero(attempt->arch, frame))
        return weigh_zero(attempt, callee, row, basis, frame);
    if (!frame->exact && basis >= BASIS_LIKELY && kernel_is_exit(attempt, frame)) {
        caller->planted = PLANTED_EXIT;
        return (struct ruling){.verdict = VERDICT_CONFIRMED};
    }
    if (!frame->exact && !frame->magic)
        fit = analysis_judge_call(attempt, callee, frame);
    if (fit <= CALL_ELSEWHERE && signal_is_trampoline(attempt, frame)) {
        if (!may_be_signal(attempt, callee, caller))
            return refute(OBJECTION_NO_CALL, frame->pc);
        fit = CALL_FITS;
    }
    if (fit == CALL_ABSENT && attempt_lost_code(attempt, frame) == LOST_CODE)
        fit = CALL_UNSEEN;
    /* A hook stands for a function that we do not know. */
    if ((fit == CALL_ELSEWHERE && position->planted) ||
        (fit <= CALL_ELSEWHERE && basis == BASIS_SURE &&
         analysis_is_patched(attempt, callee, frame)))
        fit = CALL_ONWARD;
    if (fit <= CALL_ELSEWHERE && basis == BASIS_SURE &&
        frame_was_returned_into(attempt, callee, frame))
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
    if (fit <= CALL_ELSEWHERE) {
        struct ruling ruling = fit == CALL_ABSENT ? weigh_uncalled(attempt, callee, basis, caller)
                                                  : refute(OBJECTION_OTHER_CALL, frame->pc);
        if (ruling.verdict != VERDICT_REFUTED || basis != BASIS_SURE || attempt->missed)
            return ruling;
        return attempt->view->is_process ? weigh_coroutine(attempt, callee, frame, ruling)
                                         : weigh_root(attempt, callee, frame, ruling);
    }
    if (points_into_stack(attempt, frame))
        return refute(OBJECTION_NOT_CODE, frame->pc);
    if (fit == CALL_UNSEEN && basis == BASIS_SEARCH)
        return refute(OBJECTION_UNSEEN_CALL, frame->pc);
    if (!frame->exact && !moves_rightly(attempt, callee, row, basis, frame))
        return refute(OBJECTION_WRONG_WAY, frame->pc);
    if (fit == CALL_UNLIKELY && basis < BASIS_LIKELY)
        return refute(OBJECTION_OTHER_CALL, frame->pc);
    if (basis == BASIS_LIKELY && lacks_frame(callee, row, frame))
        basis = BASIS_WEAK;
    bool is_enough = basis >= BASIS_LIKELY ? fit != CALL_UNLIKELY
                                           : basis == BASIS_PLAUSIBLE && fit != CALL_ONWARD;
    return (struct ruling){.verdict = is_enough ? VERDICT_CONFIRMED : VERDICT_GUESS,
                           .fit = (uint8_t)fit};
}

struct ruling judge_row(struct attempt *attempt, const struct position *callee,
                        const struct row *row, enum method method, enum basis basis,
                        struct position *caller)
{
    struct ruling ruling = {.verdict = VERDICT_OUTERMOST};
    if (follow_row(attempt, callee, row, method, caller) && !attempt->missed) {
        ruling = weigh_caller(attempt, callee, row, basis, caller);
        judge_mark(callee, ruling.verdict, caller);
        ruling.is_of_link = ruling_rejects_address(ruling) && row_leaves_link_in_place(row);
        caller->is_beyond_gap |= ruling.fit == CALL_UNLIKELY;
    } else if (attempt->missed || !row_is_outermost(row)) {
        ruling = refute_unfollowed(attempt);
    }
    ruling.basis = (uint8_t)basis;
    return ruling;
}

/* Faults come of wild jumps, so a pc that is no code may be true. But something must bear it out:
 * the fault's address, the link of the call that went astray, or that of a return. */
static bool is_borne_out(struct attempt *attempt, const struct position *interrupted,
                         const struct cause *cause)
{
    const struct arch *arch = attempt->arch;
    const struct frame *frame = &interrupted->frame;
    if (cause->has_address && arch_code_address(arch, cause->address).address == frame->pc)
        return true;
    struct row row;
    struct position caller;
    arch_entry_row(arch, &row);
    struct ruling link = judge_row(attempt, interrupted, &row, METHOD_LINK, BASIS_WEAK, &caller);
    return ruling_gives_caller(link) ||
           (ruling_rejects_address(link) && caller.frame.pc == frame->pc);
}

/* A leaf's caller tells nothing of the stack pointer, so it takes two. */
static bool is_backed(struct attempt *attempt, const struct position *interrupted)
{
    return interrupted->frame.has_sp && boundary_find_backing(attempt, interrupted, 2).is_complete;
}

static enum verdict weigh_interrupted(struct attempt *attempt, const struct frame *handler,
                                      const struct boundary *boundary,
                                      const struct position *interrupted)
{
    const struct frame *frame = &interrupted->frame;
    enum basis basis = boundary->basis;
    /* A processor that stacks its own frame leaves no doubt about the layout. */
    bool is_explained = frame_in_known_code(attempt, frame) || frame->magic || handler->magic ||
                        frame_is_in_user_space(attempt, interrupted);
    bool is_readable = !is_explained && frame_may_be_code(attempt, frame);
    if (is_explained || (is_readable && basis == BASIS_SURE) ||
        (!is_readable && is_borne_out(attempt, interrupted, &boundary->cause))) {
        bool is_enough =
            basis >= BASIS_LIKELY || (basis == BASIS_PLAUSIBLE && is_backed(attempt, interrupted));
        return is_enough ? VERDICT_CONFIRMED : VERDICT_GUESS;
    }
    /* A word from the wrong place in a frame often points at data, which can be read as well. */
    if (is_readable) {
        bool was_fetched = boundary->cause.has_address && boundary->cause.address == frame->pc;
        bool is_enough =
            basis >= BASIS_PLAUSIBLE && (was_fetched || is_backed(attempt, interrupted));
        return is_enough ? VERDICT_CONFIRMED : VERDICT_GUESS;
    }
    /* Zeros and repeated words are what overwrites a frame, and no wild jump gives both. */
    bool is_filled = frame->has_sp && (frame->sp == 0 || frame->sp == frame->pc);
    return is_filled ? VERDICT_REFUTED : VERDICT_GUESS;
}

/* A context was saved while its task ran, so its pc is code. */
enum verdict judge_saved_context(struct attempt *attempt, const struct saved_context *context,
                                 bool is_in_place)
{
    struct position position = {.registers = context->registers};
    struct ending end;
    if (!follow_stopped(attempt, METHOD_REGISTERS, &position, &end))
        return VERDICT_REFUTED;
    position.frame.exact = context->is_interrupted;
    bool is_known = frame_in_known_code(attempt, &position.frame);
    if (!is_known && !frame_may_be_code(attempt, &position.frame))
        return VERDICT_REFUTED;
    bool is_enough = (is_known && is_in_place) || is_backed(attempt, &position);
    return is_enough && !context->is_disputed ? VERDICT_CONFIRMED : VERDICT_GUESS;
}

bool judge_boundary(struct attempt *attempt, const struct position *handler,
                    struct boundary *boundary, struct position *interrupted)
{
    enum method method = boundary->kind == FRAME_SIGNAL ? METHOD_SIGNAL : METHOD_EXCEPTION;
    interrupted->registers = boundary->interrupted;
    if (!follow_stopped(attempt, method, interrupted, &boundary->end))
        return false;
    interrupted->frame.exact = !boundary->by_call;
    enum verdict verdict = weigh_interrupted(attempt, &handler->frame, boundary, interrupted);
    judge_mark(handler, verdict, interrupted);
    return verdict != VERDICT_REFUTED ||
           ending_set(&boundary->end, END_CORRUPT,
                      "the saved registers are overwritten; the stack is damaged");
}
