#include "unwind/outermost.h"

#include "unwind/analysis/callers.h"
#include "unwind/analysis/pointers.h"
#include "unwind/analysis/returns.h"
#include "unwind/analysis/routine.h"
#include "unwind/analysis/starts.h"
#include "unwind/row_cache.h"
#include "unwind/runtime.h"
#include "unwind/scan.h"
#include "unwind/signal.h"
#include "unwind/tables/tables.h"

#include <string.h>

/* Without symbols: how far past the entry point its call to the C library may lie. */
enum { ENTRY_CODE_SIZE = 256, UNSEEN_ENTRY_CODE_SIZE = 96 };
/* How far past the end of clone() the child's call may lie, where its code has no symbol. */
enum { CHILD_CODE_SIZE = 16 };
/* Bytes from the child's call back to the system call that made it, and on to the one that ends it.
 */
enum { CLONE_DISTANCE = 64, EXIT_DISTANCE = 16 };
enum { WORDS_ABOVE = 64, PROLOGUE_BEGUN = 16 };

static const struct symbol *symbol_of(struct attempt *attempt, const struct frame *frame)
{
    return attempt_symbol(attempt, frame->module, frame_lookup_address(frame));
}

bool frame_starts_task(struct attempt *attempt, const struct frame *frame)
{
    const struct symbol *symbol = attempt->view->is_process ? NULL : symbol_of(attempt, frame);
    return is_landmark(symbol, BEGINS_TASK);
}

static uint64_t entry_point(const struct arch *arch, const struct module *module)
{
    return arch_wrap(arch, module->contents->entry + module->bias);
}

static bool is_reached_from_entry(struct attempt *attempt, const struct frame *frame)
{
    struct code code = code_around(attempt, frame);
    struct code_address entry = {entry_point(attempt->arch, frame->module), frame->isa};
    const bool *known = row_cache_recall(attempt, frame, ASKED_FROM_ENTRY, 0);
    if (known || !code_is_in_file(&code, entry.address))
        return known && *known;
    struct graph graph;
    bool is_reached = false;
    graph_init(&graph, &code, entry);
    graph_explore(&graph, NODE_LIMIT);
    for (const struct node *node = graph.nodes; node < graph.nodes + graph.count; node++)
        is_reached |= node->cost < COST_OF_PADDING &&
                      frame_lookup_address(frame) - node->address < node->size;
    graph_free(&graph);
    row_cache_remember(attempt, frame, ASKED_FROM_ENTRY, 0, &is_reached, sizeof is_reached);
    return is_reached;
}

/* The entry code runs on past its last call, into another function. It may also fall into a part
 * of its own, and a sweep takes data for calls, but then no call or padding lies before. */
static bool runs_into_function(struct code *code, const struct frame *frame, uint64_t entry)
{
    struct callers callers;
    uint64_t function;
    if (!tables_function_start(code->attempt, frame, &function))
        function = callers_find(code, frame, &callers) ? callers.entry.at.address : entry;
    if (function <= entry)
        return false;
    struct graph graph;
    graph_init(&graph, code, (struct code_address){entry, frame->isa});
    graph_explore(&graph, ENTRY_CODE_SIZE);
    uint32_t start = graph_find(&graph, function);
    const struct node *before = start == NO_NODE ? NULL : &graph.nodes[graph.nodes[start].parent];
    bool can_begin = code->attempt->arch->link == NO_SLOT ||
                     (before && (before->flow != FLOW_NEXT || before->is_padding));
    graph_free(&graph);
    return can_begin;
}

/* For a frame without a symbol. */
static bool is_in_entry_code(struct attempt *attempt, const struct frame *frame)
{
    struct code code = code_around(attempt, frame);
    uint64_t entry = entry_point(attempt->arch, frame->module), start;
    bool is_at_hand = code_is_in_file(&code, entry);
    uint64_t reach = frame->exact ? 0 : is_at_hand ? ENTRY_CODE_SIZE : UNSEEN_ENTRY_CODE_SIZE;
    if (frame->module->contents->entry == 0 || frame->pc - entry > reach)
        return false;
    if (frame->exact || !is_at_hand)
        return true;
    if (tables_function_start(attempt, frame, &start) && start <= entry)
        return true;
    return !attempt->missed && is_reached_from_entry(attempt, frame) &&
           !runs_into_function(&code, frame, entry);
}

