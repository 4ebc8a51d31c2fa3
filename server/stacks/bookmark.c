#include "server/stacks/bookmark.h"

#include <stdlib.h>

struct bookmark *bookmark_share(struct bookmark **kept)
{
    if (!*kept && (*kept = calloc(1, sizeof **kept)))
        (*kept)->references = 1;
    if (*kept)
        (*kept)->references++;
    return *kept;
}

void bookmark_release(struct bookmark *bookmark)
{
    if (bookmark && --bookmark->references == 0)
        free(bookmark);
}
