#include "server/stub/internal.h"

#include <stdlib.h>
#include <string.h>

struct breakpoint {
    struct point point;
    unsigned roles; /* a bit for each plan that wants it */
    bool is_spare;
    bool inserted;
};

static struct breakpoint *entry(const struct breakpoints *table, size_t index)
{
    return (struct breakpoint *)table->list.items + index;
}

static struct breakpoint *breakpoint_at(const struct breakpoints *table, uint64_t address)
{
    for (size_t i = 0; i < table->list.count; i++) {
        if (entry(table, i)->point.address == address)
            return entry(table, i);
    }
    return NULL;
}

bool breakpoints_include(const struct breakpoints *table, uint64_t address)
{
    return breakpoint_at(table, address);
}

static bool put(struct stub *stub, struct breakpoint *breakpoint, bool inserted,
                struct error *error)
{
    struct rsp_error failure;
    struct point point = breakpoint->point;
    bool may_write = !breakpoint->is_spare &&
                     policy_is_ram(&stub->source.policy, stub->source.arch, point.address);
    if (breakpoint->inserted == inserted)
        return true;
    if (!(inserted
              ? rsp_insert_breakpoint(stub->rsp, point.address, point.kind, may_write, &failure)
              : rsp_remove_breakpoint(stub->rsp, point.address, &failure)))
        return stub_fail(stub, &failure, error);
    breakpoint->inserted = inserted;
    return true;
}

static bool put_all(struct stub *stub, bool inserted, struct error *error)
{
    bool complete = true;
    for (size_t i = 0; i < stub->breakpoints.list.count; i++)
        complete = put(stub, entry(&stub->breakpoints, i), inserted, error) && complete;
    return complete;
}

static void drop(struct stub *stub, size_t index, bool may_be_unloaded)
{
    struct breakpoints *table = &stub->breakpoints;
    struct error ignored;
    if (may_be_unloaded)
        rsp_abandon_breakpoint(stub->rsp, entry(table, index)->point.address);
    else
        put(stub, entry(table, index), false, &ignored);
    table->list.count--;
    memmove(entry(table, index), entry(table, index + 1),
            (table->list.count - index) * sizeof(struct breakpoint));
}

static bool drop_spare(struct stub *stub)
{
    if (stub_traits(stub)->is_process || rsp_broken(stub->rsp))
        return false;
    for (size_t i = stub->breakpoints.list.count; i-- > 0;) {
        if (entry(&stub->breakpoints, i)->is_spare) {
            drop(stub, i, false);
            return true;
        }
    }
    return false;
}

bool breakpoints_add(struct stub *stub, enum plan_role role, struct point point,
                     enum urgency urgency, struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    struct breakpoint fresh = {point, 1U << role, urgency == URGENCY_SPARE, false};
    struct breakpoint *known = breakpoint_at(table, point.address);
    if (known) {
        known->roles |= fresh.roles;
        known->is_spare &= fresh.is_spare;
        return true;
    }
    if (table->list.count == BREAKPOINT_LIMIT)
        return error_set(error, ERROR_LIMIT, "more than %d breakpoints are needed; ask for fewer",
                         BREAKPOINT_LIMIT);
    /* Listed first, so that no lack of memory can leave one in the target. */
    if (!array_push(&table->list, &fresh, sizeof fresh))
        return error_no_memory(error);
    if (put(stub, entry(table, table->list.count - 1), true, error) ||
        (urgency == URGENCY_NEEDED && drop_spare(stub) &&
         put(stub, entry(table, table->list.count - 1), true, error)))
        return true;
    table->list.count--;
    return false;
}

void breakpoints_keep(struct stub *stub, enum plan_role role,
                      bool (*is_wanted)(const void *context, uint64_t address), const void *context)
{
    for (size_t i = stub->breakpoints.list.count; i-- > 0;) {
        struct breakpoint *breakpoint = entry(&stub->breakpoints, i);
        if (breakpoint->roles & 1U << role &&
            !(is_wanted && is_wanted(context, breakpoint->point.address)))
            breakpoint->roles &= ~(1U << role);
        if (!breakpoint->roles)
            drop(stub, i, role == PLAN_PLACES && is_wanted && stub_traits(stub)->is_process);
    }
}

