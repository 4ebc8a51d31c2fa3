#include "unwind/row_cache.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64, CAPACITY_LIMIT = 1 << 16 };

struct key {
    uint64_t pc, about;
    const struct module *module;
    uint32_t form; /* the question, the instruction set, and whether the frame is exact */
};

struct row_entry {
    struct key key;
    _Alignas(max_align_t) unsigned char answer[];
};

static struct key key_of(const struct frame *frame, enum question question, uint64_t about)
{
    return (struct key){frame->pc, about, frame->module,
                        (uint32_t)question << 16 | (uint32_t)frame->exact << 8 | frame->isa};
}

/* Where the key is, or would go. */
static inline struct row_entry **place_of(const struct row_cache *cache, struct key key)
{
    uint64_t mixed = (key.pc + (key.about << 20) + key.form) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = (size_t)(mixed >> 48);; i++) {
        struct row_entry **place = &cache->entries[i & (cache->capacity - 1)];
        if (!*place || ((*place)->key.pc == key.pc && (*place)->key.about == key.about &&
                        (*place)->key.form == key.form && (*place)->key.module == key.module))
            return place;
    }
}

const void *row_cache_recall(const struct attempt *attempt, const struct frame *frame,
                             enum question question, uint64_t about)
{
    const struct row_cache *cache = attempt->rows;
    if (!cache || cache->count == 0)
        return NULL;
    const struct row_entry *entry = *place_of(cache, key_of(frame, question, about));
    return entry ? entry->answer : NULL;
}

/* Keeps the table at most half full. */
static bool make_room(struct row_cache *cache)
{
    if (2 * cache->count < cache->capacity)
        return true;
    struct row_cache larger = {.capacity = cache->capacity ? 2 * cache->capacity : FIRST_CAPACITY,
                               .count = cache->count};
    if (larger.capacity > CAPACITY_LIMIT ||
        !(larger.entries = calloc(larger.capacity, sizeof(struct row_entry *))))
        return false;
    for (size_t i = 0; i < cache->capacity; i++) {
        if (cache->entries[i])
            *place_of(&larger, cache->entries[i]->key) = cache->entries[i];
    }
    free(cache->entries);
    *cache = larger;
    return true;
}

void row_cache_remember(const struct attempt *attempt, const struct frame *frame,
                        enum question question, uint64_t about, const void *answer, size_t size)
{
    struct row_cache *cache = attempt->rows;
    if (!cache || attempt->missed || !frame->module || !make_room(cache))
        return;
    struct key key = key_of(frame, question, about);
    struct row_entry **place = place_of(cache, key);
    if (*place || !(*place = malloc(sizeof **place + size)))
        return;
    (*place)->key = key;
    memcpy((*place)->answer, answer, size);
    cache->count++;
}

void row_cache_trim(struct row_cache *cache)
{
    if (cache && 2 * cache->count >= CAPACITY_LIMIT)
        row_cache_clear(cache);
}

void row_cache_clear(struct row_cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++)
        free(cache->entries[i]);
    free(cache->entries);
    *cache = (struct row_cache){0};
}