bool frame_starts_thread(struct attempt *attempt, const struct frame *frame)
{
    if (!frame->module)
        return false;
    uint64_t entry = frame->module->contents->entry;
    const struct symbol *symbol = symbol_of(attempt, frame);
    if (frame_starts_task(attempt, frame))
        return true;
    /* A thread that is stopped inside clone() is more likely the parent. */
    if (symbol)
        return symbol->address == entry || (!frame->exact && is_landmark(symbol, BEGINS_THREAD));
    symbol = frame->exact ? NULL
                          : attempt_symbol(attempt, frame->module, frame->pc - CHILD_CODE_SIZE - 1);
    if (is_landmark(symbol, BEGINS_THREAD))
        return true;
    return is_in_entry_code(attempt, frame);
}

bool frame_is_cloned(struct attempt *attempt, const struct frame *frame)
{
    struct code code = code_around(attempt, frame);
    struct operation call;
    if (!attempt->view->is_process || frame->exact || !code_is_in_file(&code, frame->pc) ||
        !analysis_call_before(attempt, frame, &call) || call.main.flow != FLOW_CALL_INDIRECT)
        return false;
    uint8_t alignment = attempt->arch->decoder->alignment;
    bool exits = false, has_forked = false;
    for (uint64_t at = frame->pc; !exits && at < frame->pc + EXIT_DISTANCE; at += call.size) {
        exits = signal_is_system_call(attempt, frame, at);
        code_decode(&code, (struct code_address){at, frame->isa}, 0, &call);
        if (!exits && call.main.flow != FLOW_NEXT)
            return false;
    }
    for (uint64_t back = alignment; exits && back <= CLONE_DISTANCE; back += alignment)
        has_forked |= signal_is_system_call(attempt, frame, frame->pc - back);
    return has_forked;
}

bool frame_is_newborn(struct attempt *attempt, const struct position *position)
{
    const struct frame *frame = &position->frame;
    uint64_t result;
    if (!attempt->view->is_process || !frame->exact || !frame->module)
        return false;
    struct code code = code_around(attempt, frame);
    return code_is_in_file(&code, frame->pc - 4) &&
           (signal_is_system_call(attempt, frame, frame->pc - 2) ||
            signal_is_system_call(attempt, frame, frame->pc - 4)) &&
           registers_get(attempt, &position->registers, attempt->arch->signals->result_slot,
                         &result) &&
           result == 0 && is_landmark(symbol_of(attempt, frame), BEGINS_THREAD);
}

bool frame_is_entered_by_jump(struct attempt *attempt, const struct frame *frame)
{
    const struct symbol *symbol = symbol_of(attempt, frame);
    if (is_landmark(symbol, JUMPED_TO) ||
        (attempt->arch->chain_is_mandatory && is_landmark(symbol, JUMPED_TO_CHAINED)))
        return true;
    return frame->module && is_reached_from_entry(attempt, frame) &&
           !routine_is_called(attempt, frame);
}

/* Damage leaves the older frames where they were, and a stack's top has none above it. */
static bool has_frames_above(struct attempt *attempt, const struct frame *caller)
{
    const struct arch *arch = attempt->arch;
    const struct address_range *stack = attempt->view->task_stack;
    uint64_t word, count = WORDS_ABOVE;
    if (stack && caller->sp >= stack->start && caller->sp <= stack->end &&
        stack->end - caller->sp < count * arch->word_size)
        count = (stack->end - caller->sp) / arch->word_size;
    for (uint64_t i = 0; i < count && !attempt->missed && scan_word(attempt, caller->sp, i, &word);
         i++) {
        struct code_address at = arch_code_address(arch, word + arch->return_offset);
        struct frame older = {.pc = at.address, .isa = at.isa};
        older.module = attempt_module(attempt, at.address - 1);
        if (module_has_code_at(arch, older.module, at.address - 1) &&
            analysis_is_return_site(attempt, &older))
            return true;
    }
    return false;
}

/* A function that nothing calls and that never returns has no use for a caller. On a bare machine
 * any function may be a task's, if it can have been started by a pointer at the top of a stack. */
static bool is_task_body(struct attempt *attempt, const struct frame *frame,
                         const struct frame *caller)
{
    if (routine_leaving_from_start(attempt, frame) == LEAVES_NEVER &&
        !routine_is_called(attempt, frame))
        return !attempt->view->is_process || !has_frames_above(attempt, caller);
    if (attempt->view->is_process || !caller->has_sp || attempt->missed)
        return false;
    struct frame start = frame_stopped_at(frame, 0);
    return (!routine_is_called(attempt, frame) ||
            (routine_start(attempt, frame, &start.pc) && pointer_exists_to(attempt, &start))) &&
           !has_frames_above(attempt, caller);
}

