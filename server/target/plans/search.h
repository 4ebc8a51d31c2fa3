/* Finds a place in one file. */
#ifndef SERVER_TARGET_PLANS_SEARCH_H
#define SERVER_TARGET_PLANS_SEARCH_H

#include "server/source/stop.h"
#include "server/target/plans/spelling.h"
#include "unwind/arch.h"
#include "unwind/debuginfo/outline.h"

enum { OVERLOAD_LIMIT = 64, SITE_LIMIT = 512 };

struct file_site {
    struct code_address at;
    struct statement_view view;
};

/* Starts zeroed, but for the image. */
struct finding {
    struct image *image;
    struct array sites; /* one more than the limit, if there are too many */
    unsigned line;      /* where it has landed, or 0 */
    bool has_file, is_included, has_too_many_functions;
    char *namesake; /* the path of a source file that has only the name in common, or NULL */
};

struct place_search {
    const struct place_parts *parts; /* not of an address */
    bool skips_prologue;
    const struct arch *arch;
    json_t *source_map; /* may be NULL */
    struct finding *finding;
    bool is_done; /* false when out of memory */
};

/* Slow. For pool_run(), with a search. */
void place_search_run(void *argument);

static inline struct statement_view view_of_statement(const struct statement *statement)
{
    return (struct statement_view){statement->hidden_calls, statement->position.file,
                                   statement->position.line, statement->position.column};
}

#endif
