#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/arm/cortex_m/search.h"
#include "arch/arm/cortex_m/security.h"
#include "arch/arm/cortex_m/stacks.h"
#include "arch/trap.h"
#include "unwind/analysis/entry.h"
#include "unwind/array.h"
#include "unwind/evaluate.h"
#include "unwind/follow.h"
#include "unwind/judge.h"

#include <inttypes.h>

#define FPCCR UINT32_C(0xe000ef34)

/* Peripheral space; then Device and System space. */
const struct address_range cortex_m_devices[] = {
    {0x40000000, 0x60000000}, {0xa0000000, UINT64_C(0x100000000)}, {0}};

static bool is_exception_return(uint64_t pointer)
{
    return (pointer & 0xffffff82) == 0xffffff80;
}

static bool is_function_return(uint64_t pointer)
{
    return (pointer | 1) == 0xfeffffff;
}

bool cortex_m_is_magic(uint64_t pointer)
{
    return is_exception_return(pointer) || is_function_return(pointer);
}

uint64_t cortex_m_strip_return(struct attempt *attempt, uint64_t address)
{
    (void)attempt;
    return address == UINT32_MAX ? 0 : address;
}

/* The way across one exception. */
struct crossing {
    struct attempt *attempt;
    struct position entry; /* of the handler */
    struct exception exception;
    struct search search;
    struct boundary *boundary;
};

static void begin(struct crossing *crossing, struct attempt *attempt, const struct position *entry,
                  bool from_non_secure, struct boundary *boundary)
{
    unsigned number;
    crossing->attempt = attempt;
    crossing->entry = *entry;
    crossing->boundary = boundary;
    crossing->search = (struct search){
        .attempt = attempt, .entry = &crossing->entry, .exception = &crossing->exception};
    active_exception(attempt, &entry->registers, &number);
    exception_diagnose(attempt, number, from_non_secure, &crossing->entry.registers,
                       &crossing->exception);
    boundary->cause = crossing->exception.cause;
}

/* FPCCR is asked only where the smaller frame is in doubt, as most cores have no such setting. */
static bool has_secure_floating_state(struct crossing *crossing, const struct stacked *frame)
{
    enum { TREAT_AS_SECURE = 1 << 2 }; /* bit 26 */
    uint8_t bytes[4];
    struct stacked larger = *frame;
    larger.stacking.secure_floating = true;
    return frame->stacking.floating &&
           (frame->stacking.callee_saved ||
            search_depth(&crossing->search, &larger) > search_depth(&crossing->search, frame)) &&
           !crossing->attempt->missed &&
           attempt_read(crossing->attempt, FPCCR, bytes, sizeof bytes, MEMORY_REGISTER) &&
           bytes[3] & TREAT_AS_SECURE;
}

static void take(struct crossing *crossing, struct stacked frame, bool is_secure, enum basis basis)
{
    struct boundary *boundary = crossing->boundary;
    boundary->basis = (uint8_t)basis;
    frame.stacking.secure_floating = is_secure && has_secure_floating_state(crossing, &frame);
    boundary->crossed = true;
    boundary->interrupted = crossing->entry.registers;
    stacked_pop(&frame, &boundary->interrupted);
    /* No register holds the address of a failed fetch. */
    uint32_t pc = frame.words[STACKED_PC];
    unsigned symptoms = crossing->exception.symptoms;
    if (symptoms && !(symptoms & ~(unsigned)(SYMPTOM_FETCH | SYMPTOM_STATE))) {
        boundary->cause.has_address = true;
        boundary->cause.address = pc;
    }
}

static bool take_best(struct crossing *crossing, bool is_secure, const char *reason)
{
    const struct search *search = &crossing->search;
    if (search->best_score == 0)
        return false;
    take(crossing, search->best, is_secure, BASIS_SEARCH);
    cause_add(&crossing->boundary->cause, "%s, so a search found the frame at 0x%" PRIx64 "%s",
              reason, search->best.base,
              search_is_ambiguous(search) ? ", though another fits as well" : "");
    return true;
}

