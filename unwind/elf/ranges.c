#include "unwind/elf/ranges.h"

#include "unwind/array.h"

#include <stdlib.h>

struct range {
    uint64_t start, end, value;
    uint64_t reach; /* the highest end of this range and those before it */
};

bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    struct range range = {.start = start, .end = end, .value = value};
    return start >= end || array_push(&ranges->vector, &range, sizeof range);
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

static uint64_t start_of_range(const void *items, size_t index)
{
    return ((const struct range *)items)[index].start;
}

bool ranges_next(const struct ranges *ranges, uint64_t address, size_t *position, uint64_t *value)
{
    const struct range *items = ranges->vector.items;
    size_t i = *position ? *position - 1
                         : count_starting_by(items, ranges->vector.count, address, start_of_range);
    while (i-- && items[i].reach > address) {
        if (items[i].end > address) {
            *value = items[i].value;
            *position = i + 1;
            return true;
        }
    }
    return false;
}

bool ranges_find(const struct ranges *ranges, uint64_t address, uint64_t *value)
{
    return ranges_next(ranges, address, &(size_t){0}, value);
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->vector.items);
    *ranges = (struct ranges){0};
}
