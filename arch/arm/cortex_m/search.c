#include "arch/arm/cortex_m/search.h"

#include "arch/arm/cortex_m/cortex_m.h"
#include "unwind/analysis/code.h"
#include "unwind/analysis/returns.h"
#include "unwind/boundary.h"
#include "unwind/follow.h"
#include "unwind/ram.h"
#include "unwind/scan.h"

enum {
    WORDS_ABOVE = 64,
    HANDLER_WORDS = 64,
    UNWOUND_LIMIT = 256,
    DEPTH_LIMIT = 48,
};

/* What speaks for a candidate. */
enum {
    SCORE_BASE = 4,
    SCORE_CALLER = 4,     /* its first caller holds */
    SCORE_COMPLETE = 8,   /* all do, or it is in a task's first function */
    SCORE_SYMPTOM = 16,   /* its instruction can have caused the exception */
    SCORE_ADDRESS = 8,    /* it has a register near the faulting address */
    SCORE_REGISTER = 3,   /* for each stacked register that the core still holds */
    SCORE_POINTED_TO = 8, /* the handler holds its address, as after `mrs r0, psp` */
    SCORE_HAS_RUN = 3,    /* it is not one that an RTOS made up to start a task */
    CLEAR_LEAD = 3,
};

static struct frame frame_at(struct attempt *attempt, uint64_t address, bool exact)
{
    return (struct frame){.pc = address,
                          .module = attempt_module(attempt, address),
                          .isa = ARM_ISA_THUMB,
                          .exact = exact};
}

/* Where there are symbols, they tell code from the vector table and constants beside it. */
static bool is_in_function(struct attempt *attempt, uint64_t address)
{
    const struct module *module = attempt_module(attempt, address);
    if (!module_has_code_at(attempt->arch, module, address))
        return false;
    const struct contents *contents = attempt_contents(attempt, module, PART_SYMBOLS);
    return contents && (contents->symbol_count == 0 || attempt_symbol(attempt, module, address));
}

bool follows_thumb_call(struct attempt *attempt, uint64_t link)
{
    if (!(link & 1) || !attempt_has_code_at(attempt, link - 1))
        return false;
    struct frame caller = frame_at(attempt, link - 1, false);
    return analysis_is_return_site(attempt, &caller);
}

bool search_is_plausible(const struct search *search, const struct stacked *frame)
{
    uint32_t pc = frame->words[STACKED_PC];
    bool is_thumb = frame->words[STACKED_XPSR] & XPSR_THUMB;
    if (!stacked_is_well_formed(frame) || pc & 1)
        return false;
    if (is_thumb && is_in_function(search->attempt, pc))
        return true;
    /* With no fault to say otherwise, an interrupt can have come only in code. */
    unsigned wild = is_thumb ? SYMPTOM_FETCH : SYMPTOM_FETCH | SYMPTOM_STATE;
    bool ran_astray = is_thumb && search->exception->symptoms;
    return (ran_astray || search->exception->symptoms & wild) &&
           follows_thumb_call(search->attempt, frame->words[STACKED_LR]);
}

/* Counts the callers that the judge confirms, and tells whether that was all of them. */
static bool unwind(const struct search *search, const struct stacked *frame, unsigned *depth)
{
    struct position interrupted = *search->entry;
    struct ending end;
    struct backing backing = {0};
    stacked_pop(frame, &interrupted.registers);
    if (follow_stopped(search->attempt, METHOD_EXCEPTION, &interrupted, &end))
        backing = boundary_find_backing(search->attempt, &interrupted, DEPTH_LIMIT);
    *depth = backing.callers;
    return backing.is_in_handler ? !frame->stacking.from_thread : backing.is_complete;
}

unsigned search_depth(const struct search *search, const struct stacked *frame)
{
    unsigned depth;
    bool complete = unwind(search, frame, &depth);
    return depth + complete;
}

/* Without push and pop: a stack that they fault on holds no frame. */
static bool is_access(uint16_t first)
{
    return (first >= 0x4800 && first < 0xa000) || (first & 0xf000) == 0xc000 ||
           (first & 0xfe00) == 0xf800 ||
           (first & 0xfa00) == 0xe800; /* several registers, also a coprocessor's */
}

static uint16_t halfword_at(struct attempt *attempt, uint64_t address)
{
    uint8_t bytes[2];
    if (!attempt_read_code(attempt, address, bytes, sizeof bytes))
        return 0;
    return (uint16_t)bytes_to_uint(bytes, sizeof bytes, false);
}

