#include "unwind/signal.h"

#include "unwind/judge.h"
#include "unwind/signal_cause.h"

#include <inttypes.h>
#include <string.h>

enum { CODE_LIMIT = TRAMPOLINE_UNITS * sizeof(uint32_t), SHORTEST_TAIL = 2 };

/* One way in which the code at a frame's pc is a trampoline. */
struct match {
    const struct signal_frame *layout; /* NULL before the first */
    uint8_t popped;
    uint8_t left; /* of its bytes, from the pc on */
};

static size_t encode(const struct trampoline *code, bool big_endian, uint8_t bytes[CODE_LIMIT])
{
    size_t size = 0;
    for (size_t i = 0; i < code->unit_count; i++) {
        for (size_t j = 0; j < code->unit_size; j++)
            bytes[size++] =
                (uint8_t)(code->units[i] >> 8 * (big_endian ? code->unit_size - 1 - j : j));
    }
    return size;
}

/* `here` is the code at the pc. Nothing before it is read unless that fits, since a trampoline may
 * begin its page. */
static bool is_inside(struct attempt *attempt, const struct frame *frame,
                      const uint8_t here[SHORTEST_TAIL], bool big_endian, struct match *match)
{
    const struct trampoline *code = &match->layout->code;
    uint8_t wanted[CODE_LIMIT] = {0}, found[CODE_LIMIT];
    size_t size = encode(code, big_endian, wanted);
    for (size_t i = 0; i <= (frame->exact ? LATER_INSTRUCTIONS : 0); i++) {
        uint8_t offset = i ? code->later[i - 1].offset : 0;
        match->popped = i ? code->later[i - 1].popped : 0;
        match->left = (uint8_t)(size - offset);
        if (memcmp(here, wanted + offset, SHORTEST_TAIL) == 0 &&
            attempt_read_code(attempt, frame->pc - offset, found, size) &&
            memcmp(found, wanted, size) == 0)
            return true;
    }
    return false;
}

/* Gives the first bytes of the frame's code, and moves its pc past a landing pad. */
static bool read_start(struct attempt *attempt, struct frame *frame, uint8_t here[SHORTEST_TAIL])
{
    uint32_t pad = attempt->arch->signals->landing_pad;
    uint8_t bytes[sizeof pad + SHORTEST_TAIL];
    if (!attempt_read_code(attempt, frame->pc, here, SHORTEST_TAIL))
        return false;
    if (pad && bytes_to_uint(here, SHORTEST_TAIL, false) == (uint16_t)pad &&
        attempt_read_code(attempt, frame->pc, bytes, sizeof bytes) &&
        bytes_to_uint(bytes, sizeof pad, false) == pad) {
        frame->pc += sizeof pad;
        memcpy(here, bytes + sizeof pad, SHORTEST_TAIL);
    }
    return true;
}

static bool next_match(struct attempt *attempt, const struct frame *returning, struct match *match)
{
    const struct signal_abi *abi = attempt->arch->signals;
    struct frame past_pad = *returning, *frame = &past_pad;
    uint8_t here[SHORTEST_TAIL];
    if (!abi || !attempt->view->is_process || !read_start(attempt, frame, here))
        return false;
    for (match->layout = match->layout ? match->layout + 1 : abi->frames;
         match->layout->code.unit_count > 0; match->layout++) {
        /* Where code and data differ in order, QEMU writes its own trampolines as data. */
        if (match->layout->code.isa == frame->isa &&
            (is_inside(attempt, frame, here, attempt->arch->big_endian, match) ||
             (attempt->arch->code_is_little_endian &&
              is_inside(attempt, frame, here, false, match))))
            return true;
    }
    return false;
}

/* The vDSO calls nothing outside itself, so only a handler returns there. */
static bool returns_to_lost_vdso(const struct attempt *attempt, const struct frame *frame)
{
    return !frame->exact && attempt_lost_code(attempt, frame) == LOST_VDSO;
}

bool signal_is_trampoline(struct attempt *attempt, const struct frame *frame)
{
    struct match match = {0};
    return returns_to_lost_vdso(attempt, frame) || next_match(attempt, frame, &match);
}

bool signal_is_system_call(struct attempt *attempt, const struct frame *frame, uint64_t address)
{
    const struct arch *arch = attempt->arch;
    for (const struct signal_frame *layout = arch->signals ? arch->signals->frames : NULL;
         layout && layout->code.unit_count > 0; layout++) {
        const struct trampoline *code = &layout->code;
        uint8_t wanted[CODE_LIMIT] = {0}, found[CODE_LIMIT];
        size_t size = encode(code, arch_code_is_big_endian(arch), wanted), offset = 0;
        for (size_t i = 0; i < LATER_INSTRUCTIONS; i++)
            offset = code->later[i].offset ? code->later[i].offset : offset;
        size = arch->signals->call_holds_number ? 1 : size - offset;
        if (code->isa == frame->isa && attempt_read_code(attempt, address, found, size) &&
            memcmp(found, wanted + offset, size) == 0)
            return true;
    }
    return false;
}

