/* A line is run at full speed, to breakpoints at its exits. Only an instruction that may leave the
 * function is stepped, and where it has led decides how the step goes on. */
#include "server/target/plans/step.h"

#include "server/target/internal.h"
#include "server/target/plans/bearings.h"
#include "server/target/plans/stride.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    CALLER_LIMIT = 256, /* frames among which one with lines is looked for */
    GLUE_BUDGET = 256,  /* instructions, enough for a dynamic linker to bind a function */
    FREE_STEPS = 32,
};

enum phase {
    IN_FUNCTION,
    IN_GLUE,   /* the stubs, veneers and helpers between a call and where it leads */
    RETURNING, /* to a frame that the step has not been in */
};

/* Where a thread goes on when a call is over. */
struct way_back {
    struct point point;
    frame_id frame;
    bool exists;
    enum phase phase;
};

struct line_step {
    struct stride stride;
    enum step_by by;
    enum phase phase;
    struct bearings bearings;
    frame_id frame; /* of the bearings */
    unsigned free_steps;

    struct way_back back; /* from the glue */
    bool is_in_helper;
    const void *linkage; /* the module whose stub it has just been in; only to be compared */
    unsigned glue_budget;

    struct decision *decision; /* of the stop at hand */
    struct error *error;
};

static bool finish(struct line_step *step, struct statement_view view)
{
    *step->decision = (struct decision){.reason = STOP_STEP, .view = view};
    /* The trap may have been another thread's, where those run on. */
    step->stride.target->source->stopped_thread = step->stride.thread;
    return true;
}

static const struct arch *arch_of(const struct line_step *step)
{
    return step->stride.target->source->arch;
}

static bool look_here(struct line_step *step, struct frame *here)
{
    const struct walk *walk = stride_look(&step->stride, 1, step->error);
    if (walk)
        *here = walk->frames[0];
    return walk;
}

static bool take_bearings(struct line_step *step, const struct frame *frame,
                          struct bearings *bearings)
{
    return bearings_take(bearings, arch_of(step), frame, step->by, step->error);
}

static bool await(struct line_step *step, const struct way_back *back)
{
    step->phase = back->phase;
    return stride_until_return(&step->stride, back->exists ? &back->point : NULL, back->frame,
                               step->error);
}

static bool check_for_lines(struct line_step *step, const struct frame *frame, bool *has_lines)
{
    struct bearings bearings;
    bool taken = take_bearings(step, frame, &bearings);
    *has_lines = bearings_exist(&bearings);
    bearings_free(&bearings);
    return taken;
}

/* A guess is no place for a breakpoint. */
static bool find_caller(struct line_step *step, bool needs_lines, struct way_back *back)
{
    *back = (struct way_back){.phase = RETURNING};
    for (size_t i = 1; i < CALLER_LIMIT && !back->exists; i++) {
        const struct walk *walk = stride_look(&step->stride, i + 1, step->error);
        if (!walk)
            return false;
        if (walk->count <= i || walk->frames[i].guess)
            return true;
        struct frame frame = walk->frames[i];
        bool is_code;
        if (!stride_check_return(&step->stride, &frame, &is_code, step->error))
            return false;
        if (!is_code)
            return true;
        back->point =
            point_at(arch_of(step), frame.module, (struct code_address){frame.pc, frame.isa});
        back->exists = frame.kind == FRAME_CALL;
        if ((needs_lines && !check_for_lines(step, &frame, &back->exists)) ||
            (back->exists && !stride_identify(&step->stride, i, &back->frame, step->error)))
            return false;
    }
    return true;
}

static bool find_way_past(struct line_step *step, const struct outlook *call, frame_id id,
                          struct way_back *back)
{
    struct frame next = frame_stopped_at(&call->frame, call->next.address);
    *back = (struct way_back){.point = point_at(arch_of(step), next.module, call->next),
                              .frame = id,
                              .phase = step->phase};
    return stride_check_return(&step->stride, &next, &back->exists, step->error);
}

static bool enters_calls(const struct line_step *step)
{
    return step->by == STEP_LINE && !step->bearings.is_in_prologue;
}

static bool take_call(struct line_step *step, const struct outlook *call)
{
    if (!find_way_past(step, call, step->frame, &step->back))
        return false;
    /* What follows a call that ends its function may be no code. */
    step->back.exists &= bearings_region_of(&step->bearings, call->next.address) != REGION_OUTSIDE;
    step->is_in_helper = call->calls_helper;
    return call->calls_helper || enters_calls(step)
               ? stride_by_instruction(&step->stride, call, step->error)
               : await(step, &step->back);
}

/* Where a stop holds just one thread, a step keeps none waiting, and breakpoints draw crowds. */
static bool run_line(struct line_step *step)
{
    struct outlook outlook = {.region_of = bearings_region_of, .context = &step->bearings};
    step->phase = IN_FUNCTION;
    if (!stride_survey(&step->stride, &outlook, step->error))
        return false;
    if (flow_is_call(outlook.flow))
        return take_call(step, &outlook);
    if (outlook.has_exits && !step->free_steps)
        return stride_to_exits(&step->stride, &outlook, step->frame, step->error);
    step->free_steps -= step->free_steps > 0;
    return stride_by_instruction(&step->stride, &outlook, step->error);
}

