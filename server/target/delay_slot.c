#include "server/target/delay_slot.h"

#include "server/target/stacks.h"
#include "unwind/analysis/instruction.h"
#include "unwind/attempt.h"

static bool has_delay_slot(const struct arch *arch, struct span code)
{
    struct instruction instruction;
    instruction_decode(arch, code, 0, 0, &instruction);
    return instruction.delay != DELAY_NONE;
}

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error)
{
    const struct arch *arch = stub->arch;
    enum reading reading = READ_ABSENT;
    if (arch->delay_slot)
        reading = stub_read_register(stub, thread, arch->pc, &origin->pc, error);
    origin->known = reading == READ_OK;
    return reading != READ_FAILED;
}

bool step_check(struct step_origin *origin, struct stub *stub, int64_t thread, bool *unfinished,
                struct error *error)
{
    const struct arch *arch = stub->arch;
    *unfinished = false;
    if (!origin->known)
        return true;
    origin->known = false;
    uint64_t pc;
    uint8_t code[LOOKAHEAD];
    enum reading reading = stub_read_register(stub, thread, arch->pc, &pc, error);
    if (reading != READ_OK || pc != origin->pc + arch->delay_slot)
        return reading != READ_FAILED;
    if ((reading = stub_read(stub, origin->pc, code, arch->delay_slot, error)) != READ_OK)
        return reading != READ_FAILED;
    *unfinished = has_delay_slot(
        arch, (struct span){.bytes = code, .size = arch->delay_slot, .address = origin->pc});
    return true;
}

static bool is_fault(const char *signal)
{
    return signal && word_list_has("SIGSEGV SIGBUS SIGILL SIGFPE", signal);
}

bool delay_slot_faulted(const struct stacks *stacks, const struct thread_stack *stack, size_t index)
{
    const struct frame *frame = &stack->frames[index];
    if (!stacks->arch->delay_slot || !frame->exact || !frame->module)
        return false;
    if (index == 0 &&
        (stack->id != stacks->stop.thread || !is_fault(rsp_signal_name(stacks->stop.signal))))
        return false;
    /* Where a signal frame does not name its signal, a fault is the one for which it matters. */
    const struct cause *cause = index > 0 ? &stack->causes[frame[-1].cause] : NULL;
    if (cause && *cause->name && !is_fault(cause->name))
        return false;
    struct span code = contents_bytes_at(
        frame->module->contents, module_file_address(stacks->arch, frame->module, frame->pc));
    return code.size > 0 && has_delay_slot(stacks->arch, code);
}
