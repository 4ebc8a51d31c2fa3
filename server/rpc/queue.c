#include "server/rpc/queue.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool queue_reserve(struct queue *queue, size_t size)
{
    if (queue->block &&
        size <= queue->capacity - (size_t)(queue->bytes - queue->block) - queue->size)
        return true;
    if (size > SIZE_MAX / 4 || queue->size > SIZE_MAX / 4)
        return false;
    /* Twice what is copied, so that copying stays linear in all that passes through. */
    size_t capacity = 2 * queue->size + size;
    char *block = malloc(capacity);
    if (!block)
        return false;
    if (queue->size)
        memcpy(block, queue->bytes, queue->size);
    free(queue->block);
    queue->bytes = queue->block = block;
    queue->capacity = capacity;
    return true;
}

bool queue_add(struct queue *queue, const char *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (!queue_reserve(queue, size))
        return false;
    memcpy(queue->bytes + queue->size, bytes, size);
    queue->size += size;
    return true;
}

void queue_consume(struct queue *queue, size_t size)
{
    queue->size -= size;
    queue->bytes = queue->size ? queue->bytes + size : queue->block;
}

size_t queue_footprint(const struct queue *queue)
{
    return queue->block ? (size_t)(queue->bytes - queue->block) + queue->size : 0;
}

void queue_free(struct queue *queue)
{
    free(queue->block);
    *queue = (struct queue){0};
}
