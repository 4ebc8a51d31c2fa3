#include "server/target/plans/stride.h"

#include "server/target/internal.h"

enum {
    HANDLER_DEPTH = 3,   /* frames from a handler's start to the code that it has interrupted */
    CREEP_BUDGET = 100,  /* instructions, in all of a step */
    LEAP_BUDGET = 2000,  /* instructions */
    OTHER_STACK = 65536, /* bytes, by which no such routine moves down its own */
};

const struct walk *stride_look(struct stride *stride, size_t count, struct error *error)
{
    struct walks *walks = &stride->target->walks;
    if (!walks->threads) {
        if (!walks_begin_blank(walks, 1, error))
            return NULL;
        walks->threads->thread = stride->thread;
    }
    if (!walks_advance(walks, count, error))
        return NULL;
    if (walks->threads->walk.count)
        return &walks->threads->walk;
    error_set(error, ERROR_UNREADABLE, "the thread's registers cannot be read; step another");
    return NULL;
}

bool stride_identify(struct stride *stride, size_t index, frame_id *id, struct error *error)
{
    const struct walk *walk = stride_look(stride, index + 2, error);
    const struct frame *caller = walk && walk->count > index + 1 ? &walk->frames[index + 1] : NULL;
    *id = caller && caller->has_sp && !caller->guess ? caller->sp : 0;
    return walk;
}

bool stride_survey(struct stride *stride, struct outlook *outlook, struct error *error)
{
    const struct walk *walk = stride_look(stride, 1, error);
    if (!walk)
        return false;
    outlook->frame = walk->frames[0];
    return walks_inquire(&stride->target->walks, stride->thread, outlook_survey, outlook, error);
}

bool stride_check_return(struct stride *stride, const struct frame *caller, bool *is_code,
                         struct error *error)
{
    struct sequel sequel = {.frame = *caller};
    bool checked =
        walks_inquire(&stride->target->walks, stride->thread, outlook_check_sequel, &sequel, error);
    *is_code = !sequel.is_data;
    return checked;
}

static bool is_mark(const struct stride *stride, uint64_t address)
{
    for (size_t i = 0; i < stride->mark_count; i++) {
        if (stride->marks[i].address == address)
            return true;
    }
    return false;
}

static bool is_wanted(const void *context, uint64_t address)
{
    const struct stride *stride = context;
    return is_mark(stride, address) || (stride->watches_leaps && leaps_at(stride->leaps, address));
}

static bool set_marks(struct stride *stride, size_t count, enum urgency urgency,
                      struct error *error)
{
    struct stub *stub = stride->target->stub;
    stride->mark_count = count;
    stride->is_diverted = stride->has_leapt = stride->is_creeping = false;
    breakpoints_keep(stub, PLAN_STEP, is_wanted, stride);
    for (size_t i = 0; i < count; i++) {
        if (!breakpoints_add(stub, PLAN_STEP, stride->marks[i], urgency, error))
            return false;
    }
    return true;
}

static struct footing footing_of(const struct outlook *outlook)
{
    return (struct footing){outlook->frame.pc, outlook->next.address, outlook->target,
                            outlook->flow};
}

static bool may_follow(const struct footing *last, uint64_t pc)
{
    return (pc >= last->pc && pc <= last->next) || pc == last->target;
}

bool stride_by_instruction(struct stride *stride, const struct outlook *outlook,
                           struct error *error)
{
    stride->last = footing_of(outlook);
    return set_marks(stride, 0, URGENCY_USEFUL, error) &&
           plan_step(stride->target->stub, stride->thread, error);
}

bool stride_to_exits(struct stride *stride, const struct outlook *outlook, frame_id frame,
                     struct error *error)
{
    struct target *target = stride->target;
    for (size_t i = 0; i < outlook->exit_count; i++)
        stride->marks[i] = point_at(target->source->arch, outlook->frame.module, outlook->exits[i]);
    stride->frame = frame;
    return set_marks(stride, outlook->exit_count, URGENCY_USEFUL, error) ||
           (!stub_is_broken(target->stub) && stride_by_instruction(stride, outlook, error));
}

/* Where it lands is hidden in a buffer that each C library lays out and scrambles in its own way.
 */
static bool follow_jump(struct stride *stride, const struct outlook *outlook, struct error *error)
{
    stride->leap.last = footing_of(outlook);
    return --stride->leap.budget == 0 || plan_step(stride->target->stub, stride->thread, error);
}

static bool has_landed(const struct stride *stride, const struct outlook *outlook)
{
    const struct footing *last = &stride->leap.last;
    return !may_follow(last, outlook->frame.pc) && !flow_is_call(last->flow) &&
           outlook->follows_call &&
           (outlook->frame.sp >= stride->leap.sp ||
            stride->leap.sp - outlook->frame.sp > OTHER_STACK);
}

/* Whether the frame `index` is the marks' own, or one of its callers. */
static bool check_outer(struct stride *stride, size_t index, frame_id *id, bool *is_outer,
                        struct error *error)
{
    if (!stride_identify(stride, index, id, error))
        return false;
    /* A function that never returns may have no frame, and then shares its callee's id. */
    const struct walk *walk = &stride->target->walks.threads->walk;
    *is_outer = stride->frame && *id >= stride->frame &&
                !(*id == stride->frame && is_mark(stride, walk->frames[index + 1].pc));
    return true;
}

static bool take_jump_step(struct stride *stride, enum arrival *arrival, struct error *error)
{
    struct outlook outlook = {0};
    frame_id id;
    bool is_outer;
    if (!stride_survey(stride, &outlook, error))
        return false;
    if (!has_landed(stride, &outlook))
        return follow_jump(stride, &outlook, error);
    stride->leap.budget = 0;
    if (!check_outer(stride, 0, &id, &is_outer, error))
        return false;
    *arrival = is_outer ? ARRIVAL_LEAP : ARRIVAL_NONE;
    return true;
}

