#include "unwind/scan.h"

#include "unwind/judge.h"
#include "unwind/signal.h"

enum { SCAN_WORDS = 256, JUDGED_LIMIT = 16 };

bool scan_for_caller(struct attempt *attempt, const struct position *callee,
                     struct position *caller)
{
    const struct arch *arch = attempt->arch;
    unsigned judged = 0;
    for (int64_t i = 0; callee->frame.has_sp && i < SCAN_WORDS && judged < JUDGED_LIMIT; i++) {
        int64_t offset = i * arch->word_size;
        uint64_t word;
        if (!attempt_load(attempt, callee->frame.sp + (uint64_t)offset, arch->word_size, &word) ||
            attempt->missed)
            return false;
        if (arch->strip_return)
            word = arch->strip_return(attempt, word);
        if (!attempt_has_code_at(attempt, word))
            continue;
        struct row row;
        row_init(&row, arch->sp, offset + arch->word_size + arch->cfa_bias, arch->pc);
        row.partial = true;
        row_set(&row, (struct rule){.kind = RULE_AT_REGISTER,
                                    .slot = arch->pc,
                                    .base = arch->sp,
                                    .offset = offset});
        struct ruling ruling = judge_row(attempt, callee, &row, METHOD_SCAN, BASIS_SEARCH, caller);
        judged += ruling.objection == OBJECTION_OTHER_CALL;
        /* A trampoline's address outlives its signal, and has no call to vouch for it. */
        if (ruling_gives_caller(ruling) && !signal_is_trampoline(attempt, &caller->frame))
            return true;
    }
    return false;
}
