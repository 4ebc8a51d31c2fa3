#include "unwind/analysis/returns.h"

#include "unwind/analysis/routine.h"
#include "unwind/analysis/starts.h"
#include "unwind/follow.h"
#include "unwind/row_cache.h"
#include "unwind/signal.h"
#include "unwind/tables/tables.h"

#include <string.h>

enum { FOLLOWED_LIMIT = 8192, LARGEST_THUNK = 24, LARGEST_GAP = 4096 };

bool analysis_call_before(struct attempt *attempt, const struct frame *frame,
                          struct operation *call)
{
    struct code code = code_around(attempt, frame);
    return !frame->magic &&
           code_call_before(&code, (struct code_address){frame->pc, frame->isa}, call);
}

bool analysis_is_return_site(struct attempt *attempt, const struct frame *frame)
{
    struct operation call;
    return frame->magic || analysis_call_before(attempt, frame, &call) ||
           signal_is_trampoline(attempt, frame);
}

/* The callee, as far as it is known: from its start, or else its pc alone. */
struct goal {
    const struct frame *frame;
    bool has_start;
    uint64_t first, last;
};

static struct goal goal_of(struct attempt *attempt, const struct frame *callee)
{
    struct goal goal = {.frame = callee, .last = frame_lookup_address(callee)};
    goal.has_start = routine_start(attempt, callee, &goal.first);
    if (!goal.has_start)
        goal.first = goal.last;
    return goal;
}

/* Gives the end of the last instruction below the goal that a path leads to, or 0. */
static bool reaches(const struct graph *graph, const struct goal *goal, uint64_t *nearest)
{
    *nearest = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        uint64_t end = node->address + node->size;
        if (node->cost == NO_NODE || node->address > goal->last)
            continue;
        if (end > goal->first)
            return true;
        *nearest = end > *nearest ? end : *nearest;
    }
    return false;
}

/* Veneers and retpolines jump by means of a return, or of a call of their own body. */
static bool is_thunk(const struct graph *graph, const struct frame *entry)
{
    bool returns = false;
    for (uint32_t i = 0; graph->count <= LARGEST_THUNK && i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        struct operation call;
        returns |= node->flow == FLOW_RETURN;
        if (node->flow != FLOW_CALL)
            continue;
        code_decode(graph->code, (struct code_address){node->address, node->isa}, 0, &call);
        if (call.main.target - node->address < LARGEST_THUNK)
            return true;
    }
    return returns && routine_leaving(graph->code->attempt, entry) != LEAVES_AS_FUNCTION;
}

static bool has_prologue(struct attempt *attempt, const struct frame *frame, uint64_t lowest)
{
    struct code code = code_around(attempt, frame);
    struct prologue_search search = prologues_before(&code, frame);
    struct entry entry;
    struct row row;
    while (prologues_next(&search, &entry) && entry.at.address >= lowest) {
        if (entry_analyse(&code, frame, &entry, &row) >= REACH_ASSUMED &&
            !row_leaves_link_in_place(&row))
            return true;
    }
    return false;
}

/* No jump leads to a landing pad. So one may own a function's cold part, and code of no known
 * function that lies close behind what was reached, with no prologue between. */
static bool may_follow_landing_pad(struct attempt *attempt, const struct frame *entry,
                                   const struct goal *goal, uint64_t nearest)
{
    uint64_t known;
    if (!goal->has_start)
        return goal->last - nearest < LARGEST_GAP && frame_may_be_code(attempt, goal->frame) &&
               !routine_start(attempt, entry, &known) &&
               !has_prologue(attempt, goal->frame, nearest);
    struct frame start = frame_stopped_at(goal->frame, goal->first);
    struct row row;
    enum method ignored;
    if (tables_find_row(attempt, &start, &row, &ignored) && ignored == METHOD_CFI)
        return !row_is_at_entry(attempt->arch, &row);
    const struct symbol *symbol = attempt_symbol(attempt, start.module, start.pc);
    return symbol && strstr(symbol->name, ".cold");
}

/* Whether tail calls can lead from the entry to the goal. */
static enum call_fit follow_call(struct attempt *attempt, const struct frame *entry,
                                 bool from_target, const struct goal *goal)
{
    struct code code = code_around(attempt, entry);
    struct graph graph;
    uint64_t nearest;
    code.from_target = from_target;
    graph_init(&graph, &code, (struct code_address){entry->pc, entry->isa});
    bool is_closed = graph_explore(&graph, FOLLOWED_LIMIT) && !graph.is_open;
    enum call_fit fit = CALL_ELSEWHERE;
    if (reaches(&graph, goal, &nearest))
        fit = CALL_FITS;
    else if (attempt->missed || !is_closed || is_thunk(&graph, entry) ||
             may_follow_landing_pad(attempt, entry, goal, nearest))
        fit = CALL_ONWARD;
    graph_free(&graph);
    return fit;
}

