#include "unwind/ram.h"

enum { RAM_LIMIT = 2 << 20, GAP_LIMIT = 256 << 10 };

static bool range_at(const struct view *view, size_t index, struct address_range *range)
{
    if (view->task_stack) {
        *range = *view->task_stack;
        return index == 0;
    }
    return view->ram_at && view->ram_at(view->context, index, range);
}

static void begin_range(struct ram_walk *walk, struct address_range range)
{
    walk->range = (struct address_range){range.start + -range.start % 4, range.end};
    walk->block.end = walk->range.start;
}

bool ram_next_block(const struct attempt *attempt, struct ram_walk *walk)
{
    for (struct address_range next; walk->block.end >= walk->range.end; walk->ranges++) {
        if (!range_at(attempt->view, walk->ranges, &next))
            return false;
        begin_range(walk, next);
    }
    uint64_t start = walk->block.end, left = walk->range.end - start;
    walk->block = (struct address_range){start, start + (left < RAM_BLOCK ? left : RAM_BLOCK)};
    walk->done += RAM_BLOCK;
    return walk->done <= RAM_LIMIT;
}

void ram_add_gap(const struct attempt *attempt, uint64_t sp, struct ram_walk *walk)
{
    struct address_range range, gap = {0, sp};
    for (size_t i = 0; !attempt->view->task_stack && range_at(attempt->view, i, &range); i++) {
        if (range.start < sp && range.end > gap.start)
            gap.start = range.end;
    }
    if (gap.start && gap.start < sp && sp - gap.start <= GAP_LIMIT)
        begin_range(walk, gap);
}
