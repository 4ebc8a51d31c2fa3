/* The places where Go's runtime leaves what its tables describe: it begins stacks, moves between a
 * goroutine's and its thread's, and makes a signal look like a call. */
#include "unwind/array.h"
#include "unwind/follow.h"
#include "unwind/judge.h"
#include "unwind/runtimes/runtimes.h"

#include <string.h>

/* Words in the runtime's `g`, which stands for a stack, and its `m`, which stands for a thread.
 * Where the rest lies depends on the version, so it is searched for. */
enum { G_THREAD = 6, G_SAVED_SP, G_SAVED_PC, G_SAVED_SELF, G_SAVED_LINK = 11 /* or the next */ };
enum { M_OWN_STACK = 0, M_SEARCHED = 48 };

static enum routine_role role_of(struct attempt *attempt, const struct frame *frame)
{
    static const char package[] = "runtime.";
    static const char *const names[] = {
        [ROLE_ROOT] = "goexit mstart mcall clone rt0_go",
        [ROLE_INJECTED] = "sigpanic asyncPreempt debugCallV2",
        [ROLE_SWITCH] = "systemstack asmcgocall",
        [ROLE_GROWTH] = "morestack",
    };
    /* Go's tables are in .debug_frame, which has been opened if it was asked about this frame. */
    const struct contents *contents = frame->module ? frame->module->contents : NULL;
    if (!attempt->view->is_process || !contents || !contents_ready(contents, PART_DEBUG_FRAME))
        return ROLE_NONE;
    const struct symbol *symbol =
        attempt_symbol(attempt, frame->module, frame_lookup_address(frame));
    if (!symbol || strncmp(symbol->name, package, sizeof package - 1) != 0)
        return ROLE_NONE;
    const char *rest = symbol->name + sizeof package - 1;
    char name[16] = {0};
    size_t length = strcspn(rest, ".");
    if (length >= sizeof name || (rest[length] && strcmp(rest + length, ".abi0") != 0))
        return ROLE_NONE;
    memcpy(name, rest, length);
    for (size_t role = ROLE_ROOT; role < COUNT_OF(names); role++) {
        if (word_list_has(names[role], name))
            return (enum routine_role)role;
    }
    return ROLE_NONE;
}

static uint64_t word_at(struct attempt *attempt, uint64_t base, unsigned index)
{
    uint8_t size = attempt->arch->word_size;
    uint64_t word;
    bool may_point = base >= 4096 && base % size == 0;
    return may_point && attempt_load(attempt, base + (uint64_t)index * size, size, &word) ? word
                                                                                          : 0;
}

/* The thread of what may be a `g`, or 0. */
static uint64_t thread_of(struct attempt *attempt, uint64_t g)
{
    return g && word_at(attempt, g, G_SAVED_SELF) == g ? word_at(attempt, g, G_THREAD) : 0;
}

/* Go keeps the current `g` in a register that C preserves, on all processors but i386. */
static uint64_t find_thread(struct attempt *attempt, const struct registers *registers)
{
    const struct arch *arch = attempt->arch;
    uint64_t m = 0, g;
    for (uint8_t slot = 0; slot < arch->register_count && !m; slot++) {
        if (arch->preserved & SLOT_BIT(slot) && arch->registers[slot].size == 0 &&
            registers_get(attempt, registers, slot, &g))
            m = thread_of(attempt, g);
    }
    return m;
}

static uint64_t find_goroutine(struct attempt *attempt, uint64_t m)
{
    for (unsigned i = M_OWN_STACK + 1; m && i < M_SEARCHED; i++) {
        uint64_t g = word_at(attempt, m, i);
        if (g != word_at(attempt, m, M_OWN_STACK) && thread_of(attempt, g) == m)
            return g;
    }
    return 0;
}

static struct ruling resume(struct attempt *attempt, const struct position *callee,
                            struct boundary *boundary, struct position *caller)
{
    boundary->kind = FRAME_SIGNAL;
    boundary->basis = BASIS_SURE;
    bool holds = judge_boundary(attempt, callee, boundary, caller);
    return (struct ruling){.verdict = holds ? VERDICT_CONFIRMED : VERDICT_REFUTED};
}

