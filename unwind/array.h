/* For arrays, and for tables that are sorted by address. */
#ifndef UNWIND_ARRAY_H
#define UNWIND_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* For an array that grows at the end; NULL with no capacity is an empty one. Gives `items`, perhaps
 * moved, with room for one more than `count`. When out of memory it gives NULL, and `items` and
 * `*capacity` are as they were. */
void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_size);

/* The three of them together. Starts zeroed; free `items` when done. */
struct array {
    void *items;
    size_t count, capacity;
};

/* False when out of memory, and the array is then as it was. */
bool array_push(struct array *array, const void *item, size_t item_size);

/* How many of the table's `count` entries start at or before `address`. Where a damaged table is
 * not sorted, this still ends, with a number of at most `count`. */
static inline size_t count_starting_by(const void *table, size_t count, uint64_t address,
                                       uint64_t (*start_of)(const void *table, size_t index))
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
