#include "arch/handler/contest.h"

#include "arch/trap.h"
#include "unwind/user_mode.h"

#include <string.h>

void contest_init(struct contest *contest, const struct trap_model *model, struct attempt *attempt,
                  const struct position *handler)
{
    contest->recovery.model = model;
    contest->recovery.attempt = attempt;
    contest->recovery.handler = handler;
    contest->recovery.work = 0;
    contest->from_vector = contest->from_return = (struct candidate){0};
}

static enum support find_support(struct attempt *attempt, const struct position *handler,
                                 const struct boundary *proposed)
{
    struct position undoubted = {.frame = handler->frame}, interrupted;
    struct boundary boundary = *proposed;
    if (!boundary.crossed)
        return SUPPORT_NO_PC;
    undoubted.frame.guess = false;
    boundary.basis = BASIS_LIKELY;
    if (!judge_boundary(attempt, &undoubted, &boundary, &interrupted))
        return SUPPORT_REFUTED;
    if (interrupted.frame.guess)
        return SUPPORT_GUESS;
    if (!interrupted.frame.has_sp || frame_is_in_user_space(attempt, &interrupted))
        return SUPPORT_PC;
    struct backing backing =
        boundary_find_backing(attempt, &interrupted, SUPPORT_FULL - SUPPORT_PC);
    return backing.is_complete ? SUPPORT_FULL : SUPPORT_PC + backing.callers;
}

static int compare(const struct candidate *one, const struct candidate *other, enum merit last)
{
    for (size_t i = 0; i <= last; i++) {
        if (one->merits[i] != other->merits[i])
            return one->merits[i] > other->merits[i] ? 1 : -1;
    }
    return 0;
}

static bool agree_on(const struct boundary *one, const struct boundary *other, uint8_t slot)
{
    const struct registers *a = &one->interrupted, *b = &other->interrupted;
    return !(a->known & b->known & SLOT_BIT(slot)) || a->values[slot] == b->values[slot];
}

static void note_other_cause(struct candidate *best, const char *name)
{
    struct cause *cause = &best->boundary.cause;
    if (!best->is_shared && strcmp(cause->name, name) != 0) {
        struct cause first = *cause;
        *cause = (struct cause){.name = "exception"};
        if (strcmp(first.name, cause->name) != 0)
            cause_add(cause, "this code serves %s", first.name);
        best->is_shared = true;
    }
    /* A list with a cause that has no name would mislead. */
    if (best->is_shared && strcmp(name, cause->name) == 0)
        *cause->message = '\0';
    if (best->is_shared && *cause->message && !strstr(cause->message, name))
        cause_add(cause, "%s", name);
}

static void compete(const struct arch *arch, struct candidate *best, const struct candidate *rival)
{
    int order = compare(rival, best, BY_LIKENESS);
    if (order > 0)
        *best = *rival;
    if (order != 0)
        return;
    best->is_contested |= !agree_on(&best->boundary, &rival->boundary, arch->pc) ||
                          !agree_on(&best->boundary, &rival->boundary, arch->sp);
    note_other_cause(best, rival->boundary.cause.name);
}

/* Without symbols, nothing shows that a call on the way has not ended its function. */
static bool is_sound(const struct route *route, const struct frame *frame)
{
    uint64_t start;
    return !route->has_strayed &&
           (route->calls == 0 ||
            code_symbol(&route->state.ledger->code, frame_lookup_address(frame), &start));
}

static bool is_in_user_mode(struct attempt *attempt, const struct boundary *boundary)
{
    struct position interrupted = {.frame.exact = true, .registers = boundary->interrupted};
    return frame_is_in_user_space(attempt, &interrupted);
}

