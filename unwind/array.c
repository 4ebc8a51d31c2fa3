#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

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

bool array_push(struct array *array, const void *item, size_t item_size)
{
    char *items = array_with_room(array->items, array->count, &array->capacity, item_size);
    if (!items)
        return false;
    memcpy(items + array->count++ * item_size, item, item_size);
    array->items = items;
    return true;
}
