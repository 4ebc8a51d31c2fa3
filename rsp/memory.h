/* Target memory: which requests to make for the bytes wanted, and how far to read ahead. */
#ifndef RSP_MEMORY_H
#define RSP_MEMORY_H

#include "rsp/batch.h"
#include "rsp/pages.h"
#include "unwind/arena.h"

struct rsp_memory {
    uint64_t address_mask;
    bool reads_binary;
    bool overflowed; /* the cache is full of pages for a fetch that is going to fail */
    struct arena wish_arena;
    struct rsp_wish *wishes, *last_wish;
    struct rsp_pages pages;
};

/* Chooses the size and the form of requests from what the stub has announced. */
void rsp_memory_configure(struct rsp_client *client);

void rsp_memory_plan(struct rsp_client *client, struct rsp_batch *batch);
void rsp_memory_drop_wishes(struct rsp_memory *memory);
void rsp_memory_forget(struct rsp_memory *memory);

#endif
