/* Interrupts and exceptions. The processor pushes a frame, and for some exceptions an error code
 * below it; the rest is left to the handler. */
#include "arch/handler/recover.h"
#include "arch/table.h"
#include "arch/trap.h"
#include "arch/x86/x86.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The frame's words. On i386 the last two are there only if the privilege level has changed. */
enum { FRAME_PC, FRAME_CS, FRAME_FLAGS, FRAME_SP, FRAME_SS, FRAME_WORDS };
enum {
    FLAG_ALWAYS = 1 << 1,
    FLAG_INTERRUPTS = 1 << 9,
    FLAG_VIRTUAL_8086 = 1 << 17,
    FLAGS_IN_USE = 0x3f7fd7
};
enum { PRIVILEGE = 3, SELECTOR = 0xffff };

enum { PAGE_FAULT = 14 };
/* Where the table is not known, the function's start stands in for a vector. A stub may have pushed
 * some words before it jumped there. */
enum { UNKNOWN_VECTOR = VECTOR_LIMIT, STUB_WORDS = 3 };

static const struct exception {
    const char *name;
    bool has_error_code;
} exceptions[] = {
    {"divide error", false},
    {"debug exception", false},
    {"non-maskable interrupt", false},
    {"breakpoint", false},
    {"overflow", false},
    {"bound range exceeded", false},
    {"invalid opcode", false},
    {"device not available", false},
    {"double fault", true},
    [10] = {"invalid TSS", true},
    {"segment not present", true},
    {"stack-segment fault", true},
    {"general protection fault", true},
    {"page fault", true},
    [16] = {"floating-point error", false},
    {"alignment check", true},
    {"machine check", false},
    {"SIMD floating-point exception", false},
    {"virtualization exception", false},
    {"control protection exception", true},
};

static uint8_t cs_slot(const struct arch *arch)
{
    return arch->word_size == 8 ? X64_CS : X86_CS;
}

/* False unless it is an interrupt gate or a trap gate that is present. */
static bool read_gate(struct attempt *attempt, uint64_t address, uint64_t *target)
{
    enum { TYPE_MASK = 0x9e, PRESENT_GATE = 0x8e };
    uint8_t gate[16] = {0};
    if (!attempt_read(attempt, address, gate, 2 * (size_t)attempt->arch->word_size, MEMORY_OTHER))
        return false;
    *target = bytes_to_uint(gate, 2, false) | bytes_to_uint(gate + 6, 6, false) << 16;
    return (gate[5] & TYPE_MASK) == PRESENT_GATE;
}

static size_t list_vectors(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT])
{
    uint64_t size = 2 * (uint64_t)attempt->arch->word_size, base = 0, limit = UINT16_MAX, target;
    size_t count = 0;
    attempt_read_register(attempt, "idtlimit", 2, &limit);
    /* After a reset it is at 0, and has the form of real mode. */
    read_word_register(attempt, "idtbase", &base);
    for (unsigned i = 0; base && i < VECTOR_LIMIT && size * i + size - 1 <= limit; i++) {
        if (read_gate(attempt, base + i * size, &target))
            vectors[count++] = (struct vector){.at.address = target, .number = i};
    }
    struct code code = code_around(attempt, &handler->frame);
    if (count == 0 && code_symbol(&code, frame_lookup_address(&handler->frame), &target))
        vectors[count++] = (struct vector){.at.address = target, .number = UNKNOWN_VECTOR};
    return count;
}

/* Takes the frame at `base`, unless the processor cannot have pushed it. */
static bool take_frame(struct recovery *recovery, uint64_t base, struct boundary *boundary)
{
    struct attempt *attempt = recovery->attempt;
    const struct arch *arch = attempt->arch;
    uint64_t word = arch->word_size, words[FRAME_WORDS], own = 0;
    for (size_t i = 0; i < FRAME_SP; i++) {
        if (!attempt_load(attempt, base + i * word, word, &words[i]))
            return false;
    }
    uint64_t cs = word == 8 ? words[FRAME_CS] : words[FRAME_CS] & SELECTOR;
    uint64_t flags = words[FRAME_FLAGS];
    bool knows_own = registers_get(attempt, &recovery->handler->registers, cs_slot(arch), &own);
    bool is_from_below = flags & FLAG_VIRTUAL_8086 || (cs & PRIVILEGE) > (own & PRIVILEGE);
    bool is_aligned = word == 4 || !recovery->vector || (base + FRAME_WORDS * word) % 16 == 0;
    if ((flags & (FLAG_ALWAYS | ~(uint64_t)FLAGS_IN_USE)) != FLAG_ALWAYS || !is_aligned ||
        cs <= PRIVILEGE || cs > SELECTOR || (knows_own && !is_from_below && cs != own))
        return false;
    words[FRAME_SP] = base + FRAME_SP * word;
    if ((word == 8 || is_from_below) &&
        !attempt_load(attempt, words[FRAME_SP], word, &words[FRAME_SP]))
        return false;
    registers_set(&boundary->interrupted, arch->pc, words[FRAME_PC]);
    registers_set(&boundary->interrupted, arch->sp, words[FRAME_SP]);
    registers_set(&boundary->interrupted, word == 8 ? X64_EFLAGS : X86_EFLAGS, flags);
    registers_set(&boundary->interrupted, cs_slot(arch), cs);
    return boundary->crossed = true;
}

