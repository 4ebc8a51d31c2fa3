#include "unwind/precedent.h"

#include "unwind/evaluate.h"
#include "unwind/judge.h"
#include "unwind/row_cache.h"

/* A place's first precedent, with its row. Later ones are kept by their return address. */
struct precedent {
    uint64_t pointer;
    struct frame caller;
    struct row row;
};

void precedent_set(struct attempt *attempt, const struct frame *callee, const struct row *row,
                   const struct frame *caller)
{
    /* The judge may have accepted it for what the target holds, or for what else the code is. */
    if (!attempt->rows || !caller->module || row_find(row, attempt->arch->sp) ||
        analysis_judge_call(attempt, callee, caller) < CALL_ONWARD)
        return;
    struct precedent first;
    first.pointer = (caller->pc | caller->isa) - attempt->arch->return_offset;
    first.caller = *caller;
    row_copy(&first.row, row);
    if (row_cache_recall(attempt, callee, ASKED_PRECEDENT, 0))
        row_cache_remember(attempt, callee, ASKED_LATER_PRECEDENT, first.pointer, caller,
                           sizeof *caller);
    else
        row_cache_remember(attempt, callee, ASKED_PRECEDENT, 0, &first,
                           offsetof(struct precedent, row) + row_size(row));
}

bool precedent_follow(struct attempt *attempt, const struct position *callee,
                      struct position *caller)
{
    const struct arch *arch = attempt->arch;
    const struct frame *frame = &callee->frame;
    const struct precedent *first = row_cache_recall(attempt, frame, ASKED_PRECEDENT, 0);
    uint64_t pointer;
    if (!first || !row_evaluate(attempt, &first->row, frame->module->bias, &callee->registers,
                                &caller->registers, &pointer))
        return false;
    if (arch->strip_return)
        pointer = arch->strip_return(attempt, pointer);
    const struct frame *confirmed =
        pointer == first->pointer
            ? &first->caller
            : row_cache_recall(attempt, frame, ASKED_LATER_PRECEDENT, pointer);
    uint64_t sp = caller->registers.values[arch->sp];
    if (!confirmed || sp <= frame->sp || !frame->has_sp || attempt->missed)
        return false;
    caller->frame = *confirmed;
    caller->frame.sp = sp;
    caller->planted = PLANTED_NOTHING;
    registers_set(&caller->registers, arch->pc, confirmed->pc);
    judge_mark(callee, VERDICT_CONFIRMED, caller);
    return true;
}
