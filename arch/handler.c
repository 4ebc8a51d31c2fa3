#include "arch/handler.h"

#include "arch/handler/contest.h"
#include "unwind/analysis/returns.h"
#include "unwind/follow.h"
#include "unwind/outermost.h"
#include "unwind/row_cache.h"
#include "unwind/step.h"

#include <stdlib.h>

struct inquiry {
    struct routes *routes;
    struct contest contest;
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
            contest_enter(&inquiry->contest, NULL, routes_at(inquiry->routes, i));
    }
}

/* Beyond a call that ends a function lies another function, which no exception has entered. And
 * a function that the entry calls has lost its caller only by damage, if it can return. */
static void try_vectors(struct inquiry *inquiry, enum way_out way)
{
    struct recovery *recovery = &inquiry->contest.recovery;
    const struct vector *vectors = inquiry->vectors;
    size_t count =
        recovery->model->list_vectors(recovery->attempt, recovery->handler, inquiry->vectors);
    for (size_t i = 0, found = 0; i < count && !recovery->attempt->starved; i++) {
        if (i == 0 || recovery->model->begin || vectors[i].at.address != vectors[i - 1].at.address)
            found = routes_from_vector(inquiry->routes, &vectors[i]);
        for (size_t j = 0; j < found; j++) {
            const struct route *route = routes_at(inquiry->routes, j);
            if ((way == BY_TRAP_RETURN || !route->has_strayed) &&
                (way != BY_RETURN || !route->was_called))
                contest_enter(&inquiry->contest, &vectors[i], route);
        }
    }
}

static bool can_be_bettered(const struct candidate *candidate)
{
    return candidate->merits[BY_SUPPORT] < SUPPORT_FULL || !candidate->merits[BY_SOUNDNESS] ||
           candidate->is_contested;
}

static bool is_start_up_code(struct attempt *attempt, const struct frame *frame, enum way_out way)
{
    return way != BY_TRAP_RETURN && !frame->exact && frame_starts_thread(attempt, frame);
}

static bool find_trap(struct inquiry *inquiry, enum way_out way, struct boundary *boundary)
{
    bool returns = way == BY_TRAP_RETURN;
    struct attempt *attempt = inquiry->contest.recovery.attempt;
    const struct position *handler = inquiry->contest.recovery.handler;
    if (is_start_up_code(attempt, &handler->frame, way))
        return false;
    bool is_start = frame_starts_thread(attempt, &handler->frame);
    enum called called = find_call(attempt, handler);
    if (called == SURELY_CALLED || (called == TOLD_BY_TABLE && !returns) || attempt->missed)
        return false;

    try_vectors(inquiry, way);
    const struct candidate *entry = &inquiry->contest.from_vector,
                           *exit = &inquiry->contest.from_return;
    if (returns && !attempt->missed && can_be_bettered(entry))
        try_returns(inquiry);
    /* Unused vectors often lead to the start-up code, and so to all that it jumps to. */
    bool is_doubtful = is_start || called != NOT_CALLED || !entry->has_stack || way == BY_RETURN;
    bool was_entered = entry->merits[BY_SUPPORT] >= (is_doubtful ? SUPPORT_PC : SUPPORT_NO_PC);
    bool will_return = exit->merits[BY_SUPPORT] >= SUPPORT_PC ||
                       (exit->merits[BY_SOUNDNESS] && called != TOLD_BY_TABLE);
    if (!was_entered && (!will_return || (is_start && handler->frame.exact)))
        return false;
    contest_decide(&inquiry->contest, boundary);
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
    contest_init(&inquiry->contest, model, attempt, position);
    return inquiry;
}

static enum way_out find_way_out(struct inquiry *inquiry)
{
    bool is_function;
    enum way_out way = BY_NO_WAY;
    for (size_t i = routes_to_trap_return(inquiry->routes, &is_function); i-- > 0;)
        way = restores_state(&routes_at(inquiry->routes, i)->state) ? BY_TRAP_RETURN : way;
    way = is_function ? BY_RETURN : way;
    row_cache_remember(inquiry->contest.recovery.attempt, &inquiry->contest.recovery.handler->frame,
                       ASKED_WAY_OUT, 0, &way, sizeof way);
    return way;
}

/* Nothing is asked of the target for the sake of a frame that was called. One that returns like a
 * function waits for the last resort: a vector may jump to C code that is never meant to return. */
bool handler_find_trap(const struct trap_model *model, struct attempt *attempt,
                       const struct position *position, struct boundary *boundary)
{
    const enum way_out *known = row_cache_recall(attempt, &position->frame, ASKED_WAY_OUT, 0);
    bool is_last_resort = boundary->is_last_resort;
    if (known ? (*known == BY_RETURN) != is_last_resort ||
                    is_start_up_code(attempt, &position->frame, *known)
              : !frame_may_be_code(attempt, &position->frame))
        return false;
    struct inquiry *inquiry = inquiry_new(model, attempt, position);
    if (!inquiry)
        return false;
    enum way_out way = known ? *known : find_way_out(inquiry);
    bool found = (way == BY_RETURN) == is_last_resort && !attempt->missed &&
                 find_trap(inquiry, way, boundary);
    free(inquiry->routes);
    free(inquiry);
    return found;
}
