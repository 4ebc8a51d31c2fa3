/* Finds where in a file some code of the target comes from. */
#ifndef SERVER_OS_RELOCATION_H
#define SERVER_OS_RELOCATION_H

#include "server/source/source.h"
#include "unwind/elf/image.h"

enum { SNIPPET_SIZE = 128, RELOCATION_LIMIT = 4 };

/* The words around some address in the target. */
struct snippet {
    uint64_t address;
    uint8_t bytes[SNIPPET_SIZE];
};

/* READ_ABSENT also for memory that is blank, and so tells nothing. */
enum reading snippet_read(struct source *source, uint64_t address, struct snippet *snippet,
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
void relocations_find(struct image *image, const struct snippet *snippet, enum move_kind kind,
                      struct relocations *found);

#endif
