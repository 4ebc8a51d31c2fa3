#include "server/stub/announce.h"
#include "server/stub/internal.h"

void plan_follow(struct stub *stub, enum plan_role role, struct plan plan)
{
    stub->control.plans[role] = plan;
}

bool plan_step(struct stub *stub, int64_t thread, struct error *error)
{
    struct control *control = &stub->control;
    control->step_thread = thread;
    control->stepping = step_begin(&control->step_origin, stub, thread, error);
    return control->stepping;
}

void plan_end(struct stub *stub, enum plan_role role, bool is_in_order)
{
    struct plan plan = stub->control.plans[role];
    stub->control.plans[role] = (struct plan){0};
    if (role == PLAN_STEP) {
        stub->control.stepping = false;
        detours_end_step(&stub->detours);
    }
    if (plan.end)
        plan.end(plan.context, is_in_order);
}

void plans_end(struct stub *stub, bool is_in_order)
{
    for (enum plan_role role = PLAN_DEBUGGER + 1; role < PLAN_ROLE_COUNT; role++)
        plan_end(stub, role, is_in_order);
}

double plans_next_alarm(const struct control *control)
{
    double next = FOREVER;
    for (enum plan_role role = 0; role < PLAN_ROLE_COUNT; role++)
        next = control->plans[role].alarm > 0 ? fmin(next, control->plans[role].alarm) : next;
    return next;
}

/* A step that ends at another plan's breakpoint has hit that. */
static enum event_kind kind_for(enum plan_role role, const struct event *event)
{
    if (role == PLAN_DEBUGGER || event->kind == EVENT_EXEC ||
        (role == PLAN_STEP && event->kind == EVENT_STEP))
        return event->kind;
    if (!(event->roles & 1U << role))
        return EVENT_NONE;
    return event->kind == EVENT_STEP ? EVENT_BREAKPOINT : event->kind;
}

bool plans_decide(struct stub *stub, const struct event *event, struct decision *decision,
                  struct error *error)
{
    for (enum plan_role role = 0; role < PLAN_ROLE_COUNT && !decision->reason; role++) {
        const struct plan *plan = &stub->control.plans[role];
        struct event own = *event;
        own.kind = kind_for(role, event);
        if (own.kind == EVENT_NONE)
            continue;
        /* One that ended while the target ran could not take its breakpoints along. */
        if (!plan->decide)
            breakpoints_keep(stub, role, NULL, NULL);
        else if (!plan->decide(plan->context, &own, decision, error))
            return false;
    }
    bool may_be_on_breakpoint = event->kind == EVENT_BREAKPOINT || event->kind == EVENT_STEP;
    return decision->reason || !may_be_on_breakpoint || breakpoints_lift_at_pc(stub, error);
}

bool plans_fail(struct stub *stub, struct error *error)
{
    struct error failure = *error;
    if (rsp_broken(stub->rsp))
        return false;
    return announce_stop(stub, stub->control.plans[PLAN_STEP].decide ? STOP_STEP : STOP_BREAKPOINT,
                         0, &failure, error);
}

bool plans_ring(struct stub *stub, struct error *error)
{
    struct event event = {.kind = EVENT_ALARM};
    struct decision decision = {0};
    for (enum plan_role role = 0; role < PLAN_ROLE_COUNT; role++) {
        struct plan *plan = &stub->control.plans[role];
        if (plan->alarm > 0 && plan->alarm <= task_now()) {
            event.roles |= 1U << role;
            plan->alarm = 0;
        }
    }
    if (!event.roles)
        return true;
    if (!control_halt(stub, error)) /* one that sleeps too deeply is no reason to end the run */
        return error->kind == ERROR_TIMEOUT && !rsp_broken(stub->rsp);
    if (stub->source.stop.state != TARGET_RUNNING)
        return true;
    event.thread = stub->source.stopped_thread;
    if (!plans_decide(stub, &event, &decision, error))
        return plans_fail(stub, error);
    return !decision.reason || announce_decision(stub, &decision, NULL, error);
}
