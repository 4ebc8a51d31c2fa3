/* Arrays that grow at the end. NULL with no capacity is an empty one. */
#ifndef SERVER_BASE_ARRAY_H
#define SERVER_BASE_ARRAY_H

#include <stddef.h>

/* Gives `items`, perhaps moved, with room for one more than `count`. When out of memory it gives
 * NULL, and `items` and `*capacity` are as they were. */
void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_size);

#endif
