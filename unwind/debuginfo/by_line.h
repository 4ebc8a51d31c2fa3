/* From a line in the source to the places where it begins to run. */
#ifndef UNWIND_DEBUGINFO_BY_LINE_H
#define UNWIND_DEBUGINFO_BY_LINE_H

#include "unwind/debuginfo/outline.h"

/* The caller fills in the first four, and zeroes the rest. */
struct line_search {
    const char *base_name;
    /* Is asked of each file of that name, by the path that the compiler knew. */
    bool (*is_meant)(void *context, const char *path);
    void *context;
    unsigned line;

    bool has_file;
    bool is_included; /* by another file, so other modules may have its code as well */
    /* Of the first line from `line` on that has code: one in each function or inlined call that
     * holds it, and any copies of that. A function's heading stands for its body. */
    struct array statements;
};

/* Slow. It stops once it has more than `limit`. False only when out of memory. Free the statements'
 * items whatever happens. */
bool image_find_line(struct image *image, const struct arch *arch, struct line_search *search,
                     size_t limit);

#endif
