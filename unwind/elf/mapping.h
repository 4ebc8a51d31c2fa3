/* The bytes of a regular file that its owner may rebuild or cut short at any moment. */
#ifndef UNWIND_ELF_MAPPING_H
#define UNWIND_ELF_MAPPING_H

#include "unwind/elf/image.h"

#include <sys/stat.h>

/* A small file is copied. A large one is mapped, and what it loses reads as zeros, provided that
 * the reading thread does not block SIGBUS. Zeros follow both, so that any string ends. */
struct mapping {
    char *path;
    uint8_t *bytes;
    size_t size;
    struct stat status;
    struct guard *guard; /* NULL for a copy */
};

/* Finds out what `path` is, and fails unless it is a regular file. */
bool mapping_stat(const char *path, struct stat *status, struct image_error *error);

bool mapping_open(struct mapping *mapping, const char *path, struct image_error *error);
void mapping_close(struct mapping *mapping); /* takes a zeroed one */

/* False once the bytes may differ from those that were opened. */
bool mapping_intact(const struct mapping *mapping);

/* Lets go of the pages touched so far. They come back when they are next read. */
void mapping_shed(const struct mapping *mapping);

#endif
