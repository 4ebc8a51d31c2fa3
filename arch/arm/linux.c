/* Linux's entry code and its context switch. */
#include "arch/arm/modes.h"
#include "unwind/array.h"
#include "unwind/judge.h"
#include "unwind/kernel.h"

/* A process's registers lie just below the top of its stack. */
enum { REGISTERS_SIZE = 72, LARGEST_GAP = 96, TOP_GAP = 8, PAGE = 4096 };

static const uint32_t vectors = 0xffff0000;

/* By the beginnings of their names. A system call keeps two arguments below its pt_regs. */
static const struct entry {
    const char *function, *cause;
    uint8_t offset;
    bool saves; /* rather than coming after the code that does */
} entries[] = {
    {"vector_swi", "system call", 8, true},
    {"vector_bhb_", "system call", 8, true},
    {"__irq_svc", "IRQ", 0, true},
    {"__irq_usr", "IRQ", 0, true},
    {"__fiq_", "FIQ", 0, true},
    {"__dabt_", "data abort", 0, true},
    {"__pabt_", "prefetch abort", 0, true},
    {"__und_", "undefined instruction", 0, true},
    {"local_restart", "system call", 8, false},
    {"__sys_trace", "system call", 8, false},
    {"ret_fast_syscall", "system call", 8, false},
    {"__ret_fast_syscall", "system call", 8, false},
    {"fast_work_pending", "system call", 8, false},
    {"ret_from_fork", "system call", 0, false},
    {"svc_preempt", "IRQ", 0, false},
    {"ret_from_exception", "exception", 0, false},
    {"ret_slow_syscall", "exception", 0, false},
    {"ret_to_user", "exception", 0, false},
    {"slow_work_pending", "exception", 0, false},
    {"no_work_pending", "exception", 0, false},
};

static bool holds_registers(struct attempt *attempt, uint64_t saved)
{
    uint64_t status, sp;
    if (!attempt_load(attempt, saved + 4 * (uint64_t)ARM_CPSR, 4, &status) ||
        !attempt_load(attempt, saved + 4 * (uint64_t)ARM_SP, 4, &sp))
        return false;
    return ((status & MODE_MASK) == MODE_USER && (saved + REGISTERS_SIZE + TOP_GAP) % PAGE == 0) ||
           ((status & MODE_MASK) == MODE_SVC && sp - saved - REGISTERS_SIZE <= LARGEST_GAP);
}

static enum trap_finding find_trap(struct attempt *attempt, const struct position *position,
                                   struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    if (frame->exact && frame->pc >= vectors)
        return kernel_end_in_passage(boundary);
    const char *name = kernel_function_of(attempt, frame);
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (strncmp(name, entry->function, strlen(entry->function)) != 0)
            continue;
        /* The way out of a system call drops the arguments. */
        for (uint64_t offset = 0; frame->has_sp && offset <= entry->offset; offset += 8) {
            if (!holds_registers(attempt, frame->sp + offset))
                continue;
            kernel_cross(attempt, frame->sp + offset, entry->cause, boundary);
            if (entry->saves && !kernel_has_saved(attempt, frame))
                boundary->basis = BASIS_WEAK;
            return TRAP_FOUND;
        }
        bool is_stopped = frame->exact && !position->planted && strcmp(name, "ret_from_fork") != 0;
        return is_stopped ? kernel_end_in_passage(boundary) : TRAP_NONE;
    }
    return TRAP_NONE;
}

/* r4 to r11, sp and pc. */
static bool read_context(struct attempt *attempt, uint64_t place, struct registers *registers)
{
    static const uint8_t slots[] = {4, 5, 6, 7, 8, 9, 10, ARM_R11, ARM_SP, ARM_PC};
    (void)attempt;
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        registers_set_saved(registers, slots[i], place + 4 * i);
    return true;
}

const struct kernel_abi arm_kernel = {
    .find_map = arm_find_map,
    .map_from_notes = arm_map_from_notes,
    .find_trap = find_trap,
    .exits = "ret_fast_syscall __ret_fast_syscall __sys_trace_return ret_from_exception",
    .roots = "secondary_start_kernel",
    .read_context = read_context,
    .context_sp_at = 32,
    .argument_slots = {0, 1, 2, 3},
    .entry_slot = NO_SLOT,
};
