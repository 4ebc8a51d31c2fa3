#include "server/stub/internal.h"

/* The breakpoint goes back in, so the thread meets it whether or not a handler runs. */
bool detours_begin(struct stub *stub, struct error *error)
{
    const struct breakpoints *table = &stub->breakpoints;
    struct detours *detours = &stub->detours;
    struct control *control = &stub->control;
    struct source *source = &stub->source;
    struct event here = {.thread = source->stopped_thread};
    if (!table->lifted || table->doubts_trap || table->lifted_thread != here.thread ||
        (control->stepping && control->step_thread != here.thread) ||
        detours->count == COUNT_OF(detours->list))
        return true;
    if (!breakpoints_find_at_pc(stub, &here, error))
        return false;
    if (!here.roles || here.pc != table->lifted_pc)
        return true;
    struct detour detour = {here.thread, here.pc, .was_stepping = control->stepping};
    enum reading reading =
        source_read_register(source, here.thread, source->arch->sp, &detour.sp, error);
    if (reading != READ_OK)
        return reading != READ_FAILED;
    detours->list[detours->count++] = detour;
    control->stepping = false;
    return breakpoints_lower(stub, error);
}

/* The handler may pass the same breakpoint, deeper in the stack. */
bool detours_explain_hit(struct stub *stub, struct event *event, struct error *error)
{
    struct detours *detours = &stub->detours;
    struct source *source = &stub->source;
    for (struct detour *each = detours->list; each < detours->list + detours->count; each++) {
        uint64_t sp;
        if (each->thread != event->thread || each->pc != event->pc)
            continue;
        enum reading reading =
            source_read_register(source, event->thread, source->arch->sp, &sp, error);
        if (reading != READ_OK)
            return reading != READ_FAILED;
        if (sp != each->sp)
            continue;
        event->roles = 0;
        stub->control.stepping |= each->was_stepping;
        *each = detours->list[--detours->count];
        break;
    }
    return true;
}

void detours_review(struct stub *stub)
{
    struct detours *detours = &stub->detours;
    for (size_t i = detours->count; i-- > 0;) {
        if (!breakpoints_include(&stub->breakpoints, detours->list[i].pc))
            detours->list[i] = detours->list[--detours->count];
    }
}

void detours_end_step(struct detours *detours)
{
    for (size_t i = 0; i < detours->count; i++)
        detours->list[i].was_stepping = false;
}
