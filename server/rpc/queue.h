/* A queue of bytes that grows at the back and is used up from the front. Zero is an empty one. */
#ifndef SERVER_RPC_QUEUE_H
#define SERVER_RPC_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

struct queue {
    char *bytes; /* the first that is not used up */
    size_t size;
    char *block;
    size_t capacity;
};

/* Makes room for `size` more at `bytes + size`, which may move them. False when out of memory. */
bool queue_reserve(struct queue *queue, size_t size);

/* False when out of memory. */
bool queue_add(struct queue *queue, const char *bytes, size_t size);

/* The bytes stay readable until the next call on the queue. */
void queue_consume(struct queue *queue, size_t size);

/* The memory that it takes, which includes what is used up. */
size_t queue_footprint(const struct queue *queue);

/* Leaves it empty, and fit for use. */
void queue_free(struct queue *queue);

#endif