static bool go_on(struct line_step *step, uint64_t pc)
{
    struct statement_view view;
    return bearings_end_at(&step->bearings, pc, &view) ? finish(step, view) : run_line(step);
}

/* It takes over `bearings`, which are those of the frame at hand. */
static bool move_in(struct line_step *step, struct bearings *bearings, uint64_t pc,
                    bool (*is_over)(struct bearings *, uint64_t, struct statement_view *))
{
    struct statement_view view;
    bearings_free(&step->bearings);
    step->bearings = *bearings;
    *bearings = (struct bearings){0};
    if (is_over(&step->bearings, pc, &view))
        return finish(step, view);
    return stride_identify(&step->stride, 0, &step->frame, step->error) && run_line(step);
}

/* Code with no lines, such as a library's that has called back, is run until some has them. */
static bool pass_to_lines(struct line_step *step)
{
    struct way_back back = {0};
    if (step->by != STEP_OUT && !find_caller(step, true, &back))
        return false;
    return back.exists ? await(step, &back) : finish(step, (struct statement_view){0});
}

static bool settle(struct line_step *step, const struct frame *here)
{
    struct bearings bearings = {0};
    if (step->by == STEP_OVER_INSTRUCTION)
        return finish(step, (struct statement_view){0});
    bool settled = take_bearings(step, here, &bearings) &&
                   (bearings_exist(&bearings) ? move_in(step, &bearings, here->pc, bearings_return)
                                              : pass_to_lines(step));
    bearings_free(&bearings);
    return settled;
}

static bool is_in_loader(const struct line_step *step, const struct frame *frame)
{
    return frame->module && module_of(frame->module) == step->stride.target->modules.interpreter;
}

/* The stubs of a module go on to nameless code of theirs, and from there to the dynamic linker. */
static bool check_for_linkage(struct line_step *step, const struct frame *here, bool *is_linkage)
{
    const struct symbol *symbol = NULL;
    if (here->module &&
        !module_symbol_at(here->module, arch_of(step), here->pc, &symbol, step->error))
        return false;
    *is_linkage = is_in_loader(step, here) ||
                  (symbol ? symbol->is_stub : here->module && step->linkage == here->module);
    step->linkage = *is_linkage ? here->module : NULL;
    return true;
}

static bool step_through_glue(struct line_step *step, bool is_linkage)
{
    struct outlook outlook = {0};
    if (!stride_survey(&step->stride, &outlook, step->error))
        return false;
    bool passes_on = outlook.straight_to != FLOW_NEXT &&
                     (outlook.straight_to != FLOW_RETURN || step->is_in_helper);
    if (!(is_linkage || passes_on) || step->glue_budget-- == 0)
        return await(step, &step->back);
    if (!flow_is_call(outlook.flow) || !is_in_loader(step, &outlook.frame))
        return stride_by_instruction(&step->stride, &outlook, step->error);
    struct way_back past;
    return find_way_past(step, &outlook, 0, &past) && await(step, &past);
}

static bool cross_glue(struct line_step *step, const struct frame *here)
{
    bool is_home = step->is_in_helper && step->back.phase == IN_FUNCTION &&
                   bearings_region_of(&step->bearings, here->pc) != REGION_OUTSIDE;
    if (is_home || (step->back.exists && here->pc == step->back.point.address))
        return step->back.phase == IN_FUNCTION ? go_on(step, here->pc) : settle(step, here);
    bool is_linkage;
    struct bearings bearings = {0};
    bool crossed = check_for_linkage(step, here, &is_linkage) &&
                   (is_linkage || !enters_calls(step) || take_bearings(step, here, &bearings));
    if (crossed && bearings_exist(&bearings) &&
        !(step->is_in_helper && bearings_are_of_assembly(&bearings)))
        return move_in(step, &bearings, here->pc, bearings_enter);
    bearings_free(&bearings);
    return crossed && step_through_glue(step, is_linkage);
}

static bool enter_glue(struct line_step *step, const struct frame *here)
{
    step->phase = IN_GLUE;
    step->glue_budget = GLUE_BUDGET;
    step->linkage = NULL;
    return cross_glue(step, here);
}

static bool take_tail_call(struct line_step *step, const struct frame *here)
{
    struct bearings bearings = {0};
    bool taken = step->by != STEP_OVER || take_bearings(step, here, &bearings);
    if (taken && bearings_are_akin(&bearings, &step->bearings))
        return move_in(step, &bearings, here->pc, bearings_enter);
    bearings_free(&bearings);
    if (!taken || !find_caller(step, false, &step->back))
        return false;
    if (!step->back.exists)
        return settle(step, here);
    step->is_in_helper = false;
    return step->by == STEP_LINE ? enter_glue(step, here) : await(step, &step->back);
}