/* What the frame's instruction can have caused. */
static unsigned symptoms_of(struct attempt *attempt, const struct stacked *frame)
{
    uint32_t pc = frame->words[STACKED_PC];
    unsigned symptoms = frame->words[STACKED_XPSR] & XPSR_THUMB ? 0 : SYMPTOM_STATE;
    if (!is_in_function(attempt, pc))
        return symptoms | SYMPTOM_FETCH;
    struct frame stopped = frame_at(attempt, pc, true);
    struct code code = code_around(attempt, &stopped);
    struct operation operation;
    code_decode(&code, (struct code_address){pc, ARM_ISA_THUMB}, 0, &operation);
    uint16_t first = halfword_at(attempt, pc);
    if (operation.main.flow == FLOW_STOP || first >> 8 == 0xbe) /* bkpt */
        symptoms |= SYMPTOM_UNDEFINED;
    if (is_access(first))
        symptoms |= SYMPTOM_ACCESS;
    if ((first & 0xffd0) == 0xfb90) /* sdiv, udiv */
        symptoms |= SYMPTOM_DIVISION;
    if (attempt_has_code_at(attempt, pc - 2) && halfword_at(attempt, pc - 2) >> 8 == 0xdf)
        symptoms |= SYMPTOM_AFTER_SVC;
    return symptoms;
}

static bool read_live(struct attempt *attempt, uint8_t slot, uint64_t *value)
{
    struct registers live;
    registers_of_thread(&live, attempt->arch);
    return registers_get(attempt, &live, slot, value);
}

/* An exception leaves the registers as they were, and a short handler changes few. */
static unsigned score_registers(const struct search *search, const struct stacked *frame)
{
    enum { LARGEST_OFFSET = 4096 };
    const struct cause *cause = &search->exception->cause;
    unsigned score = 0;
    bool is_near = false;
    for (unsigned i = 0; i <= STACKED_R12; i++) {
        uint64_t live;
        if (read_live(search->attempt, i == STACKED_R12 ? 12 : (uint8_t)i, &live) &&
            live == frame->words[i])
            score += live ? SCORE_REGISTER : 1;
        is_near |= cause->has_address && cause->address - frame->words[i] < LARGEST_OFFSET;
    }
    return score + (is_near ? SCORE_ADDRESS : 0);
}

static bool is_pointed_to(const struct search *search, const struct stacked *frame)
{
    struct attempt *attempt = search->attempt;
    uint64_t value, sp, top = search->entry->frame.sp;
    for (uint8_t slot = 0; slot < (uint8_t)ARM_SP; slot++) {
        if (read_live(attempt, slot, &value) && value == frame->base)
            return true;
    }
    if (!read_live(attempt, ARM_SP, &sp))
        return false;
    for (uint64_t i = 1; i <= HANDLER_WORDS && sp + 4 * i <= top; i++) {
        if (attempt_load(attempt, top - 4 * i, 4, &value) && value == frame->base)
            return true;
    }
    return false;
}

static bool is_made_up(struct attempt *attempt, const struct stacked *frame)
{
    struct frame stopped = frame_at(attempt, frame->words[STACKED_PC], true);
    struct code code = code_around(attempt, &stopped);
    uint64_t start;
    return code_symbol(&code, stopped.pc, &start) && start == stopped.pc &&
           !follows_thumb_call(attempt, frame->words[STACKED_LR]);
}

/* Gives 0 for a frame that nothing speaks for. */
static unsigned score_of(const struct search *search, const struct stacked *frame)
{
    unsigned depth;
    bool complete = unwind(search, frame, &depth);
    bool fits = symptoms_of(search->attempt, frame) & search->exception->symptoms;
    if (!complete && depth == 0 && !fits)
        return 0;
    return SCORE_BASE + (depth || complete ? SCORE_CALLER : 0u) + (complete ? SCORE_COMPLETE : 0u) +
           (fits ? SCORE_SYMPTOM : 0u) + score_registers(search, frame) +
           (is_pointed_to(search, frame) ? SCORE_POINTED_TO : 0u) +
           (is_made_up(search->attempt, frame) ? 0u : SCORE_HAS_RUN);
}

static bool is_signed(struct attempt *attempt, uint64_t base)
{
    uint64_t word;
    return attempt_load(attempt, base, 4, &word) && (word | 1) == 0xfefa125b;
}

