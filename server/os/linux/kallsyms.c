#include "server/os/linux/kallsyms.h"

#include "server/source/physical.h"

#include <stdlib.h>

enum { SAMPLE_WORDS = 16, BATCH = 32, FALSE_HIT_LIMIT = 8 };
/* A stock kernel's offsets take more than the first stride. A shorter table is a smaller kernel's,
 * and so lies nearer. */
enum { FIRST_STRIDE = 128 << 10, LAST_STRIDE = 4 << 10, STRIDES = 384 };

/* Functions follow each other closely. An offset may count from its own entry, which moves on. */
static bool looks_like_offsets(const uint8_t *bytes, bool big_endian, bool falls)
{
    enum { LARGEST_STEP = 1 << 16, ENTRY = 4 };
    size_t rises = 0;
    for (size_t i = 1; i < SAMPLE_WORDS; i++) {
        int64_t step = sign_extend(bytes_to_uint(bytes + 4 * i, 4, big_endian) -
                                       bytes_to_uint(bytes + 4 * i - 4, 4, big_endian),
                                   32);
        step = falls ? -step : step;
        if (step < -ENTRY || step > LARGEST_STEP)
            return false;
        rises += step > ENTRY;
    }
    return rises >= SAMPLE_WORDS / 2;
}

struct search {
    struct guest_reader *reader;
    struct kallsyms *found;
    size_t false_hits;
};

static bool try_batch(struct search *search, uint64_t first, uint64_t step)
{
    struct guest_reader *reader = search->reader;
    uint8_t samples[BATCH][4 * SAMPLE_WORDS];
    enum presence presences[BATCH];
    do {
        for (size_t i = 0; i < BATCH; i++) {
            presences[i] = physical_peek_kernel(reader->source, first + i * step, samples[i],
                                                sizeof samples[i], true);
            reader->has_missed |= presences[i] == MISSING;
        }
    } while (guest_fetch(reader));
    for (size_t i = 0; i < 2 * (size_t)BATCH && search->false_hits < FALSE_HIT_LIMIT; i++) {
        bool falls = i % 2;
        if (presences[i / 2] != PRESENT ||
            !looks_like_offsets(samples[i / 2], reader->source->arch->big_endian, falls))
            continue;
        if (kallsyms_read(reader, first + i / 2 * step, falls, search->found))
            return true;
        search->false_hits++;
    }
    return false;
}

bool kallsyms_find(struct guest_reader *reader, struct kallsyms *found)
{
    uint64_t start = reader->source->map.image & -(uint64_t)FIRST_STRIDE;
    for (uint64_t stride = FIRST_STRIDE; stride >= LAST_STRIDE; stride /= 2) {
        struct search search = {reader, found, 0};
        /* A later pass looks between the places of the one before. */
        uint64_t first = stride == FIRST_STRIDE ? 0 : stride, step = first + stride;
        for (uint64_t at = first; at < STRIDES * stride && !reader->failed; at += BATCH * step) {
            if (try_batch(&search, start + at, step))
                return true;
        }
    }
    return false;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    free(kallsyms->symbols);
    free(kallsyms->names);
    *kallsyms = (struct kallsyms){0};
}

const struct kernel_symbol *kallsyms_named(const struct kallsyms *kallsyms, const char *name)
{
    size_t size = strlen(name) + 1;
    /* The names lie in the symbols' order, so their lengths are known without a look at them. */
    for (size_t i = 0; i < kallsyms->count; i++) {
        const struct kernel_symbol *symbol = &kallsyms->symbols[i];
        if (symbol[1].name - symbol->name - 1 == size &&
            memcmp(kallsyms->names + symbol->name, name, size) == 0)
            return symbol;
    }
    return NULL;
}