/* The handler put the interrupted pc where a call leaves its return address, and the link on the
 * stack. After a call through a nil pointer it has left the true return address in place. */
static struct ruling undo_injection(struct attempt *attempt, const struct position *callee,
                                    const struct row *row, struct position *caller)
{
    const struct arch *arch = attempt->arch;
    struct operation call;
    if (!follow_row(attempt, callee, row, METHOD_CFI, caller) ||
        !frame_in_known_code(attempt, &caller->frame))
        return judge_row(attempt, callee, row, METHOD_CFI, BASIS_SURE, caller);
    struct boundary boundary = {.interrupted = caller->registers};
    uint64_t sp = caller->frame.sp, link = word_at(attempt, sp, 0);
    boundary.by_call = analysis_call_before(attempt, &caller->frame, &call) &&
                       call.main.flow == FLOW_CALL_INDIRECT;
    if (arch->link != NO_SLOT) {
        registers_set(&boundary.interrupted, arch->link, link);
        registers_set(&boundary.interrupted, arch->sp,
                      sp + (arch->injected_link_area ? arch->injected_link_area : arch->word_size));
    }
    return resume(attempt, callee, &boundary, caller);
}

static struct ruling leave_growth(struct attempt *attempt, const struct position *callee,
                                  uint64_t g, struct position *caller)
{
    const struct arch *arch = attempt->arch;
    struct boundary boundary = {.by_call = true};
    registers_set(&boundary.interrupted, arch->pc, word_at(attempt, g, G_SAVED_PC));
    registers_set(&boundary.interrupted, arch->sp, word_at(attempt, g, G_SAVED_SP));
    for (unsigned i = G_SAVED_LINK; arch->link != NO_SLOT && i <= G_SAVED_LINK + 1; i++) {
        if (attempt_has_code_at(attempt, word_at(attempt, g, i)))
            registers_set(&boundary.interrupted, arch->link, word_at(attempt, g, i));
    }
    struct ruling ruling = resume(attempt, callee, &boundary, caller);
    caller->frame.method = METHOD_LINK;
    return ruling;
}

static struct ruling find_caller(struct attempt *attempt, const struct position *callee,
                                 enum routine_role role, const struct row *row,
                                 struct position *caller)
{
    static const struct ruling lost = {.objection = OBJECTION_OTHER_STACK};
    if (role == ROLE_ROOT)
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
    if (role == ROLE_INJECTED)
        return undo_injection(attempt, callee, row, caller);
    /* On the thread's stack already, it has made an ordinary call. */
    struct ruling ruling = judge_row(attempt, callee, row, METHOD_CFI, BASIS_LIKELY, caller);
    if (role == ROLE_SWITCH && ruling.verdict == VERDICT_CONFIRMED && ruling.fit == CALL_FITS)
        return ruling;
    uint64_t m = find_thread(attempt, &callee->registers), g = find_goroutine(attempt, m);
    /* Preemption comes this way too, and then the thread has given its goroutine up. */
    if (role == ROLE_GROWTH && !g && !attempt->missed && word_at(attempt, m, M_OWN_STACK))
        return (struct ruling){.verdict = VERDICT_OUTERMOST};
    if (!g || attempt->missed)
        return lost;
    if (role == ROLE_GROWTH)
        return leave_growth(attempt, callee, g, caller);
    struct position before = *callee;
    before.frame.sp = word_at(attempt, g, G_SAVED_SP);
    registers_set(&before.registers, attempt->arch->sp, before.frame.sp);
    ruling = judge_row(attempt, &before, row, METHOD_CFI, BASIS_SURE, caller);
    return ruling_gives_caller(ruling) ? ruling : lost;
}

const struct runtime go_runtime = {
    .landmarks = {[MARKS_PROCESS] = "runtime.main"},
    .role_of = role_of,
    .find_caller = find_caller,
};
