#include "server/stub/internal.h"

static struct breakpoint *breakpoint_at(struct breakpoints *table, uint64_t address)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->list[i].address == address)
            return &table->list[i];
    }
    return NULL;
}

static bool put(struct stub *stub, struct breakpoint *breakpoint, bool inserted,
                struct error *error)
{
    struct rsp_error failure;
    uint64_t address = breakpoint->address;
    bool is_ram = policy_is_ram(&stub->source.policy, stub->source.arch, address);
    if (breakpoint->inserted == inserted)
        return true;
    if (!(inserted ? rsp_insert_breakpoint(stub->rsp, address, breakpoint->kind, is_ram, &failure)
                   : rsp_remove_breakpoint(stub->rsp, address, &failure)))
        return stub_fail(stub, &failure, error);
    breakpoint->inserted = inserted;
    return true;
}

static bool put_all(struct stub *stub, bool inserted, struct error *error)
{
    bool complete = true;
    for (size_t i = 0; i < stub->breakpoints.count; i++)
        complete = put(stub, &stub->breakpoints.list[i], inserted, error) && complete;
    return complete;
}

bool breakpoints_add(struct stub *stub, struct breakpoint breakpoint, struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    if (breakpoint_at(table, breakpoint.address))
        return true;
    if (table->count == BREAKPOINT_LIMIT)
        return error_set(error, ERROR_LIMIT, "more than %d functions have that name; be exact",
                         BREAKPOINT_LIMIT);
    if (!put(stub, &breakpoint, true, error))
        return false;
    table->list[table->count++] = breakpoint;
    return true;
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
    enum reading reading = read_pc(&stub->source, &pc, error);
    struct breakpoint *breakpoint = reading == READ_OK ? breakpoint_at(table, pc) : NULL;
    table->lifted = breakpoint != NULL;
    table->doubts_trap = false;
    table->lifted_thread = stub->source.stopped_thread;
    return breakpoint ? put(stub, breakpoint, false, error) : reading != READ_FAILED;
}

bool breakpoints_clear(struct stub *stub, struct breakpoints *old, struct error *error)
{
    bool cleared = put_all(stub, false, error);
    if (old)
        *old = stub->breakpoints;
    stub->breakpoints.count = 0;
    stub->breakpoints.lifted = false;
    return cleared;
}

void breakpoints_put_back(struct stub *stub, const struct breakpoints *old)
{
    struct error ignored;
    breakpoints_clear(stub, NULL, &ignored);
    stub->breakpoints = *old;
    if (old->count > 0 && put_all(stub, true, &ignored) && old->lifted)
        breakpoints_lift_at_pc(stub, &ignored);
}

void breakpoints_prune(struct stub *stub, bool (*is_there)(void *context, uint64_t address),
                       void *context)
{
    struct breakpoints *table = &stub->breakpoints;
    for (size_t i = table->count; i-- > 0;) {
        struct error ignored;
        if (is_there(context, table->list[i].address))
            continue;
        put(stub, &table->list[i], false, &ignored);
        table->list[i] = table->list[--table->count];
    }
}

bool breakpoints_have_goal(const struct stub *stub)
{
    for (size_t i = 0; i < stub->breakpoints.count; i++) {
        if (!stub->breakpoints.list[i].is_watch)
            return true;
    }
    return false;
}

/* The thread stands before the instruction that trapped. If that is the program's own trap, and not
 * a breakpoint that has gone, it traps again. */
static void doubt_trap(struct stub *stub, uint64_t pc)
{
    struct breakpoints *table = &stub->breakpoints;
    table->lifted = table->doubts_trap = true;
    table->lifted_thread = stub->source.stopped_thread;
    table->doubted_pc = pc;
}

bool breakpoints_take_trap(struct stub *stub, bool may_be_late, enum trap_verdict *verdict,
                           struct error *error)
{
    struct breakpoints *table = &stub->breakpoints;
    /* Where other threads run on during a step, the trap may be one of theirs. */
    bool has_stepped = table->lifted && stub->source.stopped_thread == table->lifted_thread;
    bool may_recur = has_stepped && table->doubts_trap && may_be_late;
    *verdict = has_stepped ? TRAP_GO_ON : TRAP_NOT_OURS;
    if (table->lifted) {
        table->lifted = table->doubts_trap = false;
        if (!put_all(stub, true, error))
            return false;
    }
    if (has_stepped && !may_recur)
        return true;
    uint64_t pc;
    enum reading reading =
        table->count || may_be_late ? read_pc(&stub->source, &pc, error) : READ_ABSENT;
    if (reading != READ_OK)
        return reading != READ_FAILED;
    const struct breakpoint *hit = breakpoint_at(table, pc);
    if (hit) {
        *verdict = hit->is_watch ? TRAP_GO_ON : TRAP_REACHED;
        return !hit->is_watch || (stub->owner->take_watch(stub->context, error) &&
                                  breakpoints_lift_at_pc(stub, error));
    }
    if (may_recur && pc == table->doubted_pc) {
        *verdict = TRAP_PROGRAMS_OWN;
    } else if (may_be_late && !has_stepped) {
        doubt_trap(stub, pc);
        *verdict = TRAP_GO_ON;
    }
    return true;
}
