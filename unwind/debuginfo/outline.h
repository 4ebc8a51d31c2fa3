/* One function's statements and inlined calls, for steps and breakpoints. Addresses are the file's
 * own, and an outline outlives its image. */
#ifndef UNWIND_DEBUGINFO_OUTLINE_H
#define UNWIND_DEBUGINFO_OUTLINE_H

#include "unwind/debuginfo/names.h"
#include "unwind/elf/ranges.h"

struct arch;

#define NO_SCOPE UINT32_MAX

/* The file has its number in the function's unit. */
struct line_position {
    unsigned file, line, column;
};

/* The first is the function itself, and the others are calls that were inlined into it. */
struct outline_scope {
    uint32_t parent;
    unsigned depth;
    struct line_position declared, call;
    uint64_t entry;
};

struct statement {
    uint64_t address;
    struct line_position position;
    uint32_t scope;        /* NO_SCOPE if its function has no instruction here */
    unsigned hidden_calls; /* those inside its scope that the instruction belongs to */
    uint32_t order;        /* among those at one address */
};

/* Zero is that of code with no lines. */
struct outline {
    struct array scopes;
    struct array statements; /* by address */
    struct ranges code;      /* to scopes */
    uint64_t entry;
    uint64_t body; /* past the prologue, where the arguments are in their places */
    unsigned line; /* of the address that was asked about, or 0 */
};

/* Slow. Fills in a zeroed outline of the function at `address`. False only when out of memory. Free
 * it whatever happens, which zeroes it. */
bool outline_find(struct image *image, const struct arch *arch, uint64_t address,
                  struct outline *outline);
void outline_free(struct outline *outline);

static inline bool outline_exists(const struct outline *outline)
{
    return outline->statements.count > 0;
}

static inline const struct outline_scope *outline_scope(const struct outline *outline,
                                                        uint32_t index)
{
    return (const struct outline_scope *)outline->scopes.items + index;
}

static inline const struct statement *outline_statement(const struct outline *outline, size_t index)
{
    return (const struct statement *)outline->statements.items + index;
}

/* The innermost; NO_SCOPE outside the function. */
uint32_t outline_scope_at(const struct outline *outline, uint64_t address);
/* Whether `inner`, which may be NO_SCOPE, is `outer` or lies in it. */
bool outline_is_within(const struct outline *outline, uint32_t inner, uint32_t outer);
/* How many statements begin before `address`, which is the index of the first that does not. */
size_t outline_count_before(const struct outline *outline, uint64_t address);
/* The last of the function's own that begins at `body`, or NULL. */
const struct statement *outline_first_of_body(const struct outline *outline);

/* Slow. Makes the names of `address` those of a statement there. False when out of memory. */
bool outline_rename(struct image *image, uint64_t address, unsigned hidden_calls,
                    struct line_position position, struct names *names);

#endif