static struct point point_of(const struct stride *stride, const struct frame *frame)
{
    return point_at(stride->target->source->arch, frame->module,
                    (struct code_address){frame->pc, frame->isa});
}

static bool take_leap(struct stride *stride, enum leap leap, struct error *error)
{
    struct outlook outlook = {0};
    frame_id id;
    bool is_outer;
    if (leap == LEAP_JUMP) {
        if (!stride_survey(stride, &outlook, error))
            return false;
        stride->leap.budget = LEAP_BUDGET;
        stride->leap.sp = outlook.frame.sp;
        return follow_jump(stride, &outlook, error);
    }
    if (leap == LEAP_NONE)
        return true;
    if (!check_outer(stride, 1, &id, &is_outer, error))
        return false;
    if (!is_outer)
        return true;
    stride->marks[0] = point_of(stride, &stride->target->walks.threads->walk.frames[1]);
    stride->frame = id;
    if (!set_marks(stride, 1, URGENCY_NEEDED, error))
        return false;
    stride->has_leapt = true;
    return true;
}

/* Where threads must not meet at a breakpoint, a short call is run by instructions. */
static bool creep(struct stride *stride, uint64_t pc, struct error *error)
{
    struct stub *stub = stride->target->stub;
    enum leap leap = leaps_at(stride->leaps, pc);
    if (!leap && stub_has_crowds(stub) && stride->crept++ < CREEP_BUDGET)
        return plan_step(stub, stride->thread, error);
    stride->is_creeping = false;
    return (!stride->mark_count ||
            breakpoints_add(stub, PLAN_STEP, stride->marks[0], URGENCY_NEEDED, error)) &&
           take_leap(stride, leap, error);
}

bool stride_until_return(struct stride *stride, const struct point *point, frame_id frame,
                         struct error *error)
{
    const struct walk *walk = stride_look(stride, 1, error);
    if (!walk)
        return false;
    uint64_t pc = walk->frames[0].pc;
    if (point)
        stride->marks[0] = *point;
    stride->frame = frame;
    /* The mark comes last, since other threads may meet it at once. */
    if (!set_marks(stride, 0, URGENCY_USEFUL, error) ||
        (!stride->watches_leaps && !leaps_watch(stride->target, stride->leaps, error)))
        return false;
    stride->watches_leaps = true;
    stride->mark_count = point != NULL;
    stride->is_creeping = true;
    return creep(stride, pc, error);
}

/* A signal or an interrupt may take the place of the instruction, or come right after it. */
static bool take_instruction(struct stride *stride, enum arrival *arrival, struct error *error)
{
    const struct walk *walk = stride_look(stride, 1, error);
    if (walk && !may_follow(&stride->last, walk->frames[0].pc))
        walk = stride_look(stride, HANDLER_DEPTH, error);
    if (!walk)
        return false;
    for (size_t i = 1; i < walk->count && i < HANDLER_DEPTH; i++) {
        const struct frame *frame = &walk->frames[i];
        if (!frame->exact || frame->kind != FRAME_CALL || !may_follow(&stride->last, frame->pc))
            continue;
        struct point point = point_of(stride, frame);
        frame_id id;
        if (!stride_identify(stride, i, &id, error) ||
            !stride_until_return(stride, &point, id, error))
            return false;
        stride->is_diverted = true;
        return true;
    }
    /* A decoder takes some pairs of instructions as one. */
    if (walk->frames[0].pc > stride->last.pc && walk->frames[0].pc < stride->last.next)
        return plan_step(stride->target->stub, stride->thread, error);
    *arrival = ARRIVAL_INSTRUCTION;
    return true;
}

static bool take_mark(struct stride *stride, enum arrival *arrival, struct error *error)
{
    frame_id id = 0;
    if (stride->frame && !stride_identify(stride, 0, &id, error))
        return false;
    if (id && id != stride->frame)
        return true;
    if (stride->is_diverted && stride->marks[0].address > stride->last.pc &&
        stride->marks[0].address < stride->last.next)
        return set_marks(stride, 0, URGENCY_USEFUL, error) &&
               plan_step(stride->target->stub, stride->thread, error);
    *arrival = stride->has_leapt     ? ARRIVAL_LEAP
               : stride->is_diverted ? ARRIVAL_INSTRUCTION
                                     : ARRIVAL_MARK;
    return true;
}

static bool take_creep(struct stride *stride, enum arrival *arrival, struct error *error)
{
    const struct walk *walk = stride_look(stride, 1, error);
    if (!walk)
        return false;
    uint64_t pc = walk->frames[0].pc;
    return (!is_mark(stride, pc) || take_mark(stride, arrival, error)) &&
           (*arrival != ARRIVAL_NONE || !stride->is_creeping || creep(stride, pc, error));
}

bool stride_take(struct stride *stride, const struct event *event, enum arrival *arrival,
                 struct error *error)
{
    *arrival = ARRIVAL_NONE;
    if (event->kind == EVENT_STEP && stride->is_creeping)
        return take_creep(stride, arrival, error);
    if (event->kind == EVENT_STEP)
        return (stride->leap.budget ? take_jump_step : take_instruction)(stride, arrival, error);
    if (event->thread != stride->thread)
        return true;
    return is_mark(stride, event->pc)
               ? take_mark(stride, arrival, error)
               : take_leap(stride, leaps_at(stride->leaps, event->pc), error);
}
