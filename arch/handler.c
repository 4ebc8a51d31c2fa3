#include "arch/handler.h"

#include "arch/handler/recover.h"
#include "arch/handler/routes.h"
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
    SUPPORT_NONE,    /* no route has led to one */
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
    bool is_disputed;  /* the processor's own register has another pc */
};

struct inquiry {
    struct routes *routes;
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
    rival->is_disputed = recovery->is_pc_disputed && !is_in_user_mode(recovery->attempt, boundary);
    rival->merits[BY_LIKENESS] = proposal.likeness;
    rival->merits[BY_SUPPORT] = is_possible ? SUPPORT_FULL : SUPPORT_REFUTED;
    if (recovery->attempt->missed || compare(rival, best, BY_LIKENESS) < 0)
        return;
    if (is_possible)
        rival->merits[BY_SUPPORT] =
            (int)find_support(recovery->attempt, recovery->handler, boundary);
    compete(recovery->attempt->arch, best, rival);
}

static void try_route(struct inquiry *inquiry, const struct vector *vector,
                      const struct route *route)
{
    struct recovery *recovery = &inquiry->recovery;
    struct candidate *best = vector ? &inquiry->from_vector : &inquiry->from_return;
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

static void try_returns(struct inquiry *inquiry)
{
    bool is_function;
    size_t count = routes_to_trap_return(inquiry->routes, &is_function);
    for (size_t i = 0; i < count; i++) {
        if (restores_state(&routes_at(inquiry->routes, i)->state))
            try_route(inquiry, NULL, routes_at(inquiry->routes, i));
    }
}

/* Beyond a call that ends a function lies another function, which no exception has entered. */
static void try_vectors(struct inquiry *inquiry, bool returns)
{
    struct recovery *recovery = &inquiry->recovery;
    const struct vector *vectors = inquiry->vectors;
    size_t count =
        recovery->model->list_vectors(recovery->attempt, recovery->handler, inquiry->vectors);
    for (size_t i = 0, found = 0; i < count && !recovery->attempt->starved; i++) {
        if (i == 0 || recovery->model->begin || vectors[i].at.address != vectors[i - 1].at.address)
            found = routes_from_vector(inquiry->routes, &vectors[i]);
        for (size_t j = 0; j < found; j++) {
            if (returns || !routes_at(inquiry->routes, j)->has_strayed)
                try_route(inquiry, &vectors[i], routes_at(inquiry->routes, j));
        }
    }
}

static enum basis basis_of(const struct inquiry *inquiry, const struct candidate *best)
{
    const struct arch *arch = inquiry->recovery.attempt->arch;
    const struct candidate *entry = &inquiry->from_vector, *exit = &inquiry->from_return;
    bool are_agreed = entry->boundary.crossed && exit->boundary.crossed &&
                      agree_on(&entry->boundary, &exit->boundary, arch->pc) &&
                      agree_on(&entry->boundary, &exit->boundary, arch->sp);
    /* No vector that leads here can have left what the return would restore. */
    bool is_belied = entry->merits[BY_SUPPORT] == SUPPORT_REFUTED && entry->merits[BY_SOUNDNESS];
    if (best->is_contested && !are_agreed)
        return BASIS_WEAK;
    return best->is_disputed || is_belied || !(best->merits[BY_SOUNDNESS] || are_agreed)
               ? BASIS_PLAUSIBLE
               : BASIS_LIKELY;
}

/* The vector knows the cause, and the pc even if the handler goes on elsewhere. */
static void choose(const struct inquiry *inquiry, struct boundary *boundary)
{
    const struct candidate *entry = &inquiry->from_vector, *exit = &inquiry->from_return;
    const struct candidate *best = compare(exit, entry, BY_SOUNDNESS) > 0 ? exit : entry;
    *boundary = best->boundary;
    if (best == exit && entry->merits[BY_SUPPORT] > SUPPORT_REFUTED)
        boundary->cause = entry->boundary.cause;
    if (basis_of(inquiry, best) < boundary->basis)
        boundary->basis = (uint8_t)basis_of(inquiry, best);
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

static bool find_trap(struct inquiry *inquiry, bool returns, struct boundary *boundary)
{
    struct attempt *attempt = inquiry->recovery.attempt;
    const struct position *handler = inquiry->recovery.handler;
    bool is_start = frame_starts_thread(attempt, &handler->frame);
    if (is_start && !returns && !handler->frame.exact)
        return false;
    enum called called = find_call(attempt, handler);
    if (called == SURELY_CALLED || (called == TOLD_BY_TABLE && !returns) || attempt->missed)
        return false;

    try_vectors(inquiry, returns);
    const struct candidate *entry = &inquiry->from_vector, *exit = &inquiry->from_return;
    if (returns && !attempt->missed && can_be_bettered(entry))
        try_returns(inquiry);
    bool is_doubtful = is_start || called != NOT_CALLED;
    bool was_entered = entry->merits[BY_SUPPORT] >= (is_doubtful ? SUPPORT_PC : SUPPORT_NO_PC);
    bool will_return = exit->merits[BY_SUPPORT] >= SUPPORT_PC ||
                       (exit->merits[BY_SOUNDNESS] && called != TOLD_BY_TABLE);
    if (!was_entered && (!will_return || (is_start && handler->frame.exact)))
        return false;
    choose(inquiry, boundary);
    return true;
}

static struct inquiry *inquiry_new(const struct trap_model *model, struct attempt *attempt,
                                   const struct position *position)
{
    struct inquiry *inquiry = malloc(sizeof *inquiry);
    if (!inquiry || !(inquiry->routes = routes_new(model, attempt, position))) {
        free(inquiry);
        attempt_starve(attempt);
        return NULL;
    }
    inquiry->recovery.model = model;
    inquiry->recovery.attempt = attempt;
    inquiry->recovery.handler = position;
    inquiry->from_vector = inquiry->from_return = (struct candidate){0};
    return inquiry;
}

static enum way_out find_way_out(struct inquiry *inquiry)
{
    bool is_function;
    enum way_out way = BY_NO_WAY;
    for (size_t i = routes_to_trap_return(inquiry->routes, &is_function); i-- > 0;)
        way = restores_state(&routes_at(inquiry->routes, i)->state) ? BY_TRAP_RETURN : way;
    way = is_function ? BY_RETURN : way;
    row_cache_remember(inquiry->recovery.attempt, &inquiry->recovery.handler->frame, ASKED_WAY_OUT,
                       0, &way, sizeof way);
    return way;
}

/* Nothing is asked of the target for the sake of a frame that returns, or that was called. */
bool handler_find_trap(const struct trap_model *model, struct attempt *attempt,
                       const struct position *position, struct boundary *boundary)
{
    const enum way_out *known = row_cache_recall(attempt, &position->frame, ASKED_WAY_OUT, 0);
    if (known ? *known == BY_RETURN : !frame_may_be_code(attempt, &position->frame))
        return false;
    struct inquiry *inquiry = inquiry_new(model, attempt, position);
    if (!inquiry)
        return false;
    enum way_out way = known ? *known : find_way_out(inquiry);
    bool found =
        way != BY_RETURN && !attempt->missed && find_trap(inquiry, way == BY_TRAP_RETURN, boundary);
    free(inquiry->routes);
    free(inquiry);
    return found;
}