static bool is_stub_of(struct attempt *attempt, const struct frame *entry,
                       const struct frame *callee)
{
    const struct symbol *stub = attempt_symbol(attempt, entry->module, entry->pc);
    const struct symbol *own =
        attempt_symbol(attempt, callee->module, frame_lookup_address(callee));
    size_t length = stub && own && stub->is_stub ? strcspn(stub->name, "@") : 0;
    return length && strncmp(stub->name, own->name, length) == 0 && own->name[length] == '\0';
}

static bool is_known_start(struct attempt *attempt, const struct frame *frame)
{
    struct frame there = frame_stopped_at(frame, frame->pc);
    uint64_t start;
    return routine_start(attempt, &there, &start) && start == frame->pc;
}

/* A pointer to a function seems to follow a call if the function before it ends with one. After a
 * call that returns, no code counts on the link register. */
static bool begins_function(struct attempt *attempt, const struct frame *frame)
{
    struct frame there = frame_stopped_at(frame, frame->pc);
    uint64_t start;
    if (routine_start(attempt, &there, &start))
        return start == frame->pc;
    return attempt->arch->link != NO_SLOT && !attempt->missed &&
           routine_leaving(attempt, &there) == LEAVES_AS_FUNCTION;
}

static bool may_return(struct attempt *attempt, const struct frame *frame)
{
    enum leaving leaving = routine_leaving_from_start(attempt, frame);
    return leaving >= LEAVES_AS_FUNCTION && leaving <= LEAVES_FRAME;
}

static enum call_fit find_fit(struct attempt *attempt, const struct frame *callee,
                              const struct frame *caller, bool from_target)
{
    struct code code = code_around(attempt, caller);
    struct operation call;
    uint8_t byte;
    code.from_target = from_target;
    if (!code_call_before(&code, (struct code_address){caller->pc, caller->isa}, &call))
        return frame_in_known_code(attempt, caller) &&
                       !attempt_read_code(attempt, caller->pc - 1, &byte, 1)
                   ? CALL_UNSEEN
                   : CALL_ABSENT;
    uint64_t target = arch_wrap(attempt->arch, call.main.target);
    /* Only a symbol's end shows that the callee does not return past its last call. */
    if (call.main.flow == FLOW_CALL_INDIRECT)
        return is_known_start(attempt, caller) &&
                       attempt_symbol(attempt, callee->module, frame_lookup_address(callee)) &&
                       may_return(attempt, callee)
                   ? CALL_UNLIKELY
                   : CALL_FITS;
    if (target == callee->pc)
        return CALL_FITS;
    struct goal goal = goal_of(attempt, callee);
    if (attempt->missed || (target >= goal.first && target <= goal.last))
        return CALL_FITS;
    struct frame entry = {.pc = target, .isa = call.main.target_isa, .exact = true};
    entry.module = module_has_code_at(attempt->arch, caller->module, target)
                       ? caller->module
                       : attempt_module(attempt, target);
    /* Firmware calls into ROMs that we may not read. */
    if (!frame_may_be_code(attempt, &entry))
        return caller->module && !attempt->view->is_process ? CALL_ONWARD : CALL_ELSEWHERE;
    enum call_fit fit = follow_call(attempt, &entry, from_target, &goal);
    return fit == CALL_ONWARD && begins_function(attempt, caller) && may_return(attempt, callee) &&
                   !is_stub_of(attempt, &entry, callee)
               ? CALL_UNLIKELY
               : fit;
}

enum call_fit analysis_judge_call(struct attempt *attempt, const struct frame *callee,
                                  const struct frame *caller)
{
    uint64_t site = caller->pc | caller->isa;
    const uint8_t *known = row_cache_recall(attempt, callee, ASKED_CALL_FIT, site);
    if (known)
        return *known;
    uint8_t fit = caller->magic ? CALL_ABSENT : (uint8_t)find_fit(attempt, callee, caller, false);
    /* A kernel may yet patch a call in. */
    if (caller->module && fit != CALL_ABSENT)
        row_cache_remember(attempt, callee, ASKED_CALL_FIT, site, &fit, sizeof fit);
    return fit;
}

bool analysis_is_patched(struct attempt *attempt, const struct frame *callee,
                         const struct frame *caller)
{
    struct code code = code_around(attempt, caller);
    if (attempt->missed || !code_is_in_file(&code, caller->pc - 1))
        return false;
    enum call_fit fit = find_fit(attempt, callee, caller, true);
    return fit == CALL_ONWARD || fit == CALL_FITS;
}

bool analysis_call_is_proof(struct attempt *attempt, const struct frame *callee,
                            const struct frame *caller)
{
    struct operation call;
    if (!analysis_call_before(attempt, caller, &call) || call.main.flow != FLOW_CALL)
        return false;
    struct frame entry = frame_stopped_at(caller, call.main.target);
    return analysis_judge_call(attempt, callee, caller) == CALL_FITS ||
           is_stub_of(attempt, &entry, callee);
}
