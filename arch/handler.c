#include "arch/handler.h"

#include "arch/handler/paths.h"
#include "arch/handler/recover.h"
#include "arch/trap.h"
#include "unwind/analysis/returns.h"
#include "unwind/follow.h"
#include "unwind/outermost.h"
#include "unwind/row_cache.h"
#include "unwind/step.h"
#include "unwind/user_mode.h"

#include <stdlib.h>
#include <string.h>

/* How well a proposal holds up. The last ones count its callers: a leaf's tells nothing of SP. */
enum support {
    SUPPORT_NONE,    /* no path has led to one */
    SUPPORT_REFUTED, /* by the model or by the judge */
    SUPPORT_NO_PC,
    SUPPORT_GUESS,
    SUPPORT_PC,
    SUPPORT_FULL = SUPPORT_PC + 2,
};

/* What speaks for a proposal, from the weightiest. More is better. */
enum merit { BY_SUPPORT, BY_SOUNDNESS, BY_CALLS, BY_CONSTANTS, BY_STACK, BY_CHANGES, BY_LIKENESS };

struct candidate {
    int merits[BY_LIKENESS + 1];
    struct boundary boundary;
    bool is_shared;    /* several vectors fit alike, and the cause lists them */
    bool is_contested; /* other registers fit as well */
};

struct search {
    struct paths *paths;
    struct recovery recovery;
    struct candidate from_vector, from_return; /* the best of each */
    struct vector vectors[VECTOR_LIMIT];
};

enum way_out { BY_RETURN, BY_TRAP_RETURN, BY_NO_WAY };
enum called { NOT_CALLED, PERHAPS_CALLED, SURELY_CALLED, TOLD_BY_TABLE };

/* A handler finds in the link register what the interrupted code left there, so only a direct call
 * that leads here is proof. */
static enum called find_call(struct attempt *attempt, const struct position *position)
{
    struct position caller;
    struct ending end;
    struct operation call;
    if (!step_to_caller(attempt, position, &caller, &end))
        return end.reason == END_OUTERMOST ? PERHAPS_CALLED : NOT_CALLED;
    if (caller.frame.exact)
        return TOLD_BY_TABLE;
    if (analysis_judge_call(attempt, &position->frame, &caller.frame) != CALL_FITS ||
        caller.frame.guess != position->frame.guess)
        return NOT_CALLED;
    return analysis_call_before(attempt, &caller.frame, &call) && call.main.flow == FLOW_CALL
               ? SURELY_CALLED
               : PERHAPS_CALLED;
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
        cause_add(cause, "this code serves %s", first.name);
        best->is_shared = true;
    }
    if (best->is_shared && !strstr(cause->message, name))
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
static bool is_sound(const struct path *path, const struct frame *frame)
{
    uint64_t start;
    return !path->has_strayed &&
           (path->calls == 0 ||
            code_symbol(&path->state.ledger->code, frame_lookup_address(frame), &start));
}

