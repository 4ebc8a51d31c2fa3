/* Finds a place in one file. */
#ifndef SERVER_TARGET_PLANS_SEARCH_H
#define SERVER_TARGET_PLANS_SEARCH_H

#include "server/source/stop.h"
#include "server/target/plans/spelling.h"
#include "unwind/arch.h"
#include "unwind/debuginfo/outline.h"
#include "unwind/elf/slots.h"

enum { OVERLOAD_LIMIT = 64, SITE_LIMIT = 512, RESOLVER_LIMIT = 4, FUNCTION_SLOT_LIMIT = 4 };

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

    bool is_imported, has_slots;
    struct symbol resolvers[RESOLVER_LIMIT];
    struct function_slot slots[FUNCTION_SLOT_LIMIT];
    size_t resolver_count, slot_count;
};

struct place_search {
    const struct place_parts *parts; /* not of an address */
    bool skips_prologue;
    const struct arch *arch;
    json_t *source_map; /* may be NULL */
    struct finding *finding;
    struct symbol choice; /* of a resolver, in this file */
    bool is_done;         /* false when out of memory */
};

/* Slow. For pool_run(), with a search. The others add to what the first has found. */
void place_search_run(void *argument);
void place_search_add_slots(void *argument);
void place_search_add_choice(void *argument);

static inline struct statement_view view_of_statement(const struct statement *statement)
{
    return (struct statement_view){statement->hidden_calls, statement->position.file,
                                   statement->position.line, statement->position.column};
}

#endif
