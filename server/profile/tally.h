/* Jansson's objects as hash tables from any bytes to a number. */
#ifndef SERVER_PROFILE_TALLY_H
#define SERVER_PROFILE_TALLY_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A key that is new counts from 0. False when out of memory. */
static inline bool tally_add(json_t *table, const void *key, size_t size, json_int_t amount)
{
    json_t *count = json_object_getn(table, key, size);
    return count ? json_integer_set(count, json_integer_value(count) + amount) == 0
                 : json_object_setn_new_nocheck(table, key, size, json_integer(amount)) == 0;
}

/* The entries in an array, which is the caller's; NULL when out of memory. */
static inline void **tally_entries(json_t *table)
{
    void **entries = calloc(json_object_size(table) + 1, sizeof *entries), **next = entries;
    for (void *entry = json_object_iter(table); entries && entry;
         entry = json_object_iter_next(table, entry))
        *next++ = entry;
    return entries;
}

/* For keys that are arrays of uint32_t, which Jansson does not align. */
static inline size_t tally_key_length(void *entry)
{
    return json_object_iter_key_len(entry) / sizeof(uint32_t);
}

static inline uint32_t tally_key_at(void *entry, size_t index)
{
    uint32_t word;
    memcpy(&word, json_object_iter_key(entry) + index * sizeof word, sizeof word);
    return word;
}

static inline json_int_t tally_count(void *entry)
{
    return json_integer_value(json_object_iter_value(entry));
}

#endif