bool frame_may_return_to_zero(struct attempt *attempt, const struct frame *frame,
                              const struct frame *caller)
{
    return frame_starts_thread(attempt, frame) || frame_is_entered_by_jump(attempt, frame) ||
           is_task_body(attempt, frame, caller);
}

bool frame_was_returned_into(struct attempt *attempt, const struct frame *frame,
                             const struct frame *caller)
{
    uint64_t start;
    return !attempt->view->is_process && frame->module && routine_start(attempt, frame, &start) &&
           start == caller->pc && is_task_body(attempt, frame, caller);
}

bool frame_ends_back_chain(struct attempt *attempt, const struct frame *frame)
{
    const struct arch *arch = attempt->arch;
    uint64_t back;
    return !attempt->view->is_process && arch->chain_is_mandatory && !arch->windows &&
           !frame->exact && frame->has_sp && frame->module &&
           attempt_load(attempt, frame->sp, arch->word_size, &back) && back == 0 &&
           !routine_is_called(attempt, frame);
}

bool frame_may_begin_coroutine(struct attempt *attempt, const struct frame *frame,
                               const struct frame *caller)
{
    const struct symbol *symbol = symbol_of(attempt, frame);
    struct code code = code_around(attempt, frame);
    /* Without the code, neither calls nor return addresses can be seen. */
    return code_is_in_file(&code, frame_lookup_address(frame)) && caller->has_sp &&
           !(symbol && strcmp(symbol->name, "main") == 0) && !routine_is_called(attempt, frame) &&
           !has_frames_above(attempt, caller);
}

static bool makes_frame(struct attempt *attempt, const struct frame *start)
{
    struct frame further = frame_stopped_at(start, start->pc + PROLOGUE_BEGUN);
    struct code code = code_around(attempt, start);
    struct prologue_search search = prologues_before(&code, &further);
    struct entry prologue;
    return prologues_next(&search, &prologue) && prologue.at.address >= start->pc;
}

static bool calls_at_once(struct attempt *attempt, const struct frame *start)
{
    struct code code = code_around(attempt, start);
    struct operation next;
    for (uint64_t at = start->pc; at < start->pc + PROLOGUE_BEGUN; at += next.size) {
        code_decode(&code, (struct code_address){at, start->isa}, 0, &next);
        if (next.main.flow != FLOW_NEXT && !next.main.conditional)
            return flow_is_call(next.main.flow);
    }
    return false;
}

bool frame_ends_thread(struct attempt *attempt, const struct frame *callee,
                       const struct frame *planted)
{
    struct frame there = frame_stopped_at(planted, planted->pc);
    struct row row;
    enum method ignored;
    /* The program's entry is never returned to, and a process's stack has a pointer to it. */
    const struct module *module = planted->module;
    if (module_file_address(attempt->arch, module, there.pc) == module->contents->entry)
        return false;
    const struct symbol *symbol = symbol_of(attempt, &there);
    if (is_landmark(symbol, FINISHES_THREAD) || frame_starts_task(attempt, &there) ||
        (routine_takes_context(attempt, &there) && !routine_is_called_at(attempt, &there)) ||
        (tables_find_row(attempt, &there, &row, &ignored) && row_is_outermost(&row)) ||
        runtime_role_of(attempt, &there, &(uint8_t){0}) == ROLE_ROOT)
        return true;
    /* A routine that is only ever returned to, and from which there is no way on. One that
     * is an ordinary function may be a stray pointer all the same. */
    enum leaving leaving = routine_leaving(attempt, &there);
    bool never_returns = leaving >= LEAVES_ELSEWHERE;
    bool is_frameless = (leaving == LEAVES_NEVER || calls_at_once(attempt, &there)) &&
                        !makes_frame(attempt, &there);
    if (never_returns && !routine_is_called_at(attempt, &there) &&
        !routine_is_called(attempt, callee) &&
        (is_frameless || !has_frames_above(attempt, planted)))
        return true;
    uint64_t start;
    return !attempt->view->is_process &&
           (never_returns || (routine_start(attempt, &there, &start) && start == there.pc)) &&
           is_task_body(attempt, callee, planted);
}

bool end_at_outermost(struct attempt *attempt, const struct frame *frame, struct ending *end)
{
    const struct symbol *symbol = symbol_of(attempt, frame);
    return ending_set(end, END_OUTERMOST, "reached %s",
                      symbol ? symbol->name : "the start of the thread");
}
