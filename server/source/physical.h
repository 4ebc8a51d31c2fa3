/* A machine's memory through page tables that we walk ourselves, so that it does not matter what
 * its processors run. These are peeks, as in source.h. One that reads `exactly` fetches no more
 * than it was asked for. */
#ifndef SERVER_SOURCE_PHYSICAL_H
#define SERVER_SOURCE_PHYSICAL_H

#include "server/source/source.h"

enum presence physical_peek(struct source *source, uint64_t address, void *bytes, size_t size,
                            bool exactly);
/* The same as a view's `read`, whose context is the source. */
enum presence physical_read(void *source, uint64_t address, void *bytes, size_t size,
                            enum memory_use use);
enum presence physical_peek_through(struct source *source, const struct page_table *table,
                                    uint64_t address, void *bytes, size_t size);

/* By the source's `map`. */
enum presence physical_peek_kernel(struct source *source, uint64_t address, void *bytes,
                                   size_t size, bool exactly);
enum presence physical_locate(struct source *source, uint64_t address, struct stretch *rest);

#endif
