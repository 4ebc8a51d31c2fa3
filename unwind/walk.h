/* The walk up one thread's stack. It keeps its place, so it can pause for bytes, for the loop's
 * sake, or because no more frames are wanted yet. */
#ifndef UNWIND_WALK_H
#define UNWIND_WALK_H

#include "unwind/register_log.h"
#include "unwind/step.h"

struct walk {
    struct frame *frames;
    size_t count;
    struct cause *causes;
    size_t cause_count;
    bool ended;
    struct ending end; /* once ended */

    /* With `keeps_registers`, one for each frame. */
    struct register_log registers;
    bool keeps_registers;

    /* Its first registers were saved by an interrupt, so the pc is exact even just after a call. */
    bool starts_interrupted;

    bool starts_anew;
    size_t capacity;
    bool enters_space;
    unsigned stack_switches;
    unsigned last;
    struct position positions[2]; /* the last frame's and its caller's, by turns */
};

/* Allocates nothing. The arrays belong to the walk, and may move whenever it advances. */
void walk_init(struct walk *walk, const struct registers *first, bool keep_registers);
void walk_free(struct walk *walk);

/* Marks the frames from `first` on as guesses, when what they rest on has come into doubt. */
void walk_doubt_from(struct walk *walk, size_t first);

/* Keeps the first `count` frames, of which there is at least one, and gives the reason for the end
 * to the caller. */
struct ending *walk_cut(struct walk *walk, size_t count);
/* Likewise, but the last that is kept is a boundary, and the walk goes on from what it interrupted.
 */
void walk_graft(struct walk *walk, size_t count, const struct registers *interrupted);
/* Lets a walk that has ended at user space go on. Later attempts have that space's view, in which
 * the last frame is looked up again. */
void walk_enter_space(struct walk *walk);

enum walk_status {
    WALK_SATISFIED, /* it has ended, or has `wanted` frames */
    WALK_MISSED,    /* the view has noted what to fetch */
    WALK_NO_MEMORY,
};

/* Whatever it gives, the frames found so far stay, and it may be called again. */
enum walk_status walk_advance(struct walk *walk, struct attempt *attempt, size_t wanted);

#endif
