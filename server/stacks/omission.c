#include "server/stacks/omission.h"

#include "server/stacks/walks.h"

#include <stdlib.h>
#include <string.h>

enum {
    INNER_FRAMES = 128,
    OUTER_FRAMES = 256,
    LONGEST_PERIOD = 32,
    STRIDE = 8192,
    KIND_LIMIT = 1024,
    /* A stack may have no limit, and a link may be slow. */
    SECONDS_LIMIT = 60,
};

static bool same_code(const struct frame *a, const struct frame *b)
{
    return a->pc == b->pc && a->kind == b->kind && a->exact == b->exact && a->guess == b->guess;
}

/* That of the frames just before the omission, or 0. */
static size_t find_period(const struct frame *frames)
{
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        size_t i = INNER_FRAMES - LONGEST_PERIOD;
        while (i < INNER_FRAMES && same_code(&frames[i], &frames[i - period]))
            i++;
        if (i == INNER_FRAMES)
            return period;
    }
    return 0;
}

static void retain(const struct frame *frame)
{
    if (frame->module)
        module_retain(frame->module);
}

/* False when out of memory. */
static bool count_frame(struct omission *omission, struct frame callee, const struct frame *frame)
{
    struct omitted_frames *kinds = omission->kinds.items;
    size_t count = kinds ? omission->kinds.count : 0;
    /* In a recursion, the next kind is the likeliest. */
    for (size_t tried = 0; tried < count; tried++) {
        omission->last = omission->last + 1 == count ? 0 : omission->last + 1;
        struct omitted_frames *kind = &kinds[omission->last];
        if (same_code(&kind->frame, frame) && same_code(&kind->callee, &callee)) {
            kind->count++;
            return true;
        }
    }
    if (!array_push(&omission->kinds, &(struct omitted_frames){callee, *frame, 1}, sizeof *kinds))
        return false;
    retain(&callee);
    retain(frame);
    omission->last = count;
    return true;
}

static void close_up(void *items, size_t item_size, size_t count, size_t dropped)
{
    char *gap = (char *)items + INNER_FRAMES * item_size;
    memmove(gap, gap + dropped * item_size, (count - INNER_FRAMES - dropped) * item_size);
}

static bool drop_middle(struct omission *omission, struct walk *walk)
{
    const struct frame *frames = walk->frames;
    size_t dropped = walk->count - INNER_FRAMES - OUTER_FRAMES;
    dropped -= omission->period ? dropped % omission->period : 0;
    for (size_t i = INNER_FRAMES; i < INNER_FRAMES + dropped; i++) {
        const struct omitted_frames *kinds = omission->kinds.items;
        if (!count_frame(omission, kinds ? kinds[omission->last].frame : frames[i - 1], &frames[i]))
            return false;
        if (!same_code(&frames[i], &frames[i - omission->period]))
            omission->period = 0;
    }
    close_up(walk->frames, sizeof *walk->frames, walk->count, dropped);
    if (walk->keeps_registers)
        close_up(walk->registers.bytes, walk->registers.item_size, walk->count, dropped);
    walk->count -= dropped;
    omission->count += dropped;
    return true;
}

bool omission_walk_on(struct walks *walks, struct thread_walk *thread, struct error *error)
{
    struct omission *omission = &thread->omission;
    struct walk *walk = &thread->walk;
    double deadline = task_now() + SECONDS_LIMIT;
    if (walk->count <= DEFAULT_MAX_FRAMES)
        return true;
    walks->is_abridged = true;
    thread->reviewed = 0;
    *omission = (struct omission){.at = INNER_FRAMES, .period = find_period(walk->frames)};
    for (bool walked = true;; walked = walks_advance_one(walks, thread, STRIDE, error)) {
        if (!drop_middle(omission, walk)) {
            walks_clear(walks);
            return error_no_memory(error);
        }
        if (!walked || walk->ended)
            return walked;
        if (omission->kinds.count > KIND_LIMIT || task_now() > deadline) {
            walk->ended = true;
            ending_set(&walk->end, END_LIMIT, "more frames follow, but the stack is too long");
            return true;
        }
    }
}

void omission_free(struct omission *omission)
{
    struct omitted_frames *kinds = omission->kinds.items;
    for (size_t i = 0; i < omission->kinds.count; i++) {
        module_release(module_of(kinds[i].callee.module));
        module_release(module_of(kinds[i].frame.module));
    }
    free(kinds);
}
