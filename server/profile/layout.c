#include "server/profile/layout.h"

#include "server/profile/tally.h"
#include "unwind/array.h"

/* Narrower boxes are left out, or a long profile would be too large for a browser. */
static const double least_share = 1e-4;

struct stack {
    const struct chart *chart;
    void *entry;
};

static size_t shared_depth(void *one, void *other)
{
    size_t depth = 0;
    while (depth < tally_key_length(one) && depth < tally_key_length(other) &&
           tally_key_at(one, depth) == tally_key_at(other, depth))
        depth++;
    return depth;
}

/* A function's own time goes to the right of its callees. */
static int compare_stacks(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    size_t depth = shared_depth(a->entry, b->entry);
    bool a_ends = depth == tally_key_length(a->entry), b_ends = depth == tally_key_length(b->entry);
    if (a_ends || b_ends)
        return a_ends - b_ends;
    uint32_t one = tally_key_at(a->entry, depth), other = tally_key_at(b->entry, depth);
    int order = strcmp(chart_label(a->chart, one), chart_label(a->chart, other));
    return order ? order : (one > other) - (one < other);
}

static bool sort_stacks(struct layout *layout)
{
    json_t *stacks = layout->chart->profile->stacks;
    if (!(layout->stacks = calloc(json_object_size(stacks) + 1, sizeof *layout->stacks)))
        return false;
    for (void *entry = json_object_iter(stacks); entry;
         entry = json_object_iter_next(stacks, entry))
        layout->stacks[layout->stack_count++] = (struct stack){layout->chart, entry};
    qsort(layout->stacks, layout->stack_count, sizeof *layout->stacks, compare_stacks);
    return true;
}

/* The box of the samples that share the frames of stack `first`, up to the one at `depth`. The
 * stacks before `end` are known to share the frames below that one. */
static struct box box_of_run(const struct layout *layout, size_t first, size_t depth, size_t *end)
{
    struct box box = {depth + 1, .frame = tally_key_at(layout->stacks[first].entry, depth)};
    size_t next = first;
    for (; next < *end; next++) {
        void *entry = layout->stacks[next].entry;
        if (tally_key_length(entry) <= depth || tally_key_at(entry, depth) != box.frame)
            break;
        box.count += (uint64_t)tally_count(entry);
        if (tally_key_length(entry) == box.depth)
            box.self = (uint64_t)tally_count(entry);
    }
    *end = next;
    return box;
}

static bool add_box(struct layout *layout, struct box box)
{
    struct box *boxes =
        array_with_room(layout->boxes, layout->box_count, &layout->box_capacity, sizeof *boxes);
    if (!boxes)
        return false;
    layout->boxes = boxes;
    layout->boxes[layout->box_count++] = box;
    if (box.depth >= layout->rows)
        layout->rows = box.depth + 1;
    return true;
}

/* Adds the boxes that begin with this stack: those above what it shares with the last. */
static bool add_boxes(struct layout *layout, size_t index, uint64_t start)
{
    void *entry = layout->stacks[index].entry;
    size_t depth = index ? shared_depth(layout->stacks[index - 1].entry, entry) : 0;
    size_t end = index + 1;
    while (end < layout->stack_count && shared_depth(layout->stacks[end].entry, entry) > depth)
        end++;
    for (; depth < tally_key_length(entry); depth++) {
        struct box box = box_of_run(layout, index, depth, &end);
        box.start = start;
        if ((double)box.count < least_share * (double)layout->chart->profile->stack_total)
            break;
        if (!add_box(layout, box))
            return false;
    }
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static int compare_widths(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->depth == b->depth ? compare_places(a, b) : a->depth < b->depth ? -1 : 1;
}

static void choose_details(struct layout *layout)
{
    qsort(layout->boxes, layout->box_count, sizeof *layout->boxes, compare_widths);
    for (size_t i = 0; i < layout->box_count && i < DETAIL_LIMIT; i++)
        layout->boxes[i].is_detailed =
            layout->boxes[i].count * NARROWEST_DETAIL >= layout->chart->profile->stack_total;
    qsort(layout->boxes, layout->box_count, sizeof *layout->boxes, compare_places);
}

/* From the stacks, since a hot function may be spread over boxes that are left out. */
static bool find_hottest(struct layout *layout)
{
    const struct chart *chart = layout->chart;
    uint64_t *self = calloc(chart->function_count + 1, sizeof *self);
    if (!self)
        return false;
    for (size_t i = 0; i < layout->stack_count; i++) {
        void *entry = layout->stacks[i].entry;
        size_t length = tally_key_length(entry);
        if (length > 0)
            self[chart->function_of[tally_key_at(entry, length - 1)]] +=
                (uint64_t)tally_count(entry);
    }
    for (size_t rank = 0; rank < HOT_LIMIT; rank++) {
        size_t best = 0;
        for (size_t i = 1; i < chart->function_count; i++)
            best = self[i] > self[best] ? i : best;
        if (self[best] > 0)
            layout->hottest[rank] = (struct hot_function){chart->functions[best].label, self[best]};
        self[best] = 0;
    }
    free(self);
    return true;
}

bool layout_make(struct layout *layout, const struct chart *chart)
{
    *layout = (struct layout){.chart = chart};
    uint64_t start = 0;
    bool complete = sort_stacks(layout) &&
                    add_box(layout, (struct box){.count = layout->chart->profile->stack_total});
    for (size_t i = 0; complete && i < layout->stack_count; i++) {
        complete = add_boxes(layout, i, start);
        start += (uint64_t)tally_count(layout->stacks[i].entry);
    }
    if (complete)
        choose_details(layout);
    return complete && find_hottest(layout);
}

void layout_free(struct layout *layout)
{
    free(layout->stacks);
    free(layout->boxes);
}
