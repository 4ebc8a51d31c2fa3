#include "unwind/analysis/callers.h"

#include "unwind/analysis/starts.h"
#include "unwind/row_cache.h"

enum { SWEEP_DISTANCE = 512 << 10, LARGEST_FUNCTION = 16 << 10 };

static void note(struct callers *callers, const struct instruction *call, struct code_address back)
{
    if (callers->count > 0 && call->target < callers->entry.at.address)
        return;
    if (call->target != callers->entry.at.address)
        callers->count = 0;
    callers->entry = entry_of_call(call);
    if (callers->count < CALLER_LIMIT)
        callers->returns[callers->count] = back;
    callers->count++;
}

static void sweep(struct code *code, const struct frame *frame, uint8_t isa, struct range range,
                  struct callers *callers)
{
    const struct arch *arch = code->attempt->arch;
    uint64_t address = frame_lookup_address(frame);
    uint8_t alignment = arch->decoder->alignment;
    for (uint64_t offset = -range.start % alignment; offset < range.size; offset += alignment) {
        struct operation operation;
        const struct instruction *call = &operation.main;
        code_decode(code, (struct code_address){range.start + offset, isa}, 0, &operation);
        if (call->flow == FLOW_CALL && call->link == arch->link && call->target_isa == frame->isa &&
            address - call->target < LARGEST_FUNCTION)
            note(callers, call, (struct code_address){range.start + offset + operation.size, isa});
    }
}

bool callers_find(struct code *code, const struct frame *frame, struct callers *callers)
{
    const struct arch *arch = code->attempt->arch;
    callers->count = 0;
    callers->entry = (struct entry){0};
    if (!code_is_in_file(code, frame_lookup_address(frame)))
        return false;
    const struct callers *known = row_cache_recall(code->attempt, frame, ASKED_CALLERS, 0);
    if (known) {
        *callers = *known;
        return callers->count > 0;
    }
    struct span held = code->held;
    uint64_t centre = frame->pc - held.address;
    uint64_t first = centre > SWEEP_DISTANCE ? centre - SWEEP_DISTANCE : 0;
    uint64_t end = centre + SWEEP_DISTANCE < held.size ? centre + SWEEP_DISTANCE : held.size;
    for (uint8_t isa = 0; isa <= arch->isa_mask; isa++)
        sweep(code, frame, isa, (struct range){held.address + first, end - first}, callers);
    row_cache_remember(code->attempt, frame, ASKED_CALLERS, 0, callers, sizeof *callers);
    return callers->count > 0;
}
