#include "server/stacks/review.h"

#include "server/modules/audit.h"

typedef bool inspector(struct walks *walks, const struct module *place, uint64_t address,
                       struct error *error);

static bool needs_audit(const struct module *place)
{
    return place && !module_of(place)->is_identified;
}

static bool anticipate(struct walks *walks, const struct module *place, uint64_t address,
                       struct error *error)
{
    return !needs_audit(place) || audit_anticipate(walks->source, module_of(place), address, error);
}

static bool inspect(struct walks *walks, const struct module *place, uint64_t address,
                    struct error *error)
{
    if (!place)
        return modules_explain(walks->modules, walks->source, address, error);
    unsigned generation = walks->modules->generation;
    bool audited = !needs_audit(place) ||
                   audit_code(walks->modules, walks->source, module_of(place), address, error);
    walks->has_doubts |= generation == walks->modules->generation && module_of(place)->is_doubted;
    return audited;
}

/* It stops once the list has another generation, when the frames' modules may be gone. */
static bool visit_walk(struct walks *walks, const struct thread_walk *thread, inspector *visit,
                       struct error *error)
{
    const struct module_list *list = walks->modules;
    unsigned generation = list->generation;
    const struct walk *walk = &thread->walk;
    /* What the last frame is may have come out since. */
    for (size_t i = thread->reviewed - (thread->reviewed > 0);
         i < walk->count && generation == list->generation; i++) {
        const struct frame *frame = &walk->frames[i];
        /* A kernel's stack ends in user space, where none of the files is. */
        bool is_beyond = !frame->module && i + 1 == walk->count && walk->ended &&
                         walk->end.reason == END_OUTERMOST && frame->exact;
        if (frame->kind == FRAME_CALL && !frame->magic && !is_beyond &&
            (i == 0 || frame->pc != frame[-1].pc) &&
            !visit(walks, frame->module, frame_lookup_address(frame), error))
            return false;
    }
    /* A sound stack seems damaged where the file has other code before a return address. */
    const struct module *place;
    return generation != list->generation || !walk->ended || !walk->end.refused ||
           modules_peek(list, walk->end.refused - 1, &place) != PRESENT ||
           visit(walks, place, walk->end.refused - 1, error);
}

static bool visit_walks(struct walks *walks, inspector *visit, struct error *error)
{
    unsigned generation = walks->modules->generation;
    for (size_t i = 0; i < walks->count && generation == walks->modules->generation; i++) {
        if (walks->threads[i].wanted && !visit_walk(walks, &walks->threads[i], visit, error))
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
    unsigned generation = walks->modules->generation;
    bool done = visit_walks(walks, anticipate, error) && visit_walks(walks, inspect, error);
    *stand = generation == walks->modules->generation;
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
