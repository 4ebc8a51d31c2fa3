#include "unwind/follow.h"

#include "unwind/evaluate.h"

#include <inttypes.h>

bool end_at_failed_read(const struct attempt *attempt, const struct frame *frame,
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

/* Fills in the pc, stack pointer and module of a frame whose other fields and registers are set.
 * `likely` may be NULL. */
static void settle(struct attempt *attempt, struct position *position, uint64_t pointer,
                   const struct module *likely)
{
    const struct arch *arch = attempt->arch;
    struct frame *frame = &position->frame;
    struct code_address code = arch_code_address(arch, pointer);
    frame->magic = arch->is_magic_address && arch->is_magic_address(pointer);
    frame->pc = frame->magic ? pointer : code.address;
    frame->isa = frame->exact && arch->stopped_isa && !code.isa
                     ? arch->stopped_isa(attempt, &position->registers)
                     : code.isa;
    position->planted = PLANTED_NOTHING;
    position->is_beyond_gap = false;
    frame->has_sp = registers_get(attempt, &position->registers, arch->sp, &frame->sp);
    registers_set(&position->registers, arch->pc, frame->pc);

    uint64_t address = frame_lookup_address(frame);
    if (frame->magic || frame_returns_to_zero(arch, frame))
        frame->module = NULL;
    else if (module_has_code_at(arch, likely, address))
        frame->module = likely;
    else
        frame->module = attempt_module(attempt, address);
}

bool follow_stopped(struct attempt *attempt, enum method method, struct position *position,
                    struct ending *end)
{
    uint64_t pc;
    position->frame = (struct frame){.method = (uint8_t)method, .exact = true};
    if (!registers_get(attempt, &position->registers, attempt->arch->pc, &pc))
        return end_at_failed_read(attempt, &position->frame, end);
    settle(attempt, position, pc, NULL);
    return true;
}

bool frame_in_known_code(const struct attempt *attempt, const struct frame *frame)
{
    return module_has_code_at(attempt->arch, frame->module, frame_lookup_address(frame));
}

bool frame_may_be_code(struct attempt *attempt, const struct frame *frame)
{
    uint8_t byte;
    if (frame->module)
        return frame_in_known_code(attempt, frame);
    return !attempt->missed && attempt_read(attempt, frame->pc, &byte, 1, MEMORY_OTHER);
}

bool follow_row(struct attempt *attempt, const struct position *callee, const struct row *row,
                enum method method, struct position *caller)
{
    const struct arch *arch = attempt->arch;
    const struct module *module = callee->frame.module;
    uint64_t pointer;
    if (!row_evaluate(attempt, row, module ? module->bias : 0, &callee->registers,
                      &caller->registers, &pointer))
        return false;
    if (arch->strip_return)
        pointer = arch->strip_return(attempt, pointer);
    caller->frame = (struct frame){.method = (uint8_t)method, .exact = row->interrupted};
    settle(attempt, caller, pointer + (row->interrupted ? 0 : arch->return_offset), module);
    return true;
}
