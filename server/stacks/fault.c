#include "server/stacks/fault.h"

#include "server/stacks/roll.h"
#include "unwind/analysis/touches.h"

#include <stdio.h>
#include <string.h>

enum {
    PAGE = 4096,             /* the smallest; nothing is mapped in the first */
    MEMBER_REACH = 64 << 10, /* of an offset from a null pointer */
    PROBE_REACH = 12 << 10,  /* below the stack pointer: red zones, pushes and probes */
    NEAR_FRAMES = 128,       /* among which a handler's boundary, or a frame's owner, is sought */
    INTEGER_DIVISION = 1,    /* a code of SIGFPE */
    UNKNOWN_FAULT = SENT_BY_KERNEL - 1,
};

static const char overflow_message[] = "stack overflow";

static enum presence peek_signal(struct source *source, struct signal_info *info)
{
    struct cause told;
    if (!source->traits.is_process || !source->methods->peek_signal ||
        !signal_may_be_fault(source->stop.signal))
        return ABSENT;
    enum presence presence = source->methods->peek_signal(source, source->stopped_thread, info);
    bool is_another = presence == PRESENT && info->number != 0 &&
                      !(signal_name(source->arch->signals, info->number, &told) &&
                        strcmp(told.name, source->stop.signal) == 0);
    return is_another ? ABSENT : presence;
}

void fault_anticipate(struct source *source)
{
    struct signal_info info;
    peek_signal(source, &info);
}

struct inquiry {
    struct walks *walks;
    struct frame frame;
    const struct fault *fault;
    bool is_found;
    struct touch touch; /* that faulted */
};

static bool is_read_only(const struct inquiry *inquiry, uint64_t address)
{
    const struct module *place;
    if (modules_peek(inquiry->walks->modules, address, &place) != PRESENT)
        return false;
    const struct segment *segment = contents_segment_at(
        place->contents, module_file_address(inquiry->walks->source->arch, place, address));
    return segment && !segment->writable;
}

/* A file of memory lacks much that was there. */
static bool is_unmapped(struct attempt *attempt, const struct inquiry *inquiry, uint64_t address)
{
    struct source *source = inquiry->walks->source;
    const struct module *place;
    uint8_t byte;
    return address < PAGE ||
           (!source->traits.is_excerpt && !attempt_read(attempt, address, &byte, 1, MEMORY_OTHER) &&
            modules_peek(inquiry->walks->modules, address, &place) != PRESENT &&
            source_lost_code_at(source, address) == LOST_NOTHING);
}

/* A signal may also have been sent, so an operand counts only if touching it must fault. */
static bool must_fault(struct attempt *attempt, const struct inquiry *inquiry, struct touch *touch)
{
    uint64_t last = arch_wrap(attempt->arch, touch->address + touch->size - 1);
    if (is_unmapped(attempt, inquiry, touch->address) ||
        (touch->stores && is_read_only(inquiry, touch->address)))
        return true;
    if (last / PAGE == touch->address / PAGE || !is_unmapped(attempt, inquiry, last))
        return false;
    touch->address = last - last % PAGE;
    return true;
}

/* Some processors tell only the page. */
static bool is_told(const struct touch *touch, uint64_t address)
{
    return touch->address == address || touch->address - touch->address % PAGE == address;
}

static void find_touch(struct attempt *attempt, void *context)
{
    struct inquiry *inquiry = context;
    const struct cause *cause = &inquiry->fault->cause;
    uint64_t pc = inquiry->frame.pc;
    inquiry->touch = (struct touch){.address = pc};
    inquiry->is_found = cause->has_address
                            ? cause->address == pc
                            : !inquiry->frame.module && is_unmapped(attempt, inquiry, pc);
    if (inquiry->is_found || attempt->missed)
        return;
    struct touches touches;
    touches_find(attempt, &inquiry->frame, &touches);
    for (size_t i = 0; i < touches.count && !inquiry->is_found && !attempt->missed; i++) {
        inquiry->touch = touches.items[i];
        inquiry->is_found = cause->has_address ? is_told(&inquiry->touch, cause->address)
                                               : must_fault(attempt, inquiry, &inquiry->touch);
    }
}

/* Whether the stack has grown over `address`: it lies at the stack pointer of the frame that
 * faulted or above, and yet below a sure caller's frame, which could be read. */
