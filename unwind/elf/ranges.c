#include "unwind/elf/ranges.h"

#include <stdlib.h>
#include <string.h>

struct range {
    uint64_t start, end, value;
    uint64_t reach; /* the highest end of this range and those before it */
};

bool vector_push(struct vector *vector, const void *item, size_t item_size)
{
    if (vector->count == vector->capacity) {
        size_t capacity = vector->capacity ? 2 * vector->capacity : 16;
        void *items =
            capacity < SIZE_MAX / item_size ? realloc(vector->items, capacity * item_size) : NULL;
        if (!items)
            return false;
        vector->items = items;
        vector->capacity = capacity;
    }
    memcpy((char *)vector->items + vector->count++ * item_size, item, item_size);
    return true;
}

bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    struct range range = {.start = start, .end = end, .value = value};
    return start >= end || vector_push(&ranges->vector, &range, sizeof range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    /* Of identical functions that were merged, linkers keep the first. */
    return (a->value < b->value) - (a->value > b->value);
}

void ranges_sort(struct ranges *ranges)
{
    struct range *items = ranges->vector.items;
    if (ranges->vector.count)
        qsort(items, ranges->vector.count, sizeof *items, compare_ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->vector.count; i++)
        items[i].reach = reach = items[i].end > reach ? items[i].end : reach;
}

bool ranges_find(const struct ranges *ranges, uint64_t address, uint64_t *value)
{
    const struct range *items = ranges->vector.items;
    size_t low = 0, high = ranges->vector.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && items[low].reach > address) {
        if (items[low].end > address) {
            *value = items[low].value;
            return true;
        }
    }
    return false;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->vector.items);
    *ranges = (struct ranges){0};
}
