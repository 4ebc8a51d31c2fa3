/* Linux's entry code and its context switch, on x86-64. */
#include "arch/x86/x86.h"
#include "unwind/array.h"
#include "unwind/evaluate.h"
#include "unwind/judge.h"
#include "unwind/tables/orc.h"

/* In words: where struct pt_regs has what the processor pushes, and the parts of that. */
enum { PUSHED_AT = 16, PUSHED_PC = 0, PUSHED_CS, PUSHED_FLAGS, PUSHED_SP };
enum { KERNEL_CS = 0x10, USER_32_CS = 0x23, USER_CS = 0x33 };

/* The entry code is named as in asm_exc_page_fault and asm_sysvec_reschedule_ipi. */
static void name_cause(const char *function, struct cause *cause)
{
    static const char exception[] = "asm_exc_";
    const char *name = "interrupt";
    if (strncmp(function, exception, strlen(exception)) == 0)
        name = function + strlen(exception);
    else if (strstr(function, "SYSCALL") || strstr(function, "fork"))
        name = "system call";
    size_t length = 0;
    for (; name[length] && length + 1 < sizeof cause->name; length++)
        cause->name[length] = (char)(name[length] == '_' ? ' ' : name[length]);
    cause->name[length] = '\0';
}

static void take_pushed(const struct position *position, uint64_t pushed, struct boundary *boundary)
{
    static const uint8_t slots[] = {[PUSHED_PC] = X64_RIP,
                                    [PUSHED_CS] = X64_CS,
                                    [PUSHED_FLAGS] = X64_EFLAGS,
                                    [PUSHED_SP] = X64_RSP};
    boundary->interrupted = position->registers;
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        registers_set_saved(&boundary->interrupted, slots[i], pushed + 8 * i);
}

/* A kernel with frame pointers has no table, but its entry code calls with the pt_regs on top. */
static enum orc_kind find_saved(struct attempt *attempt, const struct position *position,
                                uint64_t *saved)
{
    const struct frame *frame = &position->frame;
    const struct orc_table *table = &attempt->view->kernel->orc;
    struct row row;
    struct registers beyond;
    uint64_t unused;
    *saved = frame->sp;
    if (table->count == 0)
        return frame->exact ? ORC_NOTHING : ORC_REGISTERS;
    enum orc_kind kind = orc_find_row(attempt, table, frame_lookup_address(frame), &row);
    if (kind <= ORC_CALL)
        return kind;
    row_set(&row, (struct rule){.kind = RULE_CFA_PLUS, .slot = X64_RIP});
    return row_evaluate(attempt, &row, 0, &position->registers, &beyond, &unused) &&
                   registers_get(attempt, &beyond, X64_RSP, saved)
               ? kind
               : ORC_NOTHING;
}

static enum trap_finding find_trap(struct attempt *attempt, const struct position *position,
                                   struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    const struct address_range *entry = &attempt->view->kernel->entry;
    const char *name = kernel_function_of(attempt, frame);
    bool begins_task = word_list_has("ret_from_fork ret_from_fork_asm", name);
    if (!begins_task && (frame->pc < entry->start || frame->pc >= entry->end))
        return TRAP_NONE;
    uint64_t saved, cs;
    enum orc_kind kind = find_saved(attempt, position, &saved);
    uint64_t pushed = kind == ORC_REGISTERS ? saved + 8 * (uint64_t)PUSHED_AT : saved;
    if (kind <= ORC_CALL || !attempt_load(attempt, pushed + 8 * (uint64_t)PUSHED_CS, 2, &cs) ||
        (cs != KERNEL_CS && cs != USER_32_CS && cs != USER_CS))
        return frame->exact && kind != ORC_CALL && !begins_task ? kernel_end_in_passage(boundary)
                                                                : TRAP_NONE;
    kernel_cross(attempt, saved, "", boundary);
    if (kind == ORC_INTERRUPT)
        take_pushed(position, pushed, boundary);
    name_cause(name, &boundary->cause);
    if (cs == USER_32_CS)
        boundary->crossed = ending_set(&boundary->end, END_NO_UNWIND_INFO,
                                       "the kernel was entered from a 32-bit process");
    return TRAP_FOUND;
}

static bool read_context(struct attempt *attempt, uint64_t place, struct registers *registers)
{
    static const uint8_t slots[] = {15, 14, 13, 12, X64_RBX, X64_RBP, X64_RIP};
    uint64_t sp;
    if (!attempt_load(attempt, place, 8, &sp))
        return false;
    for (size_t i = 0; i < COUNT_OF(slots); i++, sp += 8)
        registers_set_saved(registers, slots[i], sp);
    registers_set(registers, X64_RSP, sp);
    return true;
}

const struct kernel_abi x86_64_kernel = {
    .find_map = x86_64_find_map,
    .map_from_notes = x86_64_map_from_notes,
    .find_trap = find_trap,
    .read_context = read_context,
    .argument_slots = {5, 4, 1, 10}, /* rdi, rsi, rdx and r10 */
    .entry_slot = NO_SLOT,
};
