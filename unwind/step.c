#include "unwind/step.h"

#include "unwind/evaluate.h"
#include "unwind/outermost.h"
#include "unwind/row_cache.h"
#include "unwind/tables.h"

#include <inttypes.h>

static bool end_at_failed_read(const struct attempt *attempt, const struct frame *frame,
                               struct ending *end)
{
    if (attempt->missed)
        return false;
    if (attempt->failure == FAILED_MEMORY)
        return ending_set(end, END_UNREADABLE, "cannot read memory at 0x%" PRIx64,
                          attempt->failed_address);
    if (attempt->failure == FAILED_REGISTER)
        return ending_set(end, END_MISSING_REGISTER, "the value of %s is not known",
                          attempt->failed_slot < attempt->arch->register_count
                              ? attempt->arch->registers[attempt->failed_slot].name
                              : "a register that the unwind table uses");
    return ending_set(end, END_NO_UNWIND_INFO, "the unwind rules for 0x%" PRIx64 " are invalid",
                      frame->pc);
}

/* Fills in what follows from a position's pc and registers. */
static void settle(struct attempt *attempt, struct position *position, uint64_t pointer,
                   const struct module *likely)
{
    const struct arch *arch = attempt->arch;
    struct frame *frame = &position->frame;
    struct code_address code = arch_code_address(arch, pointer);
    frame->pc = code.address;
    frame->isa = frame->exact && arch->stopped_isa
                     ? arch->stopped_isa(attempt, &position->registers)
                     : code.isa;
    frame->has_sp = registers_get(attempt, &position->registers, arch->sp, &frame->sp);
    registers_set(&position->registers, arch->pc, frame->pc);

    uint64_t address = frame_lookup_address(frame);
    bool in_likely = likely && address >= likely->start && address < likely->end;
    frame->module = in_likely ? likely : attempt_module(attempt, address);
}

bool step_begin(struct attempt *attempt, struct position *position, struct ending *end)
{
    uint64_t pc;
    position->frame = (struct frame){.method = METHOD_REGISTERS, .exact = true};
    if (!registers_get(attempt, &position->registers, attempt->arch->pc, &pc))
        return end_at_failed_read(attempt, &position->frame, end);
    settle(attempt, position, pc, NULL);
    return true;
}

static bool in_known_code(const struct attempt *attempt, const struct frame *frame)
{
    return module_has_code_at(attempt->arch, frame->module, frame_lookup_address(frame));
}

/* Code that no module claims, such as a JIT's, can at least be read. */
static bool may_be_code(struct attempt *attempt, const struct frame *frame)
{
    uint8_t byte;
    if (frame->module)
        return in_known_code(attempt, frame);
    return !attempt->missed && attempt_read(attempt, frame->pc, &byte, 1, MEMORY_OTHER);
}

static bool follow_row(struct attempt *attempt, const struct position *callee,
                       const struct row *row, enum method method, struct position *caller,
                       struct ending *end)
{
    const struct frame *frame = &callee->frame;
    const struct rule *return_rule = row_find(row, row->return_slot);
    if (return_rule && return_rule->kind == RULE_UNDEFINED)
        return end_at_outermost(attempt, frame, end);
    uint64_t pointer;
    if (!row_evaluate(attempt, row, frame->module ? frame->module->bias : 0, &callee->registers,
                      &caller->registers, &pointer))
        return end_at_failed_read(attempt, frame, end);
    if (attempt->arch->strip_return)
        pointer = attempt->arch->strip_return(attempt, pointer);
    if (pointer == 0 && !row->interrupted) {
        if (frame_may_return_to_zero(attempt, frame))
            return end_at_outermost(attempt, frame, end);
        return ending_set(end, END_CORRUPT, "the return address is 0; the stack is damaged");
    }

    caller->frame =
        (struct frame){.method = (uint8_t)method, .exact = row->interrupted, .guess = frame->guess};
    settle(attempt, caller, pointer, frame->module);
    if (!caller->frame.exact && !may_be_code(attempt, &caller->frame))
        return ending_set(end, END_CORRUPT,
                          "the return address 0x%" PRIx64 " is not in code; the stack is damaged",
                          pointer);
    return true;
}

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
    if (!callee->frame.exact || in_known_code(attempt, &callee->frame))
        return false;
    struct row row;
    struct ending ignored;
    arch_entry_row(attempt->arch, &row);
    /* A wild return also lands here, and then the word on top of the stack is mere data. */
    if (!follow_row(attempt, callee, &row, METHOD_LINK, caller, &ignored) ||
        !in_known_code(attempt, &caller->frame))
        return false;
    caller->frame.guess |= may_be_code(attempt, &callee->frame);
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
    return certain || !callee->frame.module || in_known_code(attempt, &caller->frame);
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
