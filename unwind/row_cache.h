/* Answers that follow from a module's code and tables alone, by the frame that they are about: its
 * module, pc, instruction set and whether it is exact. Nothing that a stack or a register decided
 * belongs here, so a walk is the same with the cache as without it. */
#ifndef UNWIND_ROW_CACHE_H
#define UNWIND_ROW_CACHE_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* Each is asked in one file, which knows the type of its answer. */
enum question {
    ASKED_TABLES,          /* lead.c */
    ASKED_PRECEDENT,       /* precedent.c */
    ASKED_LATER_PRECEDENT, /* precedent.c */
    ASKED_FROM_ENTRY,      /* outermost.c */
    ASKED_CALL_FIT,        /* analysis/returns.c */
    ASKED_SYMBOL_ROW,      /* analysis/paths.c */
    ASKED_ENTRY_ROW,       /* analysis/paths.c */
    ASKED_EXIT_ROW,        /* analysis/paths.c */
    ASKED_CALLERS,         /* analysis/callers.c */
    ASKED_POINTER,         /* analysis/pointers.c */
    ASKED_LEAVING,         /* analysis/routine.c */
    ASKED_WAY_OUT,         /* arch/handler.c */
    ASKED_WAY_IN,          /* arch/handler/routes.c */
};

struct row_entry;

/* Zero is an empty cache. Clear it when a module goes away. */
struct row_cache {
    struct row_entry **entries;
    size_t capacity, count;
};

/* NULL if there is none. `about` tells apart answers to one question. An answer stays valid until
 * the cache is cleared or trimmed. */
const void *row_cache_recall(const struct attempt *attempt, const struct frame *frame,
                             enum question question, uint64_t about);

/* Copies an answer that was not recalled. It keeps nothing from an attempt that has missed, of code
 * that no module claims, which may be gone by the next stop, or without a cache or room. */
void row_cache_remember(const struct attempt *attempt, const struct frame *frame,
                        enum question question, uint64_t about, const void *answer, size_t size);

/* Starts afresh if it is full. `cache` may be NULL. */
void row_cache_trim(struct row_cache *cache);
void row_cache_clear(struct row_cache *cache);

#endif
