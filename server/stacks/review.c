#include "server/stacks/review.h"

#include "server/modules/audit.h"

/* The modules that a frame is among. */
struct setting {
    struct module_list *list;
    struct source *source;
};

struct review {
    struct walks *walks;
    bool has_changed; /* a list, so that the frames' modules may be gone */
};

typedef bool inspector(struct review *review, struct setting setting, const struct module *place,
                       uint64_t address, struct error *error);

static bool needs_audit(const struct module *place)
{
    return place && !module_of(place)->is_identified;
}

static bool anticipate(struct review *review, struct setting setting, const struct module *place,
                       uint64_t address, struct error *error)
{
    (void)review;
    return !needs_audit(place) ||
           audit_anticipate(setting.source, module_of(place), address, error);
}

static bool inspect(struct review *review, struct setting setting, const struct module *place,
                    uint64_t address, struct error *error)
{
    unsigned generation = setting.list->generation;
    bool done = place ? !needs_audit(place) || audit_code(setting.list, setting.source,
                                                          module_of(place), address, error)
                      : modules_explain(setting.list, setting.source, address, error);
    review->has_changed = generation != setting.list->generation;
    review->walks->has_doubts |= place && !review->has_changed && module_of(place)->is_doubted;
    return done;
}

static struct setting setting_of(const struct walks *walks, const struct thread_walk *thread,
                                 size_t index)
{
    const struct module *place = thread->walk.frames[index].module;
    struct space *space = thread->space;
    bool is_in_space =
        space && index >= thread->first_in_space && (!place || module_of(place)->mapped_end);
    return is_in_space ? (struct setting){&space->modules, &space->source}
                       : (struct setting){walks->modules, walks->source};
}

static bool visit_walk(struct review *review, const struct thread_walk *thread, inspector *visit,
                       struct error *error)
{
    const struct walk *walk = &thread->walk;
    /* What the last frame is may have come out since. */
    for (size_t i = thread->reviewed - (thread->reviewed > 0);
         i < walk->count && !review->has_changed; i++) {
        const struct frame *frame = &walk->frames[i];
        /* A kernel's stack ends in user space, where none of the files is. */
        bool is_beyond = !frame->module && i + 1 == walk->count && walk->ended &&
                         walk->end.reason == END_OUTERMOST && frame->exact;
        if (frame->kind == FRAME_CALL && !frame->magic && !is_beyond &&
            (i == 0 || frame->pc != frame[-1].pc) &&
            !visit(review, setting_of(review->walks, thread, i), frame->module,
                   frame_lookup_address(frame), error))
            return false;
    }
    if (review->has_changed || !walk->ended || !walk->end.refused || walk->count == 0)
        return true;
    /* A sound stack seems damaged where the file has other code before a return address. And that
     * of a kernel may lead into a module that has not been looked for. */
    struct setting setting = setting_of(review->walks, thread, walk->count - 1);
    const struct module *place = NULL;
    enum presence presence = modules_peek(setting.list, walk->end.refused - 1, &place);
    return (presence != PRESENT && (presence == MISSING || !review->walks->modules->kernel)) ||
           visit(review, setting, place, walk->end.refused - 1, error);
}

static bool visit_walks(struct review *review, inspector *visit, struct error *error)
{
    const struct walks *walks = review->walks;
    for (size_t i = 0; i < walks->count && !review->has_changed; i++) {
        if (walks->threads[i].wanted && !visit_walk(review, &walks->threads[i], visit, error))
            return false;
    }
    return true;
}

/* The callers were found with that file's tables. */
static void mark_doubts(struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        const struct module *place = walk->frames[i].module;
        if (place && module_of(place)->is_doubted) {
            walk_doubt_from(walk, i);
            return;
        }
    }
}

bool walks_review(struct walks *walks, bool *stand, struct error *error)
{
    struct review review = {.walks = walks};
    bool done = visit_walks(&review, anticipate, error) && visit_walks(&review, inspect, error);
    *stand = !review.has_changed;
    if (!*stand)
        walks_clear(walks);
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        if (done && thread->wanted)
            thread->reviewed = thread->walk.count;
        if (walks->has_doubts)
            mark_doubts(&thread->walk);
    }
    return done;
}
