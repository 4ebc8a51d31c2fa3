/* Some of a target's memory and registers at one stop, kept here. What is added first stands. */
#ifndef SERVER_SOURCE_EXCERPT_H
#define SERVER_SOURCE_EXCERPT_H

#include "unwind/arena.h"
#include "unwind/view.h"

struct held_register {
    int64_t thread;
    char *names; /* its spellings, with spaces between */
    struct span value;
};

/* An array whose free room lies where the last item was put, since the next mostly goes near. */
struct shelf {
    char *items;
    size_t count, capacity;
    size_t before_room;
};

/* Zero is empty. It owns all that it points to. */
struct excerpt {
    struct shelf pieces;    /* rising; they may touch, and do not overlap */
    struct shelf registers; /* by rising thread */
    struct arena arena;
};

const struct span *excerpt_piece(const struct excerpt *excerpt, size_t index);
const struct held_register *excerpt_register(const struct excerpt *excerpt, size_t index);

void excerpt_free(struct excerpt *excerpt);

/* These copy, and give false when out of memory. The last byte of all addresses is never kept. */
bool excerpt_add_memory(struct excerpt *excerpt, struct span memory);
bool excerpt_replace_memory(struct excerpt *excerpt, struct span memory); /* and what is held */
bool excerpt_add_register(struct excerpt *excerpt, int64_t thread, const char *names,
                          struct span value);

/* Gives how many of the bytes are held without a gap, and copies those unless `bytes` is NULL. */
size_t excerpt_read(const struct excerpt *excerpt, uint64_t address, uint8_t *bytes, size_t size);
/* The bytes around `address`, which is not held, that are not held either. */
struct address_range excerpt_gap_at(const struct excerpt *excerpt, uint64_t address);

/* Any spelling that the two have in common will do. */
enum presence excerpt_peek_register(const struct excerpt *excerpt, int64_t thread,
                                    const char *names, struct span *value);

#endif
