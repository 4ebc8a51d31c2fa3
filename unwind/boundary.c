#include "unwind/boundary.h"

#include "unwind/step.h"

struct backing boundary_find_backing(struct attempt *attempt, const struct position *interrupted,
                                     unsigned limit)
{
    struct position positions[2] = {*interrupted};
    struct ending end;
    struct backing backing = {0};
    positions[0].frame.guess = positions[0].is_beyond_gap = false;
    for (; backing.callers < limit; backing.callers++) {
        const struct position *callee = &positions[backing.callers % 2];
        struct position *caller = &positions[(backing.callers + 1) % 2];
        if (!step_to_caller(attempt, callee, caller, &end)) {
            backing.is_complete = !attempt->missed && end.reason == END_OUTERMOST;
            return backing;
        }
        backing.is_in_handler = caller->frame.magic && !caller->frame.guess;
        if (caller->frame.guess || caller->frame.magic)
            return backing;
    }
    backing.is_complete = true;
    return backing;
}
