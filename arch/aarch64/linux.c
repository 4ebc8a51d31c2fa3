/* Linux's entry code and its context switch. */
#include "arch/aarch64/aarch64.h"
#include "unwind/judge.h"
#include "unwind/kernel.h"

/* Offsets in struct pt_regs. Its size has varied. */
enum { CALL_NUMBER_AT = 280, LEAST_SIZE = 288, GREATEST_SIZE = 352 };
enum { SMALLEST_STACK = 16 << 10 }; /* a process's are at its top */
enum { MODE = 0x1f, USER_32_BITS = 0x10 };

static bool holds_registers(struct attempt *attempt, uint64_t saved, uint64_t *mode)
{
    uint64_t pc, sp;
    if (!attempt_load(attempt, saved + 8 * (uint64_t)A64_SP, 8, &sp) ||
        !attempt_load(attempt, saved + 8 * (uint64_t)A64_PC, 8, &pc) ||
        !attempt_load(attempt, saved + 8 * (uint64_t)A64_CPSR, 8, mode))
        return false;
    *mode &= MODE;
    if (*mode == 0 || *mode == USER_32_BITS)
        return (pc || sp) && !(sp >> 55 & 1) &&
               -saved % SMALLEST_STACK - LEAST_SIZE <= GREATEST_SIZE - LEAST_SIZE;
    return sp - saved >= LEAST_SIZE && sp - saved <= GREATEST_SIZE;
}

/* Linux 5.10 moves to the interrupt stack in line, and leaves its frame pointer in the pt_regs. */
static bool find_registers(struct attempt *attempt, const struct position *position,
                           uint64_t *saved, uint64_t *mode)
{
    enum { RECORD_AT = 304 };
    *saved = position->frame.sp;
    if (position->frame.has_sp && holds_registers(attempt, *saved, mode))
        return true;
    return registers_get(attempt, &position->registers, A64_FP, saved) &&
           holds_registers(attempt, *saved -= RECORD_AT, mode);
}

static const char *cause_of(struct attempt *attempt, const char *function, uint64_t saved)
{
    uint64_t number;
    if (strstr(function, "_irq"))
        return "IRQ";
    if (strstr(function, "_fiq"))
        return "FIQ";
    bool is_call = strncmp(function, "el1", 3) != 0 &&
                   attempt_load(attempt, saved + CALL_NUMBER_AT, 4, &number) &&
                   number != UINT32_MAX;
    return is_call ? "system call" : "exception";
}

/* The way out has a name of its own, and takes the frame down just before it leaves. */
static bool has_saved(struct attempt *attempt, const struct frame *frame, const char *function)
{
    return word_list_has("ret_to_user ret_to_kernel", function) || kernel_has_saved(attempt, frame);
}

static enum trap_finding find_trap(struct attempt *attempt, const struct position *position,
                                   struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    const struct address_range *entry = &attempt->view->kernel->entry;
    const char *name = kernel_function_of(attempt, frame);
    uint64_t saved, mode;
    if (frame->module && (frame->pc < entry->start || frame->pc >= entry->end) &&
        strcmp(name, "ret_from_fork") != 0)
        return TRAP_NONE;
    if (word_list_has("call_on_irq_stack cpu_switch_to", name))
        return TRAP_NONE;
    if (!frame->module || !has_saved(attempt, frame, name) ||
        !find_registers(attempt, position, &saved, &mode))
        return TRAP_UNKNOWN;
    kernel_cross(attempt, saved, cause_of(attempt, name, saved), boundary);
    if (mode == USER_32_BITS)
        boundary->crossed = ending_set(&boundary->end, END_NO_UNWIND_INFO,
                                       "the kernel was entered from a 32-bit process");
    return TRAP_FOUND;
}

/* x19 to x29, sp and pc. */
static bool read_context(struct attempt *attempt, uint64_t place, struct registers *registers)
{
    (void)attempt;
    for (unsigned slot = 19; slot <= A64_PC; slot++) {
        if (slot == A64_LR)
            continue;
        registers_set_saved(registers, (uint8_t)slot, place);
        place += 8;
    }
    return true;
}

const struct kernel_abi aarch64_kernel = {
    .find_map = aarch64_find_map,
    .map_from_notes = aarch64_map_from_notes,
    .find_trap = find_trap,
    .read_context = read_context,
    .context_sp_at = 88,
    .argument_slots = {0, 1, 2, 3},
    .entry_slot = NO_SLOT,
};
