/* The store behind the memory cache. A page here is what one request can read: an aligned power
 * of two, no larger than the smallest page of any target. */
#ifndef RSP_PAGES_H
#define RSP_PAGES_H

#include "unwind/buffer.h"

enum { RSP_CACHE_LIMIT = 64 << 20, RSP_CACHE_USUAL = 4 << 20, RSP_PAGE_BUCKETS = 4096 };

/* Offsets in a page; `end` is past the last. */
struct rsp_range {
    size_t start, end;
};

struct rsp_page {
    struct rsp_page *next;
    uint64_t address;
    const void *view;         /* pages of one address differ by this */
    uint64_t round;           /* in which it was last used */
    struct buffer failures;   /* of struct rsp_range: each holds some unreadable byte */
    struct rsp_wish *wishes;  /* those for parts of this page */
    struct rsp_range doubted; /* the last to read as zeros, where those may mean failure */
    bool is_whole;
    uint8_t *present; /* one flag to a byte, while only parts are present */
    uint8_t bytes[];
};

/* Starts out zeroed but for `page_size`. */
struct rsp_pages {
    size_t page_size;
    size_t count;
    size_t survivors; /* of the last eviction */
    uint64_t round;
    struct rsp_page *buckets[RSP_PAGE_BUCKETS];
};

/* `address` is that of the page's start. Finding and adding count as use. */
struct rsp_page *rsp_pages_find(struct rsp_pages *pages, const void *view, uint64_t address);
/* NULL when out of memory. */
struct rsp_page *rsp_pages_add(struct rsp_pages *pages, const void *view, uint64_t address);
bool rsp_pages_are_full(const struct rsp_pages *pages);
/* Whether an eviction is due. A deep stack is read once, so it is not worth holding. */
bool rsp_pages_are_many(const struct rsp_pages *pages);
/* Drops the pages that were used in neither this round nor the last. */
void rsp_pages_evict(struct rsp_pages *pages);
void rsp_pages_clear(struct rsp_pages *pages);

/* The part of `range` that begins with its first absent byte; empty if all are present. */
struct rsp_range rsp_page_absent(const struct rsp_page *page, struct rsp_range range);
bool rsp_range_holds(struct rsp_range outer, struct rsp_range inner);
/* Whether a read of `range` is bound to fail. */
bool rsp_page_fails(const struct rsp_page *page, struct rsp_range range);

/* These two give false when out of memory. */
bool rsp_page_note_present(const struct rsp_pages *pages, struct rsp_page *page,
                           struct rsp_range range);
bool rsp_page_note_failure(struct rsp_page *page, struct rsp_range range);

#endif
