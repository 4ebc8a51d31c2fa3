/* Finds where in a file some code of the target comes from. */
#ifndef SERVER_OS_RELOCATION_H
#define SERVER_OS_RELOCATION_H

#include "server/source/source.h"
#include "unwind/elf/image.h"

enum { WINDOW_SIZE = 128, RELOCATION_LIMIT = 4 };

/* The words around some address in the target. */
struct window {
    uint64_t address;
    uint8_t bytes[WINDOW_SIZE];
};

/* READ_ABSENT also for memory that is blank, and so tells nothing. */
enum reading window_read(struct source *source, uint64_t address, struct window *window,
                         struct error *error);

enum move_kind {
    MOVE_ANY,
    MOVE_MIRROR, /* a round amount, which is quick to search for, or none at all */
};

struct relocations {
    uint64_t biases[RELOCATION_LIMIT]; /* the roundest first; none is confirmed yet */
    size_t count;
};

/* Searches on a worker. Call it from a task. */
void relocations_find(struct image *image, const struct window *window, enum move_kind kind,
                      struct relocations *found);

#endif
