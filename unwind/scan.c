#include "unwind/scan.h"

#include "unwind/faults.h"
#include "unwind/judge.h"
#include "unwind/signal.h"

enum { SCAN_WORDS = 256, JUDGED_LIMIT = 16 };

/* Firmware's first stack lies at the end of RAM as a rule, and a read beyond may hang a bus. */
static bool leaves_first_stack(struct attempt *attempt, uint64_t sp, uint64_t address)
{
    enum { FINEST_END = 1024 };
    const struct fault_model *model = attempt->arch->faults;
    uint64_t top;
    if (address % FINEST_END != 0 || attempt->view->is_process || !model ||
        !model->find_first_stack)
        return false;
    return model->find_first_stack(attempt, &top) ? sp <= top && top <= address : attempt->missed;
}

bool scan_word(struct attempt *attempt, uint64_t sp, uint64_t index, uint64_t *word)
{
    uint64_t address = sp + index * attempt->arch->word_size;
    return !leaves_first_stack(attempt, sp, address) &&
           attempt_load(attempt, address, attempt->arch->word_size, word);
}

bool scan_for_caller(struct attempt *attempt, const struct position *callee,
                     struct position *caller)
{
    const struct arch *arch = attempt->arch;
    unsigned judged = 0;
    for (int64_t i = 0; callee->frame.has_sp && i < SCAN_WORDS && judged < JUDGED_LIMIT; i++) {
        int64_t offset = i * arch->word_size;
        uint64_t word;
        if (!scan_word(attempt, callee->frame.sp, (uint64_t)i, &word) || attempt->missed)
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
