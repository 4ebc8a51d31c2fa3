#include "rsp/pages.h"

#include <stdlib.h>
#include <string.h>

/* Threads' stacks lie a power of two apart, so the low bits alone would collide. */
static struct rsp_page **bucket_of(struct rsp_pages *pages, uint64_t address)
{
    return &pages->buckets[(address * UINT64_C(0x9e3779b97f4a7c15) >> 52) % RSP_PAGE_BUCKETS];
}

struct rsp_page *rsp_pages_find(struct rsp_pages *pages, const void *view, uint64_t address)
{
    struct rsp_page *page = *bucket_of(pages, address);
    while (page && (page->address != address || page->view != view))
        page = page->next;
    if (page)
        page->round = pages->round;
    return page;
}

struct rsp_page *rsp_pages_add(struct rsp_pages *pages, const void *view, uint64_t address)
{
    struct rsp_page **bucket = bucket_of(pages, address);
    struct rsp_page *page = malloc(sizeof *page + pages->page_size);
    if (!page)
        return NULL;
    *page =
        (struct rsp_page){.next = *bucket, .address = address, .view = view, .round = pages->round};
    *bucket = page;
    pages->count++;
    return page;
}

bool rsp_pages_are_full(const struct rsp_pages *pages)
{
    return pages->count >= RSP_CACHE_LIMIT / (sizeof(struct rsp_page) + pages->page_size);
}

bool rsp_pages_are_many(const struct rsp_pages *pages)
{
    return rsp_pages_are_full(pages) ||
           pages->count >= pages->survivors + RSP_CACHE_USUAL / pages->page_size;
}

static void drop_used_before(struct rsp_pages *pages, uint64_t round)
{
    for (size_t i = 0; i < RSP_PAGE_BUCKETS && pages->count > 0; i++) {
        for (struct rsp_page **link = &pages->buckets[i]; *link;) {
            struct rsp_page *page = *link;
            if (page->round >= round) {
                link = &page->next;
                continue;
            }
            *link = page->next;
            buffer_free(&page->failures);
            free(page->present);
            free(page);
            pages->count--;
        }
    }
}

void rsp_pages_evict(struct rsp_pages *pages)
{
    if (pages->round > 0)
        drop_used_before(pages, pages->round - 1);
    pages->survivors = pages->count;
}

void rsp_pages_clear(struct rsp_pages *pages)
{
    drop_used_before(pages, UINT64_MAX);
    pages->survivors = 0;
}

struct rsp_range rsp_page_absent(const struct rsp_page *page, struct rsp_range range)
{
    if (page->is_whole)
        range.start = range.end;
    while (page->present && range.start < range.end && page->present[range.start])
        range.start++;
    return range;
}

bool rsp_range_holds(struct rsp_range outer, struct rsp_range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

bool rsp_page_fails(const struct rsp_page *page, struct rsp_range range)
{
    const struct rsp_range *failures = page->failures.data;
    for (size_t i = 0; i < page->failures.size / sizeof *failures; i++)
        if (rsp_range_holds(range, failures[i]))
            return true;
    return false;
}

bool rsp_page_note_present(const struct rsp_pages *pages, struct rsp_page *page,
                           struct rsp_range range)
{
    if (range.end - range.start == pages->page_size) {
        page->is_whole = true;
        return true;
    }
    if (!page->present && !(page->present = calloc(1, pages->page_size)))
        return false;
    memset(page->present + range.start, true, range.end - range.start);
    return true;
}

bool rsp_page_note_failure(struct rsp_page *page, struct rsp_range range)
{
    return buffer_add(&page->failures, &range, sizeof range);
}