static bool has_grown_over(const struct thread_walk *thread, size_t index, uint64_t address,
                           uint64_t reach)
{
    const struct frame *frame = &thread->walk.frames[index];
    size_t count = thread->walk.count - index;
    if (!frame->has_sp || address == frame->pc || address < MEMBER_REACH ||
        (address < frame->sp && frame->sp - address > reach) || thread->stack_read.end <= address)
        return false;
    for (size_t i = 1; i < count && i < NEAR_FRAMES; i++) {
        if (frame[i].guess || frame[i - 1].kind != FRAME_CALL || !frame[i].has_sp ||
            frame[i].sp < frame[i - 1].sp)
            return false;
        if (frame[i].sp > address)
            return true;
    }
    return false;
}

static const char *explain_address(const struct inquiry *inquiry, const struct thread_walk *thread)
{
    const struct touch *touch = &inquiry->touch;
    uint64_t address = inquiry->fault->cause.address;
    uint64_t below_null = arch_wrap(inquiry->walks->source->arch, 0 - address);
    if (address == 0 ||
        (touch->is_from_null && (address < MEMBER_REACH || below_null < MEMBER_REACH)))
        return address == inquiry->frame.pc ? "jump to a null pointer" : "null pointer";
    if (has_grown_over(thread, 0, address, touch->is_from_sp ? UINT64_MAX : PROBE_REACH))
        return overflow_message;
    if (touch->stores && is_read_only(inquiry, address))
        return "write to read-only memory";
    return address < PAGE ? "in the first page, where nothing is mapped" : "";
}

static bool explain_access(struct walks *walks, struct thread_walk *thread, struct fault *fault,
                           const char **message, struct error *error)
{
    struct inquiry inquiry = {walks, thread->walk.frames[0], .fault = fault};
    struct cause *cause = &fault->cause;
    if (!walks_look(walks, thread, find_touch, &inquiry, error))
        return false;
    if (!inquiry.is_found)
        inquiry.touch = (struct touch){0};
    if (inquiry.is_found && !cause->has_address)
        fault->info = (struct signal_info){.code = UNKNOWN_FAULT};
    if (inquiry.is_found) {
        cause->has_address = fault->has_info = true;
        cause->address = fault->info.address = inquiry.touch.address;
    }
    if (!cause->has_address)
        return true;
    /* The answer must not depend on how many frames were asked for. */
    if (cause->address >= MEMBER_REACH && !walks_advance_one(walks, thread, NEAR_FRAMES, error))
        return false;
    *message = explain_address(&inquiry, thread);
    return true;
}

/* Rust's handler, for one, calls abort() from another stack. */
static bool explain_boundaries(struct thread_walk *thread)
{
    struct walk *walk = &thread->walk;
    for (size_t i = 0; i + 1 < walk->count && i < NEAR_FRAMES; i++) {
        struct cause *cause =
            walk->frames[i].kind == FRAME_SIGNAL ? &walk->causes[walk->frames[i].cause] : NULL;
        if (cause && cause->has_address &&
            has_grown_over(thread, i + 1, cause->address, PROBE_REACH)) {
            snprintf(cause->message, sizeof cause->message, "%s", overflow_message);
            return true;
        }
    }
    return false;
}

bool fault_explain(struct walks *walks, struct fault *fault, struct error *error)
{
    struct source *source = walks->source;
    struct thread_walk *thread = roll_stopped_thread(walks);
    const char *name = source->stop.signal, *message = "";
    *fault = (struct fault){0};
    if (!*name || !thread || !thread->wanted || walks->from_context)
        return true;
    snprintf(fault->cause.name, sizeof fault->cause.name, "%s", name);
    if (!source->traits.is_process || thread->walk.count == 0)
        return true;
    enum presence presence;
    while ((presence = peek_signal(source, &fault->info)) == MISSING) {
        if (!source_fetch(source, error))
            return false;
    }
    fault->has_info = presence == PRESENT;
    fault->cause.has_address = fault->has_info && signal_has_address(&fault->info, name);
    fault->cause.address = fault->info.address;
    if (fault->has_info && fault->info.code <= SENT_BY_KILL)
        message = "sent by kill() or the like";
    else if (fault->has_info && fault->info.code == INTEGER_DIVISION && !strcmp(name, "SIGFPE"))
        message = "integer division by zero, or one that overflows";
    else if (word_list_has("SIGSEGV SIGBUS", name) &&
             !explain_access(walks, thread, fault, &message, error))
        return false;
    snprintf(fault->cause.message, sizeof fault->cause.message, "%s", message);
    fault->has_overflowed = explain_boundaries(thread) || message == overflow_message;
    return true;
}
