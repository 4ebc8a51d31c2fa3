/* Finds where in a file some code of the target comes from. */
#ifndef SERVER_MODULES_RELOCATION_H
#define SERVER_MODULES_RELOCATION_H

#include "server/modules/match.h"

enum { RELOCATION_LIMIT = 4 };

struct relocations {
    uint64_t biases[RELOCATION_LIMIT]; /* the roundest first; none is confirmed yet */
    size_t count;
};

/* Searches on a worker. Call it from a task. */
void relocations_find(struct image *image, const struct window *window, struct relocations *found);

#endif
