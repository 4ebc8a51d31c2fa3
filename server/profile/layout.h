/* Where the boxes of a flame graph lie, counted in samples and rows. */
#ifndef SERVER_PROFILE_LAYOUT_H
#define SERVER_PROFILE_LAYOUT_H

#include "server/profile/formats.h"

/* The one at depth 0 stands for all samples, and has no frame. */
struct box {
    size_t depth;
    uint32_t frame;
    uint64_t start, count;
    uint64_t self;    /* of the count, the samples that end here */
    bool is_detailed; /* it is among the widest */
};

/* A browser takes seconds over tens of thousands of elements, so only so many boxes get their own.
 */
enum { DETAIL_LIMIT = 1000, NARROWEST_DETAIL = 300 /* to a row */, HOT_LIMIT = 4 };

struct hot_function {
    const char *label; /* NULL if there are not so many */
    uint64_t self;
};

struct layout {
    const struct chart *chart;
    struct stack *stacks; /* in the order of their names */
    size_t stack_count;
    struct box *boxes; /* callers before their callees, from left to right */
    size_t box_count, box_capacity;
    size_t rows;
    struct hot_function hottest[HOT_LIMIT];
};

/* False when out of memory. Free it even then. */
bool layout_make(struct layout *layout, const struct chart *chart);
void layout_free(struct layout *layout);

#endif
