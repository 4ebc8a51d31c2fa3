/* The one judge. A method only proposes a caller, a boundary or an end, and says what its proposal
 * rests on. Here it is weighed, and here alone is a frame marked as a guess. */
#ifndef UNWIND_JUDGE_H
#define UNWIND_JUDGE_H

#include "unwind/analysis/returns.h"
#include "unwind/boundary.h"

/* What a proposal rests on, from the weakest. */
enum basis {
    BASIS_SEARCH,    /* nothing but the call before the address, which must therefore be seen */
    BASIS_WEAK,      /* a path that may not exist, or a register that may be no frame pointer */
    BASIS_PLAUSIBLE, /* enough if the call is known to lead to the callee */
    BASIS_LIKELY,    /* a path past calls, or from a supposed start: enough unless refuted */
    BASIS_SURE,      /* a table, the ABI or a certain path: if it fails, the stack is at fault */
};

enum verdict {
    VERDICT_REFUTED,
    VERDICT_GUESS,
    VERDICT_CONFIRMED,
    VERDICT_OUTERMOST, /* there is no caller, and there is evidence of that */
};

/* Why a proposal was refuted. */
enum objection {
    OBJECTION_NONE, /* nothing was proposed */
    /* We fail to read a stack that may well be sound. */
    OBJECTION_INVALID_RULES,
    OBJECTION_UNKNOWN_REGISTER,
    OBJECTION_LOST_RETURN, /* the function has not kept it */
    OBJECTION_OTHER_STACK, /* the caller is on one that was not found */
    OBJECTION_UNSEEN_CALL,
    OBJECTION_UNREADABLE,
    /* The rest are about the address that was found. */
    OBJECTION_UNCOVERED,     /* no file has it, and it cannot be read */
    OBJECTION_UNPROVEN_ROOT, /* a task may have begun so, and damage may have left it */
    /* On a sure basis, these are evidence of damage. */
    OBJECTION_ZERO,
    OBJECTION_NOT_CODE,
    OBJECTION_NO_CALL,
    OBJECTION_OTHER_CALL,
    OBJECTION_WRONG_WAY,
};

struct ruling {
    uint8_t verdict, basis, objection;
    uint8_t fit;      /* enum call_fit */
    bool is_of_link;  /* the address that is rejected came from a register, not from the stack */
    uint64_t subject; /* the address or the register's slot that the objection is about */
};

/* Follows `row` from the callee, and weighs where it leads. Unless that is refuted or is the end,
 * `caller` is then fit to be shown. After an objection to the address, it holds that address. */
struct ruling judge_row(struct attempt *attempt, const struct position *callee,
                        const struct row *row, enum method method, enum basis basis,
                        struct position *caller);

/* Makes `interrupted` of what a boundary that was crossed has found. False, with the reason in the
 * boundary, if that is refuted. */
bool judge_boundary(struct attempt *attempt, const struct position *handler,
                    struct boundary *boundary, struct position *interrupted);

/* Says why the stack ends at `callee`, after a ruling that gave no caller. Gives false. */
bool judge_end(struct attempt *attempt, const struct position *callee, struct ruling ruling,
               struct ending *end);

/* Damage has ended the stack after `last`. If that came from the stack as well, and its call might
 * have led anywhere, nothing shows that the damage does not begin with it. */
void judge_in_hindsight(struct attempt *attempt, const struct frame *callee, struct frame *last);

/* For doubt that arises after a walk, about what it read: marks `frames` from `first` on. */
void judge_doubt(struct frame *frames, size_t count, size_t first);

/* What a guessed frame leads to tells nothing against the stack. */
void judge_end_after(const struct frame *last, struct ending *end);

/* Doubt passes on to all that rests on it. */
static inline void judge_mark(const struct position *callee, enum verdict verdict,
                              struct position *caller)
{
    caller->frame.guess = callee->frame.guess || verdict == VERDICT_GUESS;
    caller->is_beyond_gap = callee->is_beyond_gap || callee->planted == PLANTED_HOOK;
}

static inline bool ruling_gives_caller(struct ruling ruling)
{
    return ruling.verdict == VERDICT_GUESS || ruling.verdict == VERDICT_CONFIRMED;
}

static inline bool ruling_rejects_address(struct ruling ruling)
{
    return ruling.objection >= OBJECTION_UNCOVERED;
}

#endif