/* `rival` comes with the merits of its route. */
static void try_proposal(struct recovery *recovery, struct candidate *rival, struct candidate *best)
{
    struct proposal proposal = {
        .boundary = {.kind = FRAME_EXCEPTION, .follows_frame = true, .basis = BASIS_LIKELY}};
    struct boundary *boundary = &proposal.boundary;
    cause_name(&boundary->cause, "exception");
    ending_set(&boundary->end, END_MISSING_REGISTER,
               "cannot tell where the handler keeps the registers that it interrupted");
    recover_general(recovery, &boundary->interrupted);
    rival->has_stack = boundary->interrupted.known & SLOT_BIT(recovery->attempt->arch->sp);
    bool is_possible = recovery->model->propose(recovery, &proposal);
    /* A variable may name another task by now. Otherwise a later exception has come and gone. */
    if (recovery->is_pc_disputed && !is_in_user_mode(recovery->attempt, boundary))
        lower_basis(boundary, recovery->used_variable ? BASIS_WEAK : BASIS_PLAUSIBLE);
    rival->boundary = *boundary;
    rival->merits[BY_LIKENESS] = proposal.likeness;
    rival->merits[BY_SUPPORT] = is_possible ? SUPPORT_FULL : SUPPORT_REFUTED;
    if (recovery->attempt->missed || compare(rival, best, BY_LIKENESS) < 0)
        return;
    if (is_possible)
        rival->merits[BY_SUPPORT] =
            (int)find_support(recovery->attempt, recovery->handler, boundary);
    compete(recovery->attempt->arch, best, rival);
}

void contest_enter(struct contest *contest, const struct vector *vector, const struct route *route)
{
    struct recovery *recovery = &contest->recovery;
    struct candidate *best = vector ? &contest->from_vector : &contest->from_return;
    struct candidate rival = {
        .merits = {[BY_SOUNDNESS] = is_sound(route, &recovery->handler->frame),
                   [BY_CALLS] = -(int)route->calls,
                   [BY_STACK] = STACK_UNTOLD,
                   [BY_CHANGES] = -(int)route->state.stack_changes}};
    recovery->vector = vector;
    recovery->state = &route->state;
    recovery_begin(recovery, 0);
    if (vector)
        rival.merits[BY_STACK] = (int)recovery_check_stack(recovery);
    uint64_t slack = 0;
    do {
        recovery_begin(recovery, slack);
        rival.merits[BY_SUPPORT] = SUPPORT_FULL;
        /* A route that was not taken follows wild pointers, so none is tried that cannot win. */
        if (rival.merits[BY_STACK] == STACK_DIFFERS || compare(&rival, best, BY_CALLS) < 0)
            return;
        rival.merits[BY_CONSTANTS] = vector ? recovery_check_constants(recovery) : 0;
        if (compare(&rival, best, BY_CHANGES) >= 0)
            try_proposal(recovery, &rival, best);
        slack += recovery->attempt->arch->word_size;
    } while (slack < recovery->alignment);
}

static enum basis basis_of(const struct contest *contest, const struct candidate *best)
{
    const struct arch *arch = contest->recovery.attempt->arch;
    const struct candidate *entry = &contest->from_vector, *exit = &contest->from_return;
    bool are_agreed = entry->boundary.crossed && exit->boundary.crossed &&
                      agree_on(&entry->boundary, &exit->boundary, arch->pc) &&
                      agree_on(&entry->boundary, &exit->boundary, arch->sp);
    /* No vector that leads here can have left what the return would restore. */
    bool is_belied = entry->merits[BY_SUPPORT] == SUPPORT_REFUTED && entry->merits[BY_SOUNDNESS];
    if (best->is_contested && !are_agreed)
        return BASIS_WEAK;
    return is_belied || !(best->merits[BY_SOUNDNESS] || are_agreed) ? BASIS_PLAUSIBLE
                                                                    : BASIS_LIKELY;
}

/* The vector knows the cause, and the pc even if the handler goes on elsewhere. */
void contest_decide(const struct contest *contest, struct boundary *boundary)
{
    const struct candidate *entry = &contest->from_vector, *exit = &contest->from_return;
    const struct candidate *best = compare(exit, entry, BY_SOUNDNESS) > 0 ? exit : entry;
    *boundary = best->boundary;
    if (best == exit && entry->merits[BY_SUPPORT] > SUPPORT_REFUTED)
        boundary->cause = entry->boundary.cause;
    lower_basis(boundary, basis_of(contest, best));
    if (best->merits[BY_SUPPORT] == SUPPORT_REFUTED) {
        boundary->cause = (struct cause){.name = "exception"};
        boundary->crossed = ending_set(&boundary->end, END_NO_UNWIND_INFO,
                                       "where the handler seems to keep the registers that it "
                                       "interrupted, there is no state that a processor leaves");
    }
}