/* `rival` comes with the merits of its path. */
static void try_proposal(struct recovery *recovery, struct candidate *rival, struct candidate *best)
{
    struct proposal proposal = {
        .boundary = {.kind = FRAME_EXCEPTION, .follows_frame = true, .basis = BASIS_LIKELY}};
    struct boundary *boundary = &proposal.boundary;
    cause_name(&boundary->cause, "exception");
    ending_set(&boundary->end, END_MISSING_REGISTER,
               "cannot tell where the handler keeps the registers that it interrupted");
    recover_general(recovery, &boundary->interrupted);
    bool is_possible = recovery->model->propose(recovery, &proposal);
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

static void try_path(struct search *search, const struct vector *vector, const struct path *path)
{
    struct recovery *recovery = &search->recovery;
    struct candidate *best = vector ? &search->from_vector : &search->from_return;
    struct candidate rival = {.merits = {[BY_SOUNDNESS] = is_sound(path, &recovery->handler->frame),
                                         [BY_CALLS] = -(int)path->calls,
                                         [BY_STACK] = STACK_UNTOLD,
                                         [BY_CHANGES] = -(int)path->state.stack_changes}};
    recovery->vector = vector;
    recovery->state = &path->state;
    recovery_begin(recovery, 0);
    if (vector)
        rival.merits[BY_STACK] = (int)recovery_check_stack(recovery);
    uint64_t slack = 0;
    do {
        recovery_begin(recovery, slack);
        rival.merits[BY_SUPPORT] = SUPPORT_FULL;
        /* A path that was not taken follows wild pointers, so none is tried that cannot win. */
        if (rival.merits[BY_STACK] == STACK_DIFFERS || compare(&rival, best, BY_CALLS) < 0)
            return;
        rival.merits[BY_CONSTANTS] = vector ? recovery_check_constants(recovery) : 0;
        if (compare(&rival, best, BY_CHANGES) >= 0)
            try_proposal(recovery, &rival, best);
        slack += recovery->attempt->arch->word_size;
    } while (slack < recovery->alignment);
}

/* Start-up code also leaves by such an instruction, but it restores nothing. */
static bool restores_state(const struct state *state)
{
    const struct arch *arch = state_arch(state);
    return arch->link == NO_SLOT || !state_has_lost(state, arch->link) ||
           state_is_of_kind(state, state->registers[arch->pc], EFFECT_LOAD);
}

static void try_returns(struct search *search)
{
    bool is_function;
    size_t count = paths_to_trap_return(search->paths, &is_function);
    for (size_t i = 0; i < count; i++) {
        if (restores_state(&paths_at(search->paths, i)->state))
            try_path(search, NULL, paths_at(search->paths, i));
    }
}

/* Beyond a call that ends a function lies another function, which no exception has entered. */
static void try_vectors(struct search *search, bool returns)
{
    struct recovery *recovery = &search->recovery;
    const struct vector *vectors = search->vectors;
    size_t count =
        recovery->model->list_vectors(recovery->attempt, recovery->handler, search->vectors);
    for (size_t i = 0, found = 0; i < count && !recovery->attempt->starved; i++) {
        if (i == 0 || recovery->model->begin || vectors[i].at.address != vectors[i - 1].at.address)
            found = paths_from_vector(search->paths, &vectors[i]);
        for (size_t j = 0; j < found; j++) {
            if (returns || !paths_at(search->paths, j)->has_strayed)
                try_path(search, &vectors[i], paths_at(search->paths, j));
        }
    }
}

/* The vector knows the cause, and the pc even if the handler goes on elsewhere. */
static void choose(const struct search *search, struct boundary *boundary)
{
    const struct arch *arch = search->recovery.attempt->arch;
    const struct candidate *entry = &search->from_vector, *exit = &search->from_return;
    const struct candidate *best = compare(exit, entry, BY_SOUNDNESS) > 0 ? exit : entry;
    bool are_agreed = entry->boundary.crossed && exit->boundary.crossed &&
                      agree_on(&entry->boundary, &exit->boundary, arch->pc) &&
                      agree_on(&entry->boundary, &exit->boundary, arch->sp);
    *boundary = best->boundary;
    if (best == exit && entry->merits[BY_SUPPORT] > SUPPORT_REFUTED)
        boundary->cause = entry->boundary.cause;
    enum basis of_path = are_agreed                   ? BASIS_LIKELY
                         : best->is_contested         ? BASIS_WEAK
                         : best->merits[BY_SOUNDNESS] ? BASIS_LIKELY
                                                      : BASIS_PLAUSIBLE;
    boundary->basis = of_path < boundary->basis ? (uint8_t)of_path : boundary->basis;
    if (best->merits[BY_SUPPORT] == SUPPORT_REFUTED) {
        boundary->cause = (struct cause){.name = "exception"};
        boundary->crossed = ending_set(&boundary->end, END_NO_UNWIND_INFO,
                                       "where the handler seems to keep the registers that it "
                                       "interrupted, there is no state that a processor leaves");
    }
}

static bool can_be_bettered(const struct candidate *candidate)
{
    return candidate->merits[BY_SUPPORT] < SUPPORT_FULL || !candidate->merits[BY_SOUNDNESS] ||
           candidate->is_contested;
}

static bool find_trap(struct search *search, bool returns, struct boundary *boundary)
{
    struct attempt *attempt = search->recovery.attempt;
    const struct position *handler = search->recovery.handler;
    bool is_start = frame_starts_thread(attempt, &handler->frame);
    if (is_start && !returns && !handler->frame.exact)
        return false;
    enum called called = find_call(attempt, handler);
    if (called == SURELY_CALLED || (called == TOLD_BY_TABLE && !returns) || attempt->missed)
        return false;

    try_vectors(search, returns);
    const struct candidate *entry = &search->from_vector, *exit = &search->from_return;
    if (returns && !attempt->missed && can_be_bettered(entry))
        try_returns(search);
    bool is_doubtful = is_start || called != NOT_CALLED;
    bool was_entered = entry->merits[BY_SUPPORT] >= (is_doubtful ? SUPPORT_PC : SUPPORT_NO_PC);
    bool will_return = exit->merits[BY_SUPPORT] >= SUPPORT_PC ||
                       (exit->merits[BY_SOUNDNESS] && called != TOLD_BY_TABLE);
    if (!was_entered && (!will_return || (is_start && handler->frame.exact)))
        return false;
    choose(search, boundary);
    return true;
}

static struct search *search_new(const struct trap_model *model, struct attempt *attempt,
                                 const struct position *position)
{
    struct search *search = malloc(sizeof *search);
    if (!search || !(search->paths = paths_new(model, attempt, position))) {
        free(search);
        attempt_starve(attempt);
        return NULL;
    }
    search->recovery.model = model;
    search->recovery.attempt = attempt;
    search->recovery.handler = position;
    search->from_vector = search->from_return = (struct candidate){0};
    return search;
}

static enum way_out find_way_out(struct search *search)
{
    bool is_function;
    enum way_out way = BY_NO_WAY;
    for (size_t i = paths_to_trap_return(search->paths, &is_function); i-- > 0;)
        way = restores_state(&paths_at(search->paths, i)->state) ? BY_TRAP_RETURN : way;
    way = is_function ? BY_RETURN : way;
    row_cache_remember(search->recovery.attempt, &search->recovery.handler->frame, ASKED_WAY_OUT, 0,
                       &way, sizeof way);
    return way;
}

/* Nothing is asked of the target for the sake of a frame that returns, or that was called. */
bool handler_find_trap(const struct trap_model *model, struct attempt *attempt,
                       const struct position *position, struct boundary *boundary)
{
    const enum way_out *known = row_cache_recall(attempt, &position->frame, ASKED_WAY_OUT, 0);
    if (known ? *known == BY_RETURN : !frame_may_be_code(attempt, &position->frame))
        return false;
    struct search *search = search_new(model, attempt, position);
    if (!search)
        return false;
    enum way_out way = known ? *known : find_way_out(search);
    bool found =
        way != BY_RETURN && !attempt->missed && find_trap(search, way == BY_TRAP_RETURN, boundary);
    free(search->paths);
    free(search);
    return found;
}