static const struct exception *exception_of(unsigned number)
{
    return number < COUNT_OF(exceptions) && exceptions[number].name ? &exceptions[number] : NULL;
}

static void describe_page_fault(struct recovery *recovery, uint64_t error, struct cause *cause)
{
    enum { WAS_PRESENT = 1, WRITE = 1 << 1, FETCH = 1 << 4 };
    struct attempt *attempt = recovery->attempt;
    uint64_t flags;
    /* A handler that lets interrupts in may have given way to a task with a fault of its own. */
    cause->has_address = is_still_live(&recovery->handler->registers, cs_slot(attempt->arch)) &&
                         attempt_read_register(attempt, "eflags rflags", 4, &flags) &&
                         !(flags & FLAG_INTERRUPTS) &&
                         read_word_register(attempt, "cr2", &cause->address);
    cause_add(cause, "%s %s",
              error & FETCH   ? "a fetch from"
              : error & WRITE ? "a write to"
                              : "a read of",
              error & WAS_PRESENT ? "a protected page" : "a page that is not present");
}

static void name_vector(unsigned number, const struct exception *exception, struct cause *cause)
{
    if (exception)
        cause_name(cause, exception->name);
    else
        snprintf(cause->name, sizeof cause->name, "interrupt %u", number);
}

/* An `int`, or a device that has been given an exception's vector, pushes no error code. */
static void describe(struct recovery *recovery, uint64_t sp, bool has_pushed,
                     struct proposal *proposal)
{
    struct cause *cause = &proposal->boundary.cause;
    unsigned number = recovery->vector->number;
    const struct exception *exception = exception_of(number);
    uint64_t error;
    proposal->likeness = !exception || exception->has_error_code == has_pushed;
    name_vector(number, proposal->likeness ? exception : NULL, cause);
    if (!has_pushed || !attempt_load(recovery->attempt, sp, 4, &error))
        return;
    if (number == PAGE_FAULT)
        describe_page_fault(recovery, error, cause);
    else
        cause_add(cause, "error code 0x%" PRIx64, error);
}

static bool ends_in_sysret(const struct recovery *recovery)
{
    static const uint8_t sysretq[] = {0x48, 0x0f, 0x07};
    uint8_t bytes[sizeof sysretq];
    return !recovery->vector && recovery->attempt->arch->word_size == 8 &&
           attempt_read_code(recovery->attempt, recovery->state->address, bytes, sizeof bytes) &&
           memcmp(bytes, sysretq, sizeof bytes) == 0;
}

/* `syscall` pushes nothing. Of the selector that `sysret` loads, only the privilege is known. */
static bool take_system_call(struct recovery *recovery, struct boundary *boundary)
{
    enum { X64_RCX = 2, USUAL_USER_CS = 0x30 | PRIVILEGE };
    cause_name(&boundary->cause, "system call");
    boundary->crossed = recover_into(recovery, X64_RCX, &boundary->interrupted, X64_RIP);
    registers_set(&boundary->interrupted, X64_CS, USUAL_USER_CS);
    return true;
}

static bool propose(struct recovery *recovery, struct proposal *proposal)
{
    const struct arch *arch = recovery->attempt->arch;
    const struct vector *vector = recovery->vector;
    struct boundary *boundary = &proposal->boundary;
    bool is_supposed = vector && vector->number == UNKNOWN_VECTOR;
    if (ends_in_sysret(recovery))
        return take_system_call(recovery, boundary);
    if (!(boundary->interrupted.known & SLOT_BIT(arch->sp))) {
        if (vector && !is_supposed)
            name_vector(vector->number, exception_of(vector->number), &boundary->cause);
        return !is_supposed;
    }
    uint64_t sp = boundary->interrupted.values[arch->sp], pushed = 0;
    const struct exception *exception = vector ? exception_of(vector->number) : NULL;
    uint64_t most = is_supposed ? STUB_WORDS : exception && exception->has_error_code;
    while (pushed <= most && !take_frame(recovery, sp + pushed * arch->word_size, boundary))
        pushed++;
    if (boundary->crossed && vector && !is_supposed)
        describe(recovery, sp, pushed, proposal);
    return boundary->crossed;
}

bool x86_find_trap(struct attempt *attempt, const struct position *position,
                   struct boundary *boundary)
{
    const struct trap_model model = {.general = SLOT_BIT(attempt->arch->pc) - 1,
                                     .list_vectors = list_vectors,
                                     .propose = propose};
    return handler_find_trap(&model, attempt, position, boundary);
}
