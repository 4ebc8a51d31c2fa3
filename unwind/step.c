#include "unwind/step.h"

#include "unwind/follow.h"
#include "unwind/outermost.h"
#include "unwind/row_cache.h"
#include "unwind/signal.h"
#include "unwind/tables.h"

#include <inttypes.h>
#include <stdio.h>

static const struct row *find_row(struct attempt *attempt, const struct frame *frame,
                                  struct row *scratch, enum method *method)
{
    const struct row *row = attempt->rows ? row_cache_find(attempt->rows, frame, method) : NULL;
    if (row)
        return row;
    if (!tables_find_row(attempt, frame, scratch, method))
        return NULL;
    if (attempt->rows && !attempt->missed)
        row_cache_store(attempt->rows, frame, scratch, *method);
    return scratch;
}

/* After a call through a bad pointer nothing has run, so all is as the call left it. */
static bool follow_link(struct attempt *attempt, const struct position *callee,
                        struct position *caller)
{
    if (!callee->frame.exact || frame_in_known_code(attempt, &callee->frame))
        return false;
    struct row row;
    struct ending ignored;
    arch_entry_row(attempt->arch, &row);
    /* A wild return also lands here, and then the word on top of the stack is mere data. */
    if (!follow_row(attempt, callee, &row, METHOD_LINK, caller, &ignored) ||
        !frame_in_known_code(attempt, &caller->frame))
        return false;
    caller->frame.guess |= frame_may_be_code(attempt, &callee->frame);
    return true;
}

static bool follow_chain(struct attempt *attempt, const struct position *callee,
                         struct position *caller, struct ending *end)
{
    const struct arch *arch = attempt->arch;
    struct row row;
    struct ending chain_end = {.reason = END_NO_UNWIND_INFO};
    if (!arch->chain_row || !arch->chain_row(attempt, &callee->frame, &callee->registers, &row))
        return false;
    bool certain = arch->chain_is_mandatory && !callee->frame.exact;
    if (!follow_row(attempt, callee, &row, METHOD_CHAIN, caller, &chain_end)) {
        /* Where the register may be no frame pointer at all, its failure proves nothing. */
        if (certain)
            *end = chain_end;
        return false;
    }
    caller->frame.guess |= !certain;
    return certain || !callee->frame.module || frame_in_known_code(attempt, &caller->frame);
}

bool step_to_caller(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct ending *end)
{
    const struct frame *frame = &callee->frame;
    struct row scratch;
    enum method method;
    const struct row *row = find_row(attempt, frame, &scratch, &method);
    if (row) {
        if (follow_row(attempt, callee, row, method, caller, end))
            return true;
        if (attempt->missed || end->reason == END_OUTERMOST)
            return false;
    } else {
        ending_set(end, END_NO_UNWIND_INFO, "no unwind information for 0x%" PRIx64, frame->pc);
    }
    if (frame_starts_thread(attempt, frame))
        return end_at_outermost(attempt, frame, end);
    /* What a table led to is the truth about a damaged stack; weaker methods would only hide it. */
    if (attempt->missed || end->reason == END_CORRUPT || end->reason == END_UNREADABLE)
        return false;
    return follow_link(attempt, callee, caller) ||
           (!attempt->missed && follow_chain(attempt, callee, caller, end));
}

static bool find_boundary(struct attempt *attempt, const struct position *position,
                          struct boundary *boundary)
{
    enum method method;
    if (!attempt->view->is_process) {
        *boundary = (struct boundary){.kind = FRAME_EXCEPTION};
        return attempt->arch->find_trap && attempt->arch->find_trap(attempt, position, boundary);
    }
    /* Trampolines get no row in the cache. They come first, as some have a misleading table. */
    if ((attempt->rows && row_cache_find(attempt->rows, &position->frame, &method)) ||
        !signal_is_trampoline(attempt, &position->frame))
        return false;
    *boundary = (struct boundary){.kind = FRAME_SIGNAL};
    signal_cross(attempt, position, boundary);
    return true;
}

enum step step_from(struct attempt *attempt, const struct position *callee, struct position *caller,
                    struct boundary *boundary, struct ending *end)
{
    if (find_boundary(attempt, callee, boundary))
        return STEP_BOUNDARY;
    if (attempt->missed || !step_to_caller(attempt, callee, caller, end))
        return STEP_ENDED;
    if (!caller->frame.exact)
        return STEP_CALLER;
    /* A table says that this is a trampoline, though its code is none that we know. */
    bool is_process = attempt->view->is_process;
    *boundary = (struct boundary){.kind = is_process ? FRAME_SIGNAL : FRAME_EXCEPTION,
                                  .crossed = true,
                                  .interrupted = caller->registers};
    snprintf(boundary->cause.name, sizeof boundary->cause.name,
             is_process ? "signal" : "exception");
    snprintf(boundary->cause.message, sizeof boundary->cause.message, "handler called");
    return STEP_BOUNDARY;
}
