/* An image's symbols with their sizes, those of data too. These are slow, and belong on a worker.
 */
#ifndef UNWIND_ELF_OBJECTS_H
#define UNWIND_ELF_OBJECTS_H

#include "unwind/elf/image.h"

struct object {
    const char *name; /* lives as long as the image; NULL if there is no such symbol */
    uint64_t address, size;
    uint8_t isa; /* of code */
};

enum object_search { OBJECT_ABSENT, OBJECT_FOUND, OBJECT_NO_MEMORY };

/* Also finds a static that link-time optimisation has renamed. A file with more than `limit`
 * symbols is not searched. */
enum object_search image_find_object(struct image *image, const char *name, size_t limit,
                                     struct object *found);
/* The variable that holds this address. */
enum object_search image_object_at(struct image *image, uint64_t address, struct object *found);

#endif