static void cross_at(struct crossing *crossing, uint64_t base, struct stacking stacking,
                     bool is_secure, bool is_own_stack)
{
    struct stacked frame;
    struct ending *end = &crossing->boundary->end;
    if (!stacked_read(crossing->attempt, base, stacking, &frame)) {
        end_at_failed_read(crossing->attempt, &crossing->entry.frame, end);
        return;
    }
    /* A shim may have pushed registers before it jumped to the function that we came from. */
    if (is_own_stack && !search_is_plausible(&crossing->search, &frame)) {
        search_above(&crossing->search, base, stacking);
        if (take_best(crossing, is_secure, "the handler moved sp"))
            return;
    }
    if (stacked_is_well_formed(&frame))
        take(crossing, frame, is_secure, BASIS_SURE);
    else
        ending_set(end, END_CORRUPT, "there is no exception frame at 0x%" PRIx64, base);
}

static void cross_to_other_stack(struct crossing *crossing, unsigned own, const unsigned *stacks,
                                 size_t count, struct stacking stacking)
{
    bool same_state = !((own ^ stacks[0]) & STACK_SECURE), is_secure = stacks[0] & STACK_SECURE;
    uint64_t bases[2];
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += stack_find(crossing->attempt, &crossing->entry.registers, stacks[i], same_state,
                            &bases[found]);
    struct search *search = &crossing->search;
    for (size_t i = 0; count > 1 && i < found; i++)
        search_at(search, bases[i], stacking);
    if (crossing->attempt->missed)
        return;
    if (count == 1 && found == 1) {
        cross_at(crossing, bases[0], stacking, is_secure, false);
    } else if (search->best_score) {
        take(crossing, search->best, is_secure, search->second_score ? BASIS_WEAK : BASIS_LIKELY);
    } else {
        const char *name = stack_name(stacks[0], same_state);
        search_ram(search, stacking);
        bool is_settled =
            same_state && crossing->attempt->view->task_stack && search_is_settled(search);
        search_widely(search, stacking);
        if (is_settled)
            take(crossing, search->best, is_secure, BASIS_LIKELY);
        else if (!take_best(crossing, is_secure,
                            same_state ? "psp is not known" : "the other state's sp is not known"))
            ending_set(&crossing->boundary->end, END_MISSING_REGISTER,
                       "the stub does not give %s, and a search of RAM found no frame; use --reg "
                       "%s=VALUE, or --ram",
                       name, name);
    }
    if (crossing->boundary->crossed)
        stack_switch(&crossing->boundary->interrupted, own, crossing->entry.frame.sp, stacks[0]);
}

static bool frame_was_pushed(const struct crossing *crossing)
{
    return !(crossing->exception.symptoms & SYMPTOM_NO_FRAME) ||
           ending_set(&crossing->boundary->end, END_CORRUPT,
                      "the stack had overflowed or sp was wild, so the processor could not save "
                      "where it was");
}

static void cross_exception(struct attempt *attempt, const struct position *position,
                            struct boundary *boundary)
{
    uint64_t code = position->frame.pc;
    bool is_secure = code & ON_SECURE_STACK, to_secure = code & TO_SECURE_HANDLER;
    struct stacking stacking = {.from_thread = code & FROM_THREAD,
                                .callee_saved =
                                    is_secure && (!to_secure || !(code & NO_CALLEE_SAVED)),
                                .floating = !(code & NO_FLOATING_STATE)};
    struct crossing crossing;
    begin(&crossing, attempt, position, to_secure && !is_secure, boundary);
    boundary->cause.is_task_overflow = crossing.exception.symptoms & SYMPTOM_LIMIT &&
                                       stacking.from_thread && code & ON_PROCESS_STACK;
    if (attempt->missed || !frame_was_pushed(&crossing))
        return;
    unsigned own = to_secure ? STACK_SECURE : 0, stacks[2] = {own | STACK_PROCESS};
    if (is_secure != to_secure) {
        /* ON_PROCESS_STACK speaks of the handler's state, not of the one that it interrupted. */
        size_t count = stacks_of_other_state(attempt, is_secure, stacking.from_thread, stacks);
        cross_to_other_stack(&crossing, own, stacks, count, stacking);
    } else if (stacking.from_thread && code & ON_PROCESS_STACK) {
        cross_to_other_stack(&crossing, own, stacks, 1, stacking);
    } else if (position->frame.has_sp) {
        cross_at(&crossing, position->frame.sp, stacking, is_secure, true);
    } else {
        ending_set(&boundary->end, END_MISSING_REGISTER, "the value of sp is not known");
    }
}

