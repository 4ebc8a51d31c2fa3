/* The bytes of a core. It may be far larger than memory, and may shrink while it is open, so it is
 * read and never mapped. */
#ifndef SERVER_SOURCE_CORE_FILE_H
#define SERVER_SOURCE_CORE_FILE_H

#include "server/base/error.h"
#include "server/base/warnings.h"

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

enum { CORE_BLOCK_SIZE = 4096, CORE_BLOCK_COUNT = 16 };

struct core_file {
    int fd; /* -1 while closed */
    uint64_t size;
    struct core_block {
        uint64_t number;
        size_t size; /* 0 while it holds nothing */
        uint8_t bytes[CORE_BLOCK_SIZE];
    } blocks[CORE_BLOCK_COUNT];
};

/* A compressed file is unpacked into a temporary one that has no name; what survives damage is
 * kept, with a warning. Call it from a task. Call core_file_close() also after a failure. */
bool core_file_open(struct core_file *file, const char *path, struct warnings *warnings,
                    struct error *error);
void core_file_close(struct core_file *file);

/* All of it, or false. */
bool core_file_read(struct core_file *file, uint64_t offset, void *bytes, size_t size);

#endif
