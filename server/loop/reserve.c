#include "server/loop/reserve.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Room for the tables to double their way up to the limits on clients, targets and requests. It
 * costs no memory until it is used. */
enum { RESERVE_SIZE = 4 << 20 };

/* Precedes each block. */
union header {
    struct {
        size_t size;
        bool is_reserve;
    };
    max_align_t alignment;
};

static union header reserve[RESERVE_SIZE / sizeof(union header)];
static size_t used;

static union header *allocate(size_t size)
{
    size_t count = 1 + (size + sizeof(union header) - 1) / sizeof(union header);
    union header *block = malloc(count * sizeof *block);
    bool is_reserve = !block;
    if (is_reserve) {
        if (count > sizeof reserve / sizeof *reserve - used)
            return NULL;
        block = &reserve[used];
        used += count;
    }
    *block = (union header){.size = size, .is_reserve = is_reserve};
    return block;
}

void *reserve_realloc(void *old, long size)
{
    union header *before = old ? (union header *)old - 1 : NULL, *block = NULL;
    if (size > 0 && !(block = allocate((size_t)size)))
        return NULL;
    if (before && block)
        memcpy(block + 1, old, before->size < block->size ? before->size : block->size);
    if (before && !before->is_reserve)
        free(before);
    return block ? block + 1 : NULL;
}