/* The registers at the entry of a function that has overwritten lr without saving it. */
static bool has_lost_link(struct attempt *attempt, const struct position *position,
                          struct position *entry)
{
    struct code code = code_around(attempt, &position->frame);
    struct entry start;
    struct row row;
    if (!entry_from_symbol(&code, &position->frame, &start) ||
        entry_analyse(&code, &position->frame, &start, &row) != REACH_LOST)
        return false;
    row.return_slot = ARM_SP;
    row_unset(&row, ARM_LR);
    entry->frame = position->frame;
    if (!row_evaluate(attempt, &row, 0, &position->registers, &entry->registers, &entry->frame.sp))
        return false;
    registers_set(&entry->registers, ARM_SP, entry->frame.sp);
    return true;
}

/* Without EXC_RETURN, the frame may be on either stack and in any layout. */
static void cross_blindly(struct attempt *attempt, const struct position *entry,
                          struct boundary *boundary)
{
    static const struct stacking layouts[] = {
        {.from_thread = true}, {.from_thread = true, .floating = true}, {0}, {.floating = true}};
    struct crossing crossing;
    uint64_t psp;
    begin(&crossing, attempt, entry, false, boundary);
    boundary->follows_frame = true;
    bool has_psp = attempt_read_register(attempt, "psp", 4, &psp);
    if (attempt->missed || !frame_was_pushed(&crossing))
        return;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        search_above(&crossing.search, entry->frame.sp, layouts[i]);
    /* A frame right where the handler began is the newest, whatever a task's may look like. */
    bool is_settled = crossing.search.best_score && crossing.search.best.base == entry->frame.sp;
    for (size_t i = 0; !is_settled && layouts[i].from_thread; i++) {
        if (has_psp)
            search_at(&crossing.search, psp, layouts[i]);
        else
            search_ram(&crossing.search, layouts[i]);
    }
    if (!take_best(&crossing, false, "the handler did not keep lr"))
        ending_set(&boundary->end, END_NO_UNWIND_INFO,
                   "the handler did not keep lr, and a search found no exception frame");
}

/* A call through erased flash also stacks 0xfffffffe, but no core stays there unless locked up. */
static bool is_lockup(const struct frame *frame)
{
    return frame->exact && (frame->pc == 0xeffffffe ||
                            (frame->pc == 0xfffffffe && frame->method == METHOD_REGISTERS));
}

/* The pc is lost, but as long as the handler had made no call, lr leads to the first fault. */
static void cross_lockup(struct attempt *attempt, const struct position *position,
                         struct boundary *boundary)
{
    uint64_t link = 0;
    cause_name(&boundary->cause, "Lockup");
    cause_add(&boundary->cause, "a fault came where no handler could be entered");
    registers_get(attempt, &position->registers, ARM_LR, &link);
    ending_set(&boundary->end, END_MISSING_REGISTER,
               "the core is locked up and has lost its pc; lr is 0x%" PRIx64, link);
    boundary->crossed = is_exception_return(link);
    boundary->basis = BASIS_WEAK;
    boundary->interrupted = position->registers;
    registers_set(&boundary->interrupted, ARM_PC, link);
}

/* With no symbol, only the vectors show where a handler begins that never returns. */
static bool cross_from_vector(struct attempt *attempt, const struct position *position,
                              struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    uint64_t link;
    if (frame->method != METHOD_REGISTERS ||
        !registers_get(attempt, &position->registers, ARM_LR, &link) ||
        !is_exception_return(link) || attempt_symbol(attempt, frame->module, frame->pc) ||
        !cortex_m_starts_fault_handler(attempt, frame))
        return false;
    struct position entry = *position;
    entry.frame.pc = link;
    boundary->follows_frame = true;
    cross_exception(attempt, &entry, boundary);
    return true;
}

bool cortex_m_find_trap(struct attempt *attempt, const struct position *position,
                        struct boundary *boundary)
{
    const struct frame *frame = &position->frame;
    struct position entry;
    unsigned exception;
    if (frame->magic && is_function_return(frame->pc))
        cross_to_secure_caller(attempt, position, boundary);
    else if (frame->magic)
        cross_exception(attempt, position, boundary);
    else if (is_lockup(frame))
        cross_lockup(attempt, position, boundary);
    else if (cross_to_non_secure_caller(attempt, position, boundary) ||
             cross_from_vector(attempt, position, boundary))
        return true;
    else if (active_exception(attempt, &position->registers, &exception) && exception &&
             has_lost_link(attempt, position, &entry))
        cross_blindly(attempt, &entry, boundary);
    else
        return false;
    return true;
}
