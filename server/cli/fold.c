#include "server/cli/fold.h"

#include "server/base/json.h"

#include <stdint.h>
#include <stdlib.h>

enum { LONGEST_PERIOD = 32, FEWEST_REPEATS = 2, FEWEST_HIDDEN = 5 };

static bool same_field(const json_t *one, const json_t *other, const char *key)
{
    const json_t *a = json_object_get(one, key), *b = json_object_get(other, key);
    return a == b || json_equal(a, b);
}

/* Inlined frames share a pc, so that alone does not tell. */
static bool same_frame(const json_t *one, const json_t *other)
{
    static const char *const keys[] = {"pc",    "kind",  "function", "line",
                                       "guess", "cause", "registers"};
    for (size_t i = 0; one != other && i < sizeof keys / sizeof *keys; i++) {
        if (!same_field(one, other, keys[i]))
            return false;
    }
    return true;
}

struct cycle fold_recursion(const json_t *frames, size_t start, size_t end)
{
    struct cycle best = {.period = 1};
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        /* A multiple of the best period would only walk the same run again. */
        if (best.repeats * best.period >= LONGEST_PERIOD && period % best.period == 0)
            continue;
        size_t next = start + period;
        while (next < end &&
               same_frame(json_array_get(frames, next), json_array_get(frames, next - period)))
            next++;
        size_t repeats = (next - start) / period - 1, hidden = repeats * period;
        if (repeats >= FEWEST_REPEATS && hidden >= FEWEST_HIDDEN &&
            hidden > best.repeats * best.period)
            best = (struct cycle){period, repeats};
    }
    return best;
}

static bool same_stack(const json_t *one, const json_t *other)
{
    const json_t *a = json_object_get(one, "frames"), *b = json_object_get(other, "frames");
    if (json_array_size(a) != json_array_size(b) || !same_field(one, other, "unstable") ||
        !same_field(one, other, "end"))
        return false;
    for (size_t i = 0; i < json_array_size(a); i++) {
        if (!same_frame(json_array_get(a, i), json_array_get(b, i)))
            return false;
    }
    return true;
}

/* FNV-1a of the pcs. */
static uint64_t hash_stack(const json_t *thread)
{
    const json_t *frames = json_object_get(thread, "frames");
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const char *pc = json_text_at(json_array_get(frames, i), "pc");
        for (; pc && *pc; pc++)
            hash = (hash ^ (unsigned char)*pc) * 0x100000001b3;
    }
    return hash;
}

bool fold_threads(const json_t *threads, size_t first, struct thread_link *links)
{
    /* An open-addressed table of the latest thread with each stack, as its index + 1. */
    size_t count = json_array_size(threads), capacity = 2 * count + 1;
    size_t *latest = calloc(capacity, sizeof *latest);
    if (!latest)
        return false;
    for (size_t i = first; i < count; i++) {
        const json_t *thread = json_array_get(threads, i);
        size_t slot = (size_t)(hash_stack(thread) % capacity);
        while (latest[slot] && !same_stack(thread, json_array_get(threads, latest[slot] - 1)))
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
