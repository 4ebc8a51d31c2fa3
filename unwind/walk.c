#include "unwind/walk.h"

#include "unwind/analysis/returns.h"
#include "unwind/follow.h"
#include "unwind/judge.h"
#include "unwind/precedent.h"
#include "unwind/row_cache.h"
#include "unwind/signal.h"

#include <inttypes.h>
#include <stdlib.h>

/* Signals, traps and coroutines change stacks, but no real stack does so this often. */
enum { STACK_SWITCH_LIMIT = 64, SAME_SP_LIMIT = 16, BOUNDARY_LIMIT = 256 };

void walk_init(struct walk *walk, const struct registers *first, bool keep_registers)
{
    *walk = (struct walk){.keeps_registers = keep_registers};
    walk->positions[0].registers = *first;
}

void walk_free(struct walk *walk)
{
    free(walk->frames);
    free(walk->causes);
    free(walk->registers.bytes);
}

void walk_doubt_from(struct walk *walk, size_t first)
{
    judge_doubt(walk->frames, walk->count, first);
    if (walk->ended && first < walk->count)
        judge_end_after(&walk->frames[walk->count - 1], &walk->end);
}

struct ending *walk_cut(struct walk *walk, size_t count)
{
    walk->count = count;
    walk->ended = true;
    walk->end = (struct ending){0};
    return &walk->end;
}

void walk_graft(struct walk *walk, size_t count, const struct registers *interrupted)
{
    walk_cut(walk, count);
    walk->ended = false;
    walk->starts_anew = walk->starts_interrupted = true;
    walk->positions[walk->last].registers = *interrupted;
}

static bool grow(struct walk *walk, const struct arch *arch)
{
    size_t capacity = walk->capacity ? 2 * walk->capacity : 32;
    struct frame *frames = realloc(walk->frames, capacity * sizeof *frames);
    if (!frames)
        return false;
    walk->frames = frames;
    if (walk->keeps_registers && !register_log_resize(&walk->registers, arch, capacity))
        return false;
    walk->capacity = capacity;
    return true;
}

/* A stack pointer that rises cannot repeat, so only the other cases need a search. */
static bool makes_progress(struct walk *walk, const struct frame *caller)
{
    const struct frame *callee = &walk->frames[walk->count - 1];
    if (!caller->has_sp || !callee->has_sp || caller->sp > callee->sp)
        return true;
    bool switched = caller->sp < callee->sp;
    size_t searched = 0;
    for (size_t i = walk->count; i-- > 0 && (switched || walk->frames[i].sp == caller->sp);) {
        const struct frame *earlier = &walk->frames[i];
        if ((frame_lookup_address(earlier) == frame_lookup_address(caller) &&
             earlier->sp == caller->sp) ||
            (!switched && ++searched > SAME_SP_LIMIT))
            return ending_set(&walk->end, END_LOOP, "the frame at 0x%" PRIx64 " repeats",
                              caller->pc);
    }
    if (switched && ++walk->stack_switches > STACK_SWITCH_LIMIT)
        return ending_set(&walk->end, END_CORRUPT, "the stack pointer moves the wrong way");
    return true;
}

static bool begin(struct walk *walk, struct attempt *attempt, struct position *first)
{
    first->registers = walk->positions[walk->last].registers;
    bool is_saved_context =
        first->registers.known & SLOT_BIT(attempt->arch->pc) && !walk->starts_interrupted;
    if (!follow_stopped(attempt, walk->count ? METHOD_EXCEPTION : METHOD_REGISTERS, first,
                        &walk->end))
        return false;
    if (walk->count)
        judge_mark(&(struct position){.frame = walk->frames[walk->count - 1]}, VERDICT_CONFIRMED,
                   first);
    else
        signal_rewind(attempt, first);
    /* A context that a call saved is waiting for that call to return. */
    struct frame waiting = first->frame;
    waiting.exact = false;
    if (is_saved_context && analysis_is_return_site(attempt, &waiting))
        first->frame = waiting;
    return true;
}