static bool find_context(struct attempt *attempt, struct signal_place *place)
{
    const struct arch *arch = attempt->arch;
    uint64_t address = arch_wrap(arch, place->base + place->layout->context_at);
    place->context = address;
    if (place->layout->context_form == CONTEXT_IN_PLACE)
        return true;
    /* The kernel keeps the registers in the frame that points to them. */
    enum { FRAME_LIMIT = 1 << 12 };
    return attempt_load(attempt, address, arch->word_size, &place->context) &&
           (place->layout->context_form == CONTEXT_AFTER_POINTER
                ? place->context == address + arch->word_size
                : place->context - place->base < FRAME_LIMIT);
}

static void locate_registers(const struct arch *arch, uint64_t context, struct registers *registers)
{
    const struct signal_context *layout = &arch->signals->context;
    for (const struct saved_run *run = layout->runs; run->count > 0; run++) {
        for (uint8_t i = 0; i < run->count; i++) {
            uint8_t slot = run->slot + i;
            uint64_t cell = run->cell + (uint64_t)i * run->step;
            size_t low_part =
                arch->big_endian ? layout->cell_size - arch_register_size(arch, slot) : 0;
            registers_set_saved(registers, slot,
                                arch_wrap(arch, context + cell * layout->cell_size + low_part));
        }
    }
}

/* How many of the saved pc and stack pointer make sense. */
static unsigned rate_place(struct attempt *attempt, const struct signal_place *place)
{
    enum { NEAR = 1 << 16 };
    const struct arch *arch = attempt->arch;
    struct registers saved = {0};
    uint64_t pc, sp;
    locate_registers(arch, place->context, &saved);
    if (!registers_get(attempt, &saved, arch->pc, &pc) ||
        !registers_get(attempt, &saved, arch->sp, &sp))
        return 0;
    return (unsigned)attempt_has_code_at(attempt, pc) +
           (sp > place->context && sp - place->context < NEAR);
}

/* The best of the trampolines that the frame is in, or -1. Unless `left` is 0, they must end so
 * many bytes after its pc. */
static int rate_trampolines(struct attempt *attempt, const struct frame *frame, uint8_t left)
{
    int best = -1;
    for (struct match match = {0}; next_match(attempt, frame, &match);) {
        struct signal_place place = {.layout = match.layout, .base = frame->sp - match.popped};
        if (left && match.left != left)
            continue;
        int rating = find_context(attempt, &place) ? (int)rate_place(attempt, &place) : 0;
        best = rating > best ? rating : best;
    }
    return best;
}

void signal_rewind(struct attempt *attempt, struct position *stopped)
{
    enum { PAGE = 4096, SHORT_CALL = 2, LONG_CALL = 4 };
    struct frame *frame = &stopped->frame, inside = *frame;
    if (!frame->has_sp)
        return;
    for (uint8_t size = SHORT_CALL; size <= LONG_CALL && size <= frame->pc % PAGE;
         size += SHORT_CALL) {
        inside.pc = frame->pc - size;
        int rating = rate_trampolines(attempt, &inside, size);
        if (rating <= 0)
            continue;
        /* Another trampoline may begin at the pc, or in a module any function. */
        int rival = rate_trampolines(attempt, frame, 0);
        if (rating > (rival < 0 ? frame->module != NULL : rival)) {
            frame->pc = inside.pc;
            registers_set(&stopped->registers, attempt->arch->pc, inside.pc);
        }
        return;
    }
}

/* Without the trampoline's code, the frame itself must tell its layout. */
static bool infer_place(struct attempt *attempt, const struct frame *frame,
                        struct signal_place *best)
{
    unsigned best_rating = 0;
    for (const struct signal_frame *layout = attempt->arch->signals->frames;
         layout->code.unit_count > 0; layout++) {
        struct signal_place place = {.layout = layout, .base = frame->sp};
        unsigned rating = find_context(attempt, &place) ? rate_place(attempt, &place) : 0;
        if (rating > best_rating) {
            best_rating = rating;
            *best = place;
        }
    }
    return best_rating > 0;
}

static bool find_place(struct attempt *attempt, const struct position *trampoline,
                       struct signal_place *place, struct ending *end)
{
    const struct frame *frame = &trampoline->frame;
    if (!frame->has_sp)
        return ending_set(end, END_MISSING_REGISTER,
                          "the stack pointer at the signal frame is not known");
    for (struct match match = {0}; next_match(attempt, frame, &match);) {
        *place = (struct signal_place){.layout = match.layout, .base = frame->sp - match.popped};
        if (find_context(attempt, place))
            return true;
    }
    return (returns_to_lost_vdso(attempt, frame) && infer_place(attempt, frame, place)) ||
           ending_set(end, END_CORRUPT, "the signal frame at 0x%" PRIx64 " is damaged", frame->sp);
}

void signal_cross(struct attempt *attempt, const struct position *trampoline,
                  struct boundary *boundary)
{
    const struct arch *arch = attempt->arch;
    struct signal_place place = {0};
    if (!find_place(attempt, trampoline, &place, &boundary->end))
        return;
    /* The handler began with the preserved registers as they were, a register window among them. */
    boundary->interrupted = trampoline->registers;
    registers_keep(&boundary->interrupted, arch->preserved);
    locate_registers(arch, place.context, &boundary->interrupted);
    boundary->crossed = true;
    boundary->basis = BASIS_SURE;
    signal_find_cause(attempt, &place, &boundary->interrupted, &boundary->cause);
}
