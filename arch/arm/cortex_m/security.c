#include "arch/arm/cortex_m/security.h"

#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/arm/cortex_m/search.h"
#include "arch/arm/cortex_m/stacks.h"
#include "arch/trap.h"
#include "unwind/judge.h"

static void cross(const struct position *position, unsigned stack, uint64_t sp, uint64_t pc,
                  struct boundary *boundary)
{
    struct registers *caller = &boundary->interrupted;
    *caller = position->registers;
    /* Which of its two stacks the callee ran on is not known, so both stand for it. */
    unsigned left = (stack ^ STACK_SECURE) & STACK_SECURE;
    stack_switch(caller, left, position->frame.sp, stack);
    stack_switch(caller, left | STACK_PROCESS, position->frame.sp, stack);
    registers_set(caller, ARM_SP, sp);
    registers_set(caller, ARM_PC, pc);
    boundary->crossed = boundary->by_call = true;
}

static void give_up(unsigned stack, struct boundary *boundary)
{
    const char *name = stack_name(stack, false);
    ending_set(&boundary->end, END_MISSING_REGISTER,
               "the caller is on another stack, and the stub does not give %s; use --reg %s=VALUE",
               name, name);
}

/* blxns pushes the return address and the caller's exception number. */
void cross_to_secure_caller(struct attempt *attempt, const struct position *position,
                            struct boundary *boundary)
{
    unsigned exception, stacks[2];
    active_exception(attempt, &position->registers, &exception);
    size_t count = stacks_of_other_state(attempt, true, exception == 0, stacks);
    cause_name(&boundary->cause, "FNC_RETURN");
    cause_add(&boundary->cause, "called from Secure code");
    give_up(stacks[0], boundary);
    for (size_t i = 0; i < count && !boundary->crossed; i++) {
        uint64_t sp, address, status;
        if (!stack_find(attempt, &position->registers, stacks[i], false, &sp))
            continue;
        if (attempt_load(attempt, sp, 4, &address) && attempt_load(attempt, sp + 4, 4, &status) &&
            follows_thumb_call(attempt, address | 1)) {
            cross(position, stacks[i], sp + 8, address, boundary);
            boundary->basis = BASIS_SURE;
            registers_set(&boundary->interrupted, ARM_IPSR, status & XPSR_EXCEPTION);
        } else {
            ending_set(&boundary->end, END_NO_UNWIND_INFO,
                       "the Secure stack leads to no known call; give the Secure image too");
        }
    }
}

bool cross_to_non_secure_caller(struct attempt *attempt, const struct position *position,
                                struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    unsigned exception, stacks[2];
    if (frame->exact || frame->isa == ARM_ISA_THUMB || frame->method == METHOD_SCAN ||
        frame->method == METHOD_CHAIN || !follows_thumb_call(attempt, frame->pc | 1))
        return false;
    active_exception(attempt, &position->registers, &exception);
    size_t count = stacks_of_other_state(attempt, false, exception == 0, stacks);
    cause_name(&boundary->cause, "SG");
    cause_add(&boundary->cause, "called from Non-secure code");
    give_up(stacks[0], boundary);
    for (size_t i = 0; i < count; i++) {
        uint64_t sp;
        if (!stack_find(attempt, &position->registers, stacks[i], false, &sp) || sp == 0)
            continue;
        /* A program that has set up its process stack most likely runs on it. */
        bool has_rival = boundary->crossed && sp != boundary->interrupted.values[ARM_SP];
        cross(position, stacks[i], sp, frame->pc, boundary);
        boundary->basis = has_rival ? BASIS_WEAK : BASIS_SURE;
    }
    return true;
}
