#include "server/stacks/crossing.h"

#include <inttypes.h>

/* While a processor changes tasks, the kernel names one and still has the stack of another. At
 * other times a stack that is not the task's is one for the first moments of an entry, or an NMI.
 */
static bool is_changing_tasks(const struct census *census, const struct thread_walk *thread)
{
    const struct walk *walk = &thread->walk;
    struct address_range stack = thread->task->stack, code = census->switch_code;
    bool is_in_switch = false;
    for (size_t i = 0; i + 1 < walk->count; i++)
        is_in_switch |= walk->frames[i].pc - code.start < code.end - code.start;
    return is_in_switch && walk->frames[walk->count - 2].sp - stack.start > stack.end - stack.start;
}

static void note_arguments(const struct arch *arch, struct thread_walk *thread)
{
    const struct registers *registers = &thread->walk.positions[thread->walk.last].registers;
    for (size_t i = 0; i < CALL_ARGUMENTS; i++) {
        uint8_t slot = arch->kernel->argument_slots[i];
        if (registers->in_memory & SLOT_BIT(slot))
            thread->task->call_arguments[i] = registers->values[slot];
    }
}

bool crossing_follow(const struct walks *walks, struct thread_walk *thread,
                     const struct attempt *attempt)
{
    struct walk *walk = &thread->walk;
    if (!walk->ended || !walks->modules->kernel)
        return false;
    if (thread->space && walk->end.reason == END_UNREADABLE && attempt->failure == FAILED_MEMORY)
        ending_set(&walk->end, END_UNREADABLE,
                   "the page at 0x%" PRIx64 " is not present: it is swapped out, or was never used",
                   attempt->failed_address);
    if (!walk->end.is_at_user_space)
        return false;
    const char *how = walk->count == 1 ? "the CPU is in" : "the kernel was entered from";
    if (!thread->task || !thread->task->space)
        ending_set(&walk->end, END_UNREADABLE, "%s user space, where %s", how,
                   thread->task ? "the process is starting or ending, or has another word size"
                                : "the process is not known; --tasks tells why");
    else if (is_changing_tasks(&walks->census, thread))
        ending_set(&walk->end, END_MISSING_REGISTER,
                   "%s user space by a task that the CPU is just leaving; look again", how);
    if (!walk->end.is_at_user_space)
        return false;
    note_arguments(attempt->arch, thread);
    thread->space = thread->task->space;
    thread->first_in_space = walk->count - 1;
    walk_enter_space(walk);
    return true;
}
