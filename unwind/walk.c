#include "unwind/walk.h"

#include <inttypes.h>
#include <stdlib.h>

/* Signals, traps and coroutines change stacks, but no real stack does so this often. */
enum { STACK_SWITCH_LIMIT = 64, SAME_SP_LIMIT = 16 };

void walk_init(struct walk *walk, const struct registers *first, bool keep_registers)
{
    *walk = (struct walk){.keeps_registers = keep_registers};
    walk->positions[0].registers = *first;
}

void walk_free(struct walk *walk)
{
    free(walk->frames);
    free(walk->registers);
}

static bool grow(struct walk *walk)
{
    size_t capacity = walk->capacity ? 2 * walk->capacity : 64;
    struct frame *frames = realloc(walk->frames, capacity * sizeof *frames);
    if (!frames)
        return false;
    walk->frames = frames;
    if (walk->keeps_registers) {
        struct registers *registers = realloc(walk->registers, capacity * sizeof *registers);
        if (!registers)
            return false;
        walk->registers = registers;
    }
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
        if ((earlier->pc == caller->pc && earlier->sp == caller->sp) ||
            (!switched && ++searched > SAME_SP_LIMIT))
            return ending_set(&walk->end, END_LOOP, "the frame at 0x%" PRIx64 " repeats",
                              caller->pc);
    }
    if (switched && ++walk->stack_switches > STACK_SWITCH_LIMIT)
        return ending_set(&walk->end, END_CORRUPT, "the stack pointer moves the wrong way");
    return true;
}

enum walk_status walk_advance(struct walk *walk, struct attempt *attempt, size_t wanted)
{
    while (!walk->ended && walk->count < wanted) {
        if (walk->count == walk->capacity && !grow(walk))
            return WALK_NO_MEMORY;
        struct position *next = &walk->positions[walk->count % 2];
        const struct position *last = &walk->positions[(walk->count + 1) % 2];
        attempt->missed = false;
        bool found = walk->count == 0 ? step_begin(attempt, next, &walk->end)
                                      : step_to_caller(attempt, last, next, &walk->end);
        if (attempt->missed)
            return WALK_MISSED;
        walk->ended = !found || (walk->count > 0 && !makes_progress(walk, &next->frame));
        if (walk->ended)
            break;
        if (walk->keeps_registers)
            walk->registers[walk->count] = next->registers;
        walk->frames[walk->count++] = next->frame;
    }
    return WALK_SATISFIED;
}
