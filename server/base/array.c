#include "server/base/array.h"

#include <stdint.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = *capacity ? 2 * *capacity : FIRST_CAPACITY;
    void *moved = larger <= SIZE_MAX / 2 / item_size ? realloc(items, larger * item_size) : NULL;
    if (moved)
        *capacity = larger;
    return moved;
}