void search_at(struct search *search, uint64_t base, struct stacking stacking)
{
    struct stacked frame;
    if (search->unwound == UNWOUND_LIMIT ||
        !stacked_read(search->attempt, base, stacking, &frame) ||
        (stacking.callee_saved && !is_signed(search->attempt, base)) ||
        !search_is_plausible(search, &frame))
        return;
    search->unwound++;
    unsigned score = score_of(search, &frame);
    /* Secure code may have had the rest of its floating-point registers stacked as well. */
    if (score == 0 && stacking.floating && stacking.callee_saved) {
        frame.stacking.secure_floating = true;
        score = score_of(search, &frame);
    }
    /* One frame may be tried in several layouts. */
    bool is_rival = base != search->best.base;
    if (!is_rival && score && score == search->best_score) {
        if (search_depth(search, &frame) > search_depth(search, &search->best))
            search->best = frame;
    } else if (score > search->best_score) {
        search->second_score = is_rival ? search->best_score : search->second_score;
        search->best_score = score;
        search->best = frame;
    } else if (is_rival && score > search->second_score) {
        search->second_score = score;
    }
}

void search_above(struct search *search, uint64_t sp, struct stacking stacking)
{
    uint64_t word;
    for (uint64_t i = 0; i < WORDS_ABOVE && scan_word(search->attempt, sp, i, &word); i++)
        search_at(search, sp + 4 * i, stacking);
}

/* Looks closer only at words that can be a stacked xPSR, after a pc and an lr of which one is odd
 * or the other in Thumb state. */
static void search_block(struct search *search, const struct ram_walk *walk,
                         struct stacking stacking)
{
    enum { BEHIND = 8 };
    uint8_t bytes[BEHIND + RAM_BLOCK];
    struct address_range range = walk->range, block = walk->block;
    uint64_t from = block.start - range.start < BEHIND ? range.start : block.start - BEHIND;
    size_t size = (size_t)(block.end - from);
    uint64_t to_status = stacking_offset(stacking) + UINT64_C(4) * STACKED_XPSR;
    bool big_endian = search->attempt->arch->big_endian;
    if (!attempt_read(search->attempt, from, bytes, size, MEMORY_STACK))
        return;
    for (size_t at = BEHIND; at + 4 <= size && !search->attempt->missed; at += 4) {
        uint64_t status = bytes_to_uint(bytes + at, 4, big_endian);
        uint64_t link = bytes_to_uint(bytes + at - BEHIND, 4, big_endian);
        if (stacking.from_thread == !(status & XPSR_EXCEPTION) &&
            (status & XPSR_THUMB || link & 1) && from + at - range.start >= to_status)
            search_at(search, from + at - to_status, stacking);
    }
}

static bool has_fit_frame(const struct search *search)
{
    return search->best_score >= SCORE_BASE + SCORE_CALLER + SCORE_COMPLETE + SCORE_HAS_RUN +
                                     (search->exception->symptoms ? SCORE_SYMPTOM : 0u);
}

void search_ram(struct search *search, struct stacking stacking)
{
    struct ram_walk walk = {0};
    while (ram_next_block(search->attempt, &walk))
        search_block(search, &walk, stacking);
    if (search->attempt->missed || has_fit_frame(search))
        return;
    ram_add_gap(search->attempt, search->entry->frame.sp, &walk);
    while (ram_next_block(search->attempt, &walk))
        search_block(search, &walk, stacking);
}

void search_widely(struct search *search, struct stacking stacking)
{
    const struct view *own = search->attempt->view;
    if (!own->task_stack || own->task_stack->end == 0 || search->attempt->missed ||
        search->best_score >= SCORE_BASE + (search->exception->symptoms ? SCORE_SYMPTOM : 0u))
        return;
    struct view wide = *own;
    wide.task_stack = NULL;
    search->attempt->view = &wide;
    search_ram(search, stacking);
    search->attempt->view = own;
}

bool search_is_ambiguous(const struct search *search)
{
    return search->second_score && search->best_score - search->second_score < CLEAR_LEAD;
}

/* Frames of earlier interrupts may be whole as well, but only one instruction has faulted. */
bool search_is_settled(const struct search *search)
{
    return has_fit_frame(search) && (search->second_score == 0 ||
                                     search->best_score - search->second_score >= SCORE_SYMPTOM);
}
