/* Where the last page of a stack began. Levels count inlined frames, which only naming finds, so
 * without this each page would have to name all that comes before it. */
#ifndef SERVER_STACKS_BOOKMARK_H
#define SERVER_STACKS_BOOKMARK_H

#include <stddef.h>

struct stack_place {
    size_t index; /* of a frame in the walk */
    size_t level; /* of the first that is shown for it */
};

/* A walk shares it with the stacks that were taken from it. It is for the loop's thread alone. */
struct bookmark {
    struct stack_place place;
    unsigned references;
};

/* Gives another reference to `*kept`, which it makes if need be. NULL when out of memory. */
struct bookmark *bookmark_share(struct bookmark **kept);
void bookmark_release(struct bookmark *bookmark); /* takes NULL */

#endif
