/* Puts a ruling that gave no caller into words. */
#include "unwind/follow.h"
#include "unwind/judge.h"
#include "unwind/outermost.h"

#include <inttypes.h>

static void end_at_damage(struct ending *end, uint64_t address, const char *fault)
{
    ending_set(end, END_CORRUPT, "the return address 0x%" PRIx64 " %s; the stack is damaged",
               address, fault);
}

static void end_at_lost_return(struct ending *end, enum end_reason reason, uint64_t address)
{
    ending_set(end, reason, "the function at 0x%" PRIx64 " does not keep its return address",
               address);
}

static void explain(struct attempt *attempt, const struct frame *frame, struct ruling ruling,
                    struct ending *end)
{
    uint64_t subject = ruling.subject;
    switch ((enum objection)ruling.objection) {
    case OBJECTION_NONE:
    case OBJECTION_UNSEEN_CALL:
        ending_set(end, END_NO_UNWIND_INFO, "no unwind information for 0x%" PRIx64, frame->pc);
        break;
    case OBJECTION_INVALID_RULES:
    case OBJECTION_UNKNOWN_REGISTER:
    case OBJECTION_UNREADABLE:
        attempt->failure = ruling.objection == OBJECTION_UNREADABLE         ? FAILED_MEMORY
                           : ruling.objection == OBJECTION_UNKNOWN_REGISTER ? FAILED_REGISTER
                                                                            : FAILED_NOTHING;
        attempt->failed_address = subject;
        attempt->failed_slot = (uint8_t)subject;
        end_at_failed_read(attempt, frame, end);
        break;
    case OBJECTION_LOST_RETURN:
        end_at_lost_return(
            end, ruling.basis == BASIS_SURE ? END_MISSING_REGISTER : END_NO_UNWIND_INFO, subject);
        break;
    case OBJECTION_OTHER_STACK:
        ending_set(end, END_MISSING_REGISTER,
                   "the function at 0x%" PRIx64 " has changed stacks, and the other was not found",
                   frame->pc);
        break;
    case OBJECTION_UNCOVERED:
        ending_set(end, END_NO_UNWIND_INFO, "no file covers the return address 0x%" PRIx64,
                   subject);
        break;
    case OBJECTION_UNPROVEN_ROOT:
        ending_set(end, END_NO_UNWIND_INFO,
                   "no call of this function left 0x%" PRIx64
                   "; a task may begin here, but nothing confirms it",
                   subject);
        break;
    case OBJECTION_ZERO:
        ending_set(end, END_CORRUPT, "the return address is 0; the stack is damaged");
        break;
    case OBJECTION_NOT_CODE:
        end_at_damage(end, subject, "is not in code");
        break;
    case OBJECTION_NO_CALL:
        end_at_damage(end, subject, "follows no call");
        break;
    case OBJECTION_OTHER_CALL:
        end_at_damage(end, subject, "follows a call of another function");
        break;
    case OBJECTION_WRONG_WAY:
        ending_set(end, END_CORRUPT, "the stack pointer moves the wrong way");
        break;
    }
}

void judge_end_after(const struct frame *last, struct ending *end)
{
    if (end->reason == END_CORRUPT && last->guess)
        ending_set(end, END_NO_UNWIND_INFO, "the guess at 0x%" PRIx64 " leads to no caller",
                   last->pc);
}

bool judge_end(struct attempt *attempt, const struct position *callee, struct ruling ruling,
               struct ending *end)
{
    const struct frame *frame = &callee->frame;
    if (attempt->missed)
        return false;
    if (ruling.verdict == VERDICT_OUTERMOST && callee->is_beyond_gap)
        return ending_set(end, END_NO_UNWIND_INFO,
                          "the thread's start was reached by a guess, and frames may be missing");
    if (ruling.verdict == VERDICT_OUTERMOST)
        return end_at_outermost(attempt, frame, end);
    if (callee->planted == PLANTED_HOOK)
        return ending_set(end, END_NO_UNWIND_INFO,
                          "the stack is cut: a tracer has replaced a return address by 0x%" PRIx64,
                          frame->pc);
    explain(attempt, frame, ruling, end);
    if (end->reason == END_CORRUPT && ruling.is_of_link)
        end_at_lost_return(end, END_MISSING_REGISTER, frame->pc);
    judge_end_after(frame, end);
    end->refused = ruling_rejects_address(ruling) ? ruling.subject : 0;
    return false;
}
