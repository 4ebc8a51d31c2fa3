/* The memory of a process of this host. Addresses are the host's. */
#ifndef SERVER_HELD_MEMORY_H
#define SERVER_HELD_MEMORY_H

#include "server/base/error.h"
#include "server/held/proc.h"
#include "unwind/cursor.h"

struct mapping {
    uint64_t start, end;
    bool writable;
    const char *name; /* a path, a word such as "[stack]", or "" */
};

struct memory {
    int fd;
    struct mapping *mappings; /* the readable ones, rising */
    size_t count, capacity;
    char *names;
    struct cached_page *pages;
    struct span copies[2]; /* borrowed; a read that lies within one comes from there */
};

/* Close it after a failure too. */
bool memory_open(struct memory *memory, pid_t thread, bool writes, struct error *error);
void memory_close(struct memory *memory);

/* For a process that has run: the first drops what was read and the copies, and the second lists
 * the mappings again. */
void memory_forget(struct memory *memory);
bool memory_map(struct memory *memory, pid_t thread, struct error *error);

/* NULL if nothing readable is there. */
const struct mapping *memory_mapping_at(const struct memory *memory, uint64_t address);

/* All of it, or false. What was read once is taken to stay, whatever is written. */
bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size);
bool memory_write(const struct memory *memory, uint64_t address, const void *bytes, size_t size);

/* A word of the host; 0 if it cannot be read. */
uint64_t memory_word(struct memory *memory, uint64_t address);

#endif