static bool take_instruction(struct line_step *step, const struct frame *here)
{
    const struct footing *last = &step->stride.last;
    bool is_inside = bearings_region_of(&step->bearings, here->pc) != REGION_OUTSIDE;
    if (here->pc == last->pc && last->flow != FLOW_RETURN) /* a recursion may return to itself */
        return run_line(step);
    if (flow_is_call(last->flow) && here->pc != last->next)
        return enter_glue(step, here);
    if (is_inside && (last->flow == FLOW_NEXT || last->flow == FLOW_JUMP))
        return go_on(step, here->pc);
    frame_id id;
    if (!stride_identify(&step->stride, 0, &id, step->error))
        return false;
    bool has_returned =
        (last->flow == FLOW_RETURN || last->flow == FLOW_TRAP_RETURN) && here->pc != last->next;
    if (id && step->frame ? id != step->frame : has_returned)
        return settle(step, here);
    return is_inside ? go_on(step, here->pc) : take_tail_call(step, here);
}

static bool pass_instruction(struct line_step *step)
{
    struct outlook outlook = {0};
    step->by = STEP_OVER_INSTRUCTION;
    step->phase = RETURNING;
    if (!stride_survey(&step->stride, &outlook, step->error))
        return false;
    if (!flow_is_call(outlook.flow) || outlook.calls_helper)
        return stride_by_instruction(&step->stride, &outlook, step->error);
    struct way_back past;
    return stride_identify(&step->stride, 0, &step->frame, step->error) &&
           find_way_past(step, &outlook, step->frame, &past) && await(step, &past);
}

static bool arrive(struct line_step *step, enum arrival arrival)
{
    struct frame here;
    if (!look_here(step, &here))
        return false;
    if (step->by == STEP_OVER_INSTRUCTION && step->stride.is_diverted &&
        here.pc == step->stride.last.pc)
        return pass_instruction(step);
    if (arrival == ARRIVAL_LEAP || step->phase == RETURNING)
        return settle(step, &here);
    if (step->phase == IN_GLUE)
        return cross_glue(step, &here);
    return arrival == ARRIVAL_MARK ? go_on(step, here.pc) : take_instruction(step, &here);
}

/* Our walk is of one thread, where others expect all. */
static bool decide(void *context, const struct event *event, struct decision *decision,
                   struct error *error)
{
    struct line_step *step = context;
    struct walks *walks = &step->stride.target->walks;
    enum arrival arrival;
    step->decision = decision;
    step->error = error;
    if (event->kind == EVENT_EXEC)
        return finish(step, (struct statement_view){0});
    walks_clear(walks);
    bool decided = stride_take(&step->stride, event, &arrival, error) &&
                   (arrival == ARRIVAL_NONE || arrive(step, arrival));
    walks_clear(walks);
    if (step->stride.is_diverted) /* a fast timer would interrupt every one */
        step->free_steps = 0;
    return decided;
}

static void end(void *context, bool is_in_order)
{
    struct line_step *step = context;
    (void)is_in_order;
    bearings_free(&step->bearings);
    free(step);
}

static bool leave_function(struct line_step *step)
{
    struct way_back back = {0};
    if ((step->by != STEP_OUT && !find_caller(step, true, &back)) ||
        (!back.exists && !find_caller(step, false, &back)))
        return false;
    if (back.exists)
        return await(step, &back);
    return step->by == STEP_OUT
               ? error_set(step->error, ERROR_UNSUPPORTED,
                           "this function has no caller that is known for sure, so there is "
                           "nowhere to step out to; resume instead")
               : pass_instruction(step);
}

static bool begin(struct line_step *step, struct statement_view shown)
{
    struct frame here;
    struct statement_view view;
    if (step->by == STEP_OVER_INSTRUCTION)
        return pass_instruction(step);
    if (!look_here(step, &here) || !take_bearings(step, &here, &step->bearings))
        return false;
    if (!bearings_exist(&step->bearings))
        return leave_function(step);
    if (bearings_begin(&step->bearings, here.pc, shown, &view))
        return finish(step, view);
    if (step->by == STEP_OUT && step->bearings.scope == 0)
        return leave_function(step);
    return stride_identify(&step->stride, 0, &step->frame, step->error) && run_line(step);
}

bool step_plan(struct target *target, int64_t thread, enum step_by by, struct decision *decision,
               struct error *error)
{
    const struct source *source = target->source;
    bool is_current = thread == source->stop.thread;
    if (source->traits.stops_one_thread && !is_current)
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s stops only one thread, and the others run on; step thread %" PRId64,
                         stub_kind(target->stub), source->stop.thread);
    struct line_step *step = malloc(sizeof *step);
    if (!step)
        return error_no_memory(error);
    *step =
        (struct line_step){.stride = {.target = target, .thread = thread, .leaps = &target->leaps},
                           .by = by,
                           .free_steps = source->traits.stops_one_thread ? FREE_STEPS : 0,
                           .decision = decision,
                           .error = error};
    plan_follow(target->stub, PLAN_STEP,
                (struct plan){.decide = decide, .end = end, .context = step});
    walks_clear(&target->walks);
    bool begun = begin(step, is_current ? source->stop.view : (struct statement_view){0});
    walks_clear(&target->walks);
    return begun;
}