static void append(struct walk *walk, const struct position *position)
{
    if (walk->keeps_registers)
        register_log_put(&walk->registers, walk->count, &position->registers);
    walk->frames[walk->count++] = position->frame;
    walk->starts_anew = false;
}

/* Gives false if the attempt missed something, and then leaves the walk as it was. */
static bool cross(struct walk *walk, struct attempt *attempt, struct boundary *boundary)
{
    struct position *last = &walk->positions[walk->last], *next = &walk->positions[!walk->last];
    bool crossed = boundary->crossed && judge_boundary(attempt, last, boundary, next);
    if (attempt->missed)
        return false;
    struct cause *causes = realloc(walk->causes, (walk->cause_count + 1) * sizeof *causes);
    if (!causes)
        return attempt_starve(attempt);
    walk->causes = causes;
    causes[walk->cause_count] = boundary->cause;

    if (boundary->follows_frame) {
        last->frame.method = boundary->kind == FRAME_SIGNAL ? METHOD_SIGNAL : METHOD_EXCEPTION;
        append(walk, last);
    }
    walk->frames[walk->count - 1].kind = (uint8_t)boundary->kind;
    walk->frames[walk->count - 1].cause = (uint8_t)walk->cause_count++;
    walk->end = boundary->end;
    walk->ended =
        !crossed || (walk->cause_count == BOUNDARY_LIMIT &&
                     !ending_set(&walk->end, END_LOOP, "handlers are nested without end"));
    return true;
}

/* Finds the next frame, or the end. Gives false if the attempt missed something. */
static bool advance(struct walk *walk, struct attempt *attempt)
{
    struct position *next = &walk->positions[!walk->last];
    struct boundary boundary;
    enum step step;
    if (walk->count > 0 && !walk->starts_anew)
        step = step_from(attempt, &walk->positions[walk->last], next, &boundary, &walk->end);
    else
        step = begin(walk, attempt, next) ? STEP_CALLER : STEP_ENDED;
    if (step == STEP_ENDED && !attempt->missed && walk->count > 1 &&
        walk->end.reason == END_CORRUPT)
        judge_in_hindsight(attempt, &walk->frames[walk->count - 2], &walk->frames[walk->count - 1]);
    if (attempt->missed || (step == STEP_BOUNDARY && !cross(walk, attempt, &boundary)))
        return false;
    if (walk->ended || step == STEP_ENDED ||
        (walk->count > 0 && !makes_progress(walk, &next->frame))) {
        walk->ended = true;
        return true;
    }
    append(walk, next);
    walk->last = !walk->last;
    return true;
}

static bool advance_by_precedent(struct walk *walk, struct attempt *attempt)
{
    struct position *next = &walk->positions[!walk->last];
    if (walk->count == 0 || walk->starts_anew ||
        !precedent_follow(attempt, &walk->positions[walk->last], next))
        return false;
    append(walk, next);
    walk->last = !walk->last;
    return true;
}

void walk_enter_space(struct walk *walk)
{
    walk->ended = false;
    walk->enters_space = true;
}

static bool enter_space(struct walk *walk, struct attempt *attempt)
{
    struct position *last = &walk->positions[walk->last], first = *last;
    attempt->missed = attempt->starved = false;
    follow_stopped(attempt, last->frame.method, &first, &walk->end);
    if (attempt->missed)
        return false;
    judge_mark(last, VERDICT_CONFIRMED, &first);
    *last = first;
    walk->count--;
    append(walk, last);
    walk->enters_space = false;
    return true;
}

enum walk_status walk_advance(struct walk *walk, struct attempt *attempt, size_t wanted)
{
    row_cache_trim(attempt->rows);
    if (walk->enters_space && !enter_space(walk, attempt))
        return WALK_MISSED;
    while (!walk->ended && walk->count < wanted) {
        if (walk->count + 2 > walk->capacity && !grow(walk, attempt->arch))
            return WALK_NO_MEMORY;
        attempt->missed = attempt->starved = false;
        if (!advance_by_precedent(walk, attempt) && (attempt->missed || !advance(walk, attempt)))
            return attempt->starved ? WALK_NO_MEMORY : WALK_MISSED;
    }
    return WALK_SATISFIED;
}
