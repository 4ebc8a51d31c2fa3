/* For tables in memory. It differs between hosts, and is no defence against chosen keys. */
#ifndef UNWIND_HASH_H
#define UNWIND_HASH_H

#include <stdint.h>
#include <string.h>

/* Begin with a `hash` of 0. */
static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* It takes NULL. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    size_t left = text ? strlen(text) : 0;
    uint64_t word = 0;
    for (; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_number(hash, word);
    }
    for (word = 0; left > 0; left--)
        word = word << 8 | (unsigned char)*text++;
    return hash_number(hash, word);
}

#endif
