/* Where the members of a program's records lie, for those who read its data themselves. All of it
 * is slow, and serves one thread at a time. */
#ifndef UNWIND_DEBUGINFO_LAYOUTS_H
#define UNWIND_DEBUGINFO_LAYOUTS_H

#include "unwind/elf/image.h"

struct layouts;

struct layout {
    uint64_t offset; /* of a bit field: the byte that holds its first bit */
    uint64_t size;
    uint64_t element_count; /* 0 unless it is an array */
};

/* It keeps what it has read. NULL when out of memory. */
struct layouts *layouts_open(struct image *image);
void layouts_close(struct layouts *layouts); /* takes NULL */

/* `root` is a record's tag, a typedef or a variable. `path` is like "base.priority", or "" for the
 * whole, and need not name anonymous members or bases. False if there is none. */
bool layouts_find(struct layouts *layouts, const char *root, const char *path,
                  struct layout *layout);

/* Whether memory has run out, after which nothing is found. */
bool layouts_starved(const struct layouts *layouts);

#endif
