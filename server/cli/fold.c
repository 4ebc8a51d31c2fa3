#include "server/cli/fold.h"

#include "unwind/hash.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_PERIOD = 32, FEWEST_REPEATS = 2, FEWEST_HIDDEN = 5 };
enum { LONG_RECURSION = 200, TURNS_AT_EACH_END = 3 };

bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* Inlined frames share a pc, so that alone does not tell. */
static bool same_code(const struct named_code *a, const struct named_code *b)
{
    return a->pc == b->pc && a->role == b->role && a->line == b->line && a->guess == b->guess &&
           same_text(a->function, b->function);
}

static bool same_cause(const struct named_cause *a, const struct named_cause *b)
{
    if (!a || !b)
        return a == b;
    return same_text(a->name, b->name) && same_text(a->message, b->message) &&
           a->has_address == b->has_address && (!a->has_address || a->address == b->address);
}

static bool same_registers(const struct named_register *a, const struct named_register *b)
{
    if (!a || !b)
        return a == b;
    while (a->name && same_text(a->name, b->name) && a->value == b->value)
        a++, b++;
    return !a->name && !b->name;
}

typedef bool frame_test(const struct named_frame *a, const struct named_frame *b);

static bool same_call(const struct named_frame *a, const struct named_frame *b)
{
    return same_code(a->code, b->code) && same_cause(a->cause, b->cause) &&
           same_registers(a->registers, b->registers);
}

static bool same_frame(const struct named_frame *a, const struct named_frame *b)
{
    return same_call(a, b) && frame_values_are_same(a->values, b->values);
}

static struct cycle fold_recursion(const struct named_frame *frames, size_t start, size_t end,
                                   frame_test *same)
{
    struct cycle best = {.shown = 1, .period = 1};
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        /* A multiple of the best period would only walk the same run again. */
        if (best.repeats * best.period >= LONGEST_PERIOD && period % best.period == 0)
            continue;
        size_t next = start + period;
        while (next < end && same(&frames[next], &frames[next - period]))
            next++;
        size_t repeats = (next - start) / period - 1, hidden = repeats * period;
        if (repeats >= FEWEST_REPEATS && hidden >= FEWEST_HIDDEN &&
            hidden > best.repeats * best.period)
            best = (struct cycle){.shown = period, .period = period, .repeats = repeats};
    }
    return best;
}

static size_t length_of(struct cycle cycle)
{
    return cycle.shown + cycle.period * cycle.repeats;
}

static bool lies_within(const struct named_omission *gap, size_t start, size_t end)
{
    return gap->count > 0 && gap->at > start && gap->at < end;
}

static struct cycle fold_calls(const struct named_stack *stack, size_t start, size_t end,
                               size_t *omitted)
{
    const struct named_omission *gap = &stack->omission;
    struct cycle cycle = fold_recursion(stack->frames, start, end, same_call);
    *omitted = 0;
    if (!lies_within(gap, start, start + length_of(cycle)))
        return cycle;
    if (gap->period == 0 || gap->period % cycle.period != 0 || gap->period > gap->at - start)
        return fold_recursion(stack->frames, start, gap->at, same_call);
    *omitted = gap->count;
    return cycle;
}

/* False if too little would be left to hide. */
static bool spare_ends(struct cycle *cycle)
{
    size_t spared = 2 * TURNS_AT_EACH_END - 1;
    if (length_of(*cycle) <= LONG_RECURSION || cycle->repeats < spared + FEWEST_REPEATS)
        return false;
    cycle->shown = TURNS_AT_EACH_END * cycle->period;
    cycle->repeats -= spared;
    return cycle->ignores_values = true;
}

struct cycle fold_stack(const struct named_stack *stack, size_t start, size_t end, size_t *omitted)
{
    const struct named_omission *gap = &stack->omission;
    struct cycle calls = fold_calls(stack, start, end, omitted);
    if (!stack->frames[start].values)
        return calls;
    /* Only the code of omitted frames is known to repeat. */
    struct cycle exact = fold_recursion(stack->frames, start,
                                        lies_within(gap, start, end) ? gap->at : end, same_frame);
    if (length_of(exact) < length_of(calls) && spare_ends(&calls) &&
        (!*omitted || lies_within(gap, start + calls.shown, start + length_of(calls))))
        return calls;
    *omitted = 0;
    return exact;
}

static bool same_stack(const struct named_stack *a, const struct named_stack *b)
{
    if (a->count != b->count || a->unstable != b->unstable || a->end != b->end ||
        !same_text(a->end_message, b->end_message))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        if (!same_frame(&a->frames[i], &b->frames[i]))
            return false;
    }
    return true;
}

static uint64_t hash_stack(const struct named_stack *stack)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->count; i++) {
        const struct named_frame *frame = &stack->frames[i];
        hash = frame_values_hash(hash_number(hash, frame->code->pc), frame->values);
        for (const struct named_register *each = frame->registers; each && each->name; each++)
            hash = hash_number(hash, each->value);
    }
    return hash;
}

bool fold_threads(const struct backtrace *backtrace, size_t first, struct thread_link *links)
{
    /* An open-addressed table of the latest thread with each stack, as its index + 1. */
    size_t count = backtrace->count, capacity = 2 * count + 1;
    size_t *latest = calloc(capacity, sizeof *latest);
    if (!latest)
        return false;
    for (size_t i = first; i < count; i++) {
        const struct named_stack *thread = &backtrace->threads[i];
        size_t slot = (size_t)(hash_stack(thread) % capacity);
        while (latest[slot] && !same_stack(thread, &backtrace->threads[latest[slot] - 1]))
            slot = (slot + 1) % capacity;
        if (latest[slot]) {
            links[latest[slot] - 1].next = i;
            links[i].follows = true;
        }
        latest[slot] = i + 1;
    }
    free(latest);
    return true;
}