static enum reading read_pc(struct source *source, uint64_t *pc, struct error *error)
{
    enum reading reading =
        source_read_register(source, source->stopped_thread, source->arch->pc, pc, error);
    if (reading == READ_OK) /* the register may also tell the instruction set */
        *pc = arch_code_address(source->arch, *pc).address;
    return reading;
}

bool breakpoints_lift_at_pc(struct stub *stub, struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    uint64_t pc;
    enum reading reading = table->list.count ? read_pc(&stub->source, &pc, error) : READ_ABSENT;
    struct breakpoint *breakpoint = reading == READ_OK ? breakpoint_at(table, pc) : NULL;
    table->lifted = breakpoint != NULL;
    table->doubts_trap = false;
    table->lifted_thread = stub->source.stopped_thread;
    table->lifted_pc = breakpoint ? pc : 0;
    if (breakpoint && !detours_explain_hit(
                          stub, &(struct event){.thread = table->lifted_thread, .pc = pc}, error))
        return false;
    /* There the other threads would slip through the gap, and a step ignores breakpoints. */
    if (!breakpoint || stub_traits(stub)->stops_one_thread)
        return reading != READ_FAILED;
    return put(stub, breakpoint, false, error);
}

bool breakpoints_lower(struct stub *stub, struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    bool was_lifted = table->lifted;
    table->lifted = table->doubts_trap = false;
    return !was_lifted || put_all(stub, true, error);
}

bool breakpoints_clear(struct stub *stub, struct error *error)
{
    bool cleared = put_all(stub, false, error);
    breakpoints_forget(&stub->breakpoints);
    return cleared;
}

void breakpoints_forget(struct breakpoints *table)
{
    free(table->list.items);
    *table = (struct breakpoints){0};
}

bool breakpoints_find_at_pc(struct stub *stub, struct event *event, struct error *error)
{
    const struct breakpoints *table = &stub->breakpoints;
    enum reading reading =
        table->list.count ? read_pc(&stub->source, &event->pc, error) : READ_ABSENT;
    const struct breakpoint *hit = reading == READ_OK ? breakpoint_at(table, event->pc) : NULL;
    event->roles = hit ? hit->roles : 0;
    return reading != READ_FAILED;
}

/* The thread stands before the instruction that trapped. If that is the program's own trap, and not
 * a breakpoint that has gone, it traps again. */
static bool doubt_trap(struct stub *stub, const uint64_t *doubted, struct event *event,
                       struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    uint64_t pc;
    enum reading reading = read_pc(&stub->source, &pc, error);
    if (reading != READ_OK)
        return reading != READ_FAILED;
    event->kind = doubted && pc == *doubted ? EVENT_SIGNAL : EVENT_NONE;
    if (!doubted) {
        table->lifted = table->doubts_trap = true;
        table->lifted_thread = event->thread;
        table->lifted_pc = pc;
    }
    return true;
}

bool breakpoints_explain_trap(struct stub *stub, bool may_be_late, struct event *event,
                              struct error *error)
{
    const struct breakpoints *table = &stub->breakpoints;
    /* Where other threads run on during a step, the trap may be one of theirs. */
    bool has_stepped = table->lifted && event->thread == table->lifted_thread;
    bool may_recur = has_stepped && table->doubts_trap && may_be_late;
    /* A step that nobody wants any more ends with a trap too. */
    if (has_stepped || stub->control.runs_one_instruction)
        event->kind = EVENT_NONE;
    if (!breakpoints_lower(stub, error))
        return false;
    if (has_stepped && !may_recur)
        return true;
    if (!breakpoints_find_at_pc(stub, event, error))
        return false;
    if (event->roles) {
        event->kind = EVENT_BREAKPOINT;
        return detours_explain_hit(stub, event, error);
    }
    return !may_be_late || doubt_trap(stub, may_recur ? &table->lifted_pc : NULL, event, error);
}
