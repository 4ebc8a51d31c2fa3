/* The rows of paths through a frame's function, each worked out once for a place in the code. */
#ifndef UNWIND_ANALYSIS_PATHS_H
#define UNWIND_ANALYSIS_PATHS_H

#include "unwind/analysis/entry.h"
#include "unwind/analysis/exits.h"

struct paths {
    struct attempt *attempt;
    const struct position *position;
    size_t traced; /* instructions, on all the ways in */

    struct code code; /* of the ways out */
    struct exits exits;
    bool has_exits, gave_first_exit;
};

void paths_init(struct paths *paths, struct attempt *attempt, const struct position *position);
void paths_free(struct paths *paths);

/* As entry_analyse(). */
enum reach paths_from_entry(struct paths *paths, const struct entry *entry, struct row *row);
/* The same from the start of the frame's symbol, which it gives. REACH_NEVER if there is none. */
enum reach paths_from_symbol(struct paths *paths, uint64_t *start, struct row *row);

/* As exits_next(). For a frame that was called, `worst` is EXIT_BY_CALLS the first time. */
enum exit_kind paths_next_exit(struct paths *paths, enum exit_kind worst, struct row *row);

#endif
